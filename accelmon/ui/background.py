"""Work that runs beside drawing and input."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import cast

from textual.dom import DOMNode

from accelmon.ui.tty.driver import CellApp

SLOW_REQUEST_S = 2  # from then on, the screen says that it is waiting


def in_background(
    owner: DOMNode, subject: str, work: Callable[[], Awaitable[object]], *, replace: bool = False
) -> asyncio.Event:
    """Run `work` while `owner` lasts, and record a fault in it. The event is set when it ends.

    `replace` cancels the owner's earlier work on this subject.
    """
    app, finished = cast(CellApp, owner.app), asyncio.Event()

    async def guarded() -> None:
        try:
            await work()
        except Exception as error:
            app.record_fault(subject, error)
        finally:
            finished.set()

    # Not a coroutine, which would be "never awaited" if the owner went before it began.
    owner.run_worker(guarded, group=subject, exclusive=replace)  # type: ignore[arg-type]
    return finished
