"""A screen that is one long list, with a filter behind `/`."""

from typing import Any, ClassVar

from textual.app import ComposeResult

from accelmon.model import keys
from accelmon.ui.keys import help_rows
from accelmon.ui.screens.base import BaseScreen
from accelmon.ui.screens.details import Details
from accelmon.ui.widgets.edges import KeyLine, TopLine
from accelmon.ui.widgets.fields import Field
from accelmon.ui.widgets.pane import ListPane


class ListScreen(BaseScreen):
    AUTO_FOCUS = "Pane"
    KEYS: ClassVar[tuple[keys.Key, ...]]
    LEGEND: ClassVar[tuple[tuple[str, str], ...]] = ()  # follows the keys in the help

    def __init__(self, pane: ListPane[Any], filter_hint: str) -> None:
        super().__init__()
        self._list = pane
        self._top_line, self._key_line = TopLine(pane.state), KeyLine(pane.state, self.KEYS)
        self._filter = Field("", filter_hint)
        self._filter.display = False
        pane.border_title = pane.TITLE

    def compose(self) -> ComposeResult:
        yield from (self._top_line, self._list, self._filter, self._key_line)

    def on_screen_resume(self) -> None:
        self._key_line.redraw()

    def action_help(self) -> None:
        rows = [*help_rows(self.KEYS), *self.LEGEND]
        self.app.push_screen(Details(self._list.state, "Keys", lambda: rows, "key"))

    def on_input_changed(self) -> None:
        self._list.filter(self._filter.value)

    def on_input_submitted(self) -> None:
        self.set_focus(self._list)

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_back(self) -> None:
        if self._filter.display:
            self._filter.value, self._filter.display = "", False
            self.set_focus(self._list)
        else:
            self.dismiss()

    async def action_on_list(self, action: str) -> None:
        await self._list.run_action(action)
