"""A screen that floats over the one beneath, which stays live."""

from textual.app import ComposeResult
from textual.geometry import Region
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget

from accelmon.ui.screens.base import BaseScreen
from accelmon.ui.tty.driver import strips_of


class Dialog(ModalScreen[None], BaseScreen):
    def __init__(self, body: Widget) -> None:
        super().__init__()
        self._body = body

    def compose(self) -> ComposeResult:
        yield self._body

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual would tint what lies beneath, which takes longer than all else in a frame."""
        stack = self.app.screen_stack
        beneath = strips_of(stack[stack.index(self) - 1], self.outer_size) if self in stack else []
        rows = beneath[crop.y : crop.bottom]
        rows += [Strip([])] * (crop.height - len(rows))
        return [strip.crop_extend(crop.x, crop.right, None) for strip in rows]
