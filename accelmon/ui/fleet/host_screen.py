"""One host's full dashboard."""

from textual.app import ComposeResult

from accelmon.ui.draw.line import Line, key_hint, spread, text
from accelmon.ui.fleet.state import HostState
from accelmon.ui.foreign import swapped
from accelmon.ui.screens.main import MainScreen
from accelmon.ui.widgets.edges import KeyLine, TopLine


class HostTopLine(TopLine):
    FADES = False
    state: HostState

    def draw(self, width: int, height: int) -> list[Line]:
        if not self.state.outdated:
            return super().draw(width, height)
        failed = self.state.link.state == "failed"
        words = text(f" {'✖' if failed else '▲'} {self.state.target} {self.state.link_words}")
        line = spread(words, text("f fix  F5 retry " if failed else ""), width)
        return [line.inked("banner" if failed else "warn").clickable("screen.findings")]


class HostKeyLine(KeyLine):
    FADES = False

    def draw(self, width: int, height: int) -> list[Line]:
        if self.state.notice:
            return super().draw(width, height)
        back = text(" ") + key_hint("esc", "hosts", "app.overview") + " "
        return [back + line for line in super().draw(width - back.width, height)]


class HostScreen(MainScreen):
    def __init__(self, state: HostState) -> None:
        super().__init__(state, state.source)

    def compose(self) -> ComposeResult:
        edges = {TopLine: HostTopLine(self._state), KeyLine: HostKeyLine(self._state)}
        return swapped(super().compose(), edges)

    async def action_unzoom(self) -> None:  # type: ignore[override]
        if self._zoomed:
            super().action_unzoom()
        else:
            await self.run_action("app.overview")
