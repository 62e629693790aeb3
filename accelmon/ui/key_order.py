"""Keys that arrive in one burst, as they do over a slow link, must act as if typed slowly.

Textual hands each key to whatever has the focus at once, while an earlier key that moves the
focus, or opens a dialog, may still be on its way. So keys are let in one at a time.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

_MOST_WAIT_S = 0.5  # for a widget that is busy, or has been closed by that very key


class KeyOrder:
    def __init__(self, app: App[Any], handle: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app = app
        self._handle = handle
        self._waiting: asyncio.Queue[events.Event] = asyncio.Queue()

    def intercept(self, event: events.Event) -> bool:
        typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if typed:
            self._waiting.put_nowait(event)
        return typed

    async def deliver(self) -> None:
        while True:
            await self._handle(await self._waiting.get())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_MOST_WAIT_S):
                    for _ in range(2):  # the key itself, then whatever it set off
                        await self._settle()

    async def _settle(self) -> None:
        screen = self._app.screen
        for node in (screen.focused or screen).ancestors_with_self:
            if self._app.screen is screen:
                await _caught_up(node)


async def _caught_up(pump: MessagePump) -> None:
    done = asyncio.Event()
    if pump.call_later(done.set):
        await done.wait()
