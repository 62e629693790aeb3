"""What every screen shares."""

from typing import TypeVar

from textual.await_complete import AwaitComplete
from textual.screen import Screen

from accelmon.ui.tty.driver import FaultBarrier

Result = TypeVar("Result")


class BaseScreen(FaultBarrier, Screen[Result]):
    def dismiss(self, result: Result | None = None) -> AwaitComplete:
        """Textual would close whichever screen is on top, even if this one is closed or covered."""
        return super().dismiss(result) if self.is_active else AwaitComplete()
