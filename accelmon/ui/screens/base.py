"""What every screen shares."""

from textual.await_complete import AwaitComplete
from textual.screen import Screen

from accelmon.ui.tty.driver import FaultBarrier


class BaseScreen(FaultBarrier, Screen[None]):
    def dismiss(self, result: None = None) -> AwaitComplete:
        """Textual would close whichever screen is on top, even if this one is closed or covered."""
        return super().dismiss(result) if self.is_active else AwaitComplete()
