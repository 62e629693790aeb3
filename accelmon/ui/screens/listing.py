"""A screen that is one long list, with a filter behind `/`."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from accelmon.ui.draw.line import Line, join, key_hint, text
from accelmon.ui.screens.base import BaseScreen
from accelmon.ui.state import State
from accelmon.ui.widgets.edges import TopLine
from accelmon.ui.widgets.fields import Field
from accelmon.ui.widgets.pane import Pane
from accelmon.ui.widgets.view import LiveView

Keys = Sequence[tuple[str, str, str]]  # each key, its label and its action


class ListingKeys(LiveView):
    def __init__(self, state: State, keys: Keys) -> None:
        super().__init__(state)
        self._keys = [("esc", "back", "screen.back"), *keys, ("/", "filter", "screen.filter")]

    def draw(self, width: int, height: int) -> list[Line]:
        if self.state.notice:
            return [text(" ") + self.state.notice]
        return [text(" ") + join((key_hint(*key) for key in self._keys), 3)]


class Listing(BaseScreen[None]):
    AUTO_FOCUS = "Pane"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back"),
        Binding("slash", "filter"),
        Binding("q", "app.quit"),
    ]

    def __init__(
        self, pane: Pane, keys: Keys, filter_by: Callable[[str], None], filter_hint: str
    ) -> None:
        super().__init__()
        self._list = pane
        self._keys = keys
        self._filter_by = filter_by
        self._filter = Field("", filter_hint)
        self._filter.display = False
        pane.border_title = pane.TITLE

    def compose(self) -> ComposeResult:
        yield from (TopLine(self._list.state), self._list, self._filter)
        yield ListingKeys(self._list.state, self._keys)

    def on_input_changed(self) -> None:
        self._filter_by(self._filter.value)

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
