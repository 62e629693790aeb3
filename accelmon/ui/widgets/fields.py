"""The input fields that dialogs share."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import Input

from accelmon.model.errors import UserError
from accelmon.ui.background import in_background
from accelmon.ui.draw.line import Line, join, option, text
from accelmon.ui.input_order import keep_type_ahead
from accelmon.ui.keys import bind
from accelmon.ui.state import State
from accelmon.ui.tty.driver import FaultBarrier
from accelmon.ui.widgets.view import LiveView


class Choice(LiveView, can_focus=True):
    """One of a few options, all visible where they fit."""

    BINDINGS = bind({"left": "step(-1)", "right,space": "step(1)"})

    def __init__(self, state: State, options: Callable[[], Sequence[str]], value: str) -> None:
        super().__init__(state)
        self._options = options
        self.value = value

    def draw(self, width: int, height: int) -> list[Line]:
        options = self._options()
        drawn = [
            option(name, chosen=name == self.value, action=f"pick({index})")
            for index, name in enumerate(options)
        ]
        chosen = options.index(self.value) if self.value in options else 0
        first = 0
        while first < chosen and join(drawn[first : chosen + 1], 2).width > width - 3:
            first += 1
        return [text("…" if first else "", "dim") + join(drawn[first:], 2)]

    class Changed(Message):
        pass

    def action_pick(self, index: int) -> None:
        options = self._options()
        self.value = options[index % len(options)]
        self.post_message(self.Changed())
        self.redraw()

    def action_step(self, step: int) -> None:
        options = self._options()
        self.action_pick(options.index(self.value) + step if self.value in options else 0)


class Field(FaultBarrier, Input):
    def __init__(self, value: str, placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True, max_length=4096)
        self.cursor_blink = False  # a blink is a frame, twice a second


class PathField(Field):
    """Tab completes as in a shell, then cycles through the matches."""

    @dataclass
    class Matched(Message):
        paths: Sequence[str]

    def __init__(
        self, value: str, placeholder: str, complete: Callable[[str], Awaitable[list[str]]]
    ) -> None:
        super().__init__(value, placeholder)
        self._complete = complete
        self._cycle: list[str] = []
        self._completing = asyncio.Lock()

    async def on_key(self, event: events.Key) -> None:
        if event.key != "tab":
            self._cycle = []
        elif self.value:
            event.stop()
            is_first = not self._completing.locked()
            finished = in_background(self, "completing a path", self._complete_in_turn)
            if is_first:
                await keep_type_ahead(finished)

    def on_input_changed(self) -> None:
        in_background(self, "listing paths", self._show_matches, replace=True)

    async def _complete_in_turn(self) -> None:
        async with self._completing:
            await self._complete_value()

    async def _complete_value(self) -> None:
        if self.value in self._cycle:
            completed = self._cycle[(self._cycle.index(self.value) + 1) % len(self._cycle)]
        else:
            typed, matches = self.value, await self._matches()
            if not matches or typed in matches or typed != self.value:
                return
            completed = os.path.commonprefix(matches)  # noqa: RUF071 (letters, not path parts)
            if completed == self.value:
                self._cycle, completed = matches, matches[0]
        self.value = completed
        self.cursor_position = len(completed)

    async def _show_matches(self) -> None:
        self.post_message(self.Matched(self._cycle or await self._matches()))

    async def _matches(self) -> list[str]:
        try:
            return await self._complete(self.value)
        except UserError:  # the host is unreachable
            return []
