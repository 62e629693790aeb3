"""One host's full dashboard."""

from accelmon.model import keys
from accelmon.ui.draw.line import Line, spread, text
from accelmon.ui.fleet.state import HostState
from accelmon.ui.screens.main import MainScreen
from accelmon.ui.widgets.edges import TopLine


class HostTopLine(TopLine):
    FADES = False
    state: HostState

    def draw(self, width: int, height: int) -> list[Line]:
        if not self.state.outdated:
            return super().draw(width, height)
        failed = self.state.link.state == "failed"
        words = text(f" {'✖' if failed else '▲'} {self.state.target} {self.state.link_status}")
        remedies = f"{keys.FINDINGS.shown[0]} fix  {keys.RESCAN.shown[0]} retry "
        line = spread(words, text(remedies if failed else ""), width)
        return [line.inked("banner" if failed else "warn").clickable("screen.findings")]


class HostScreen(MainScreen):
    KEYS = (keys.TO_HOSTS, *keys.MAIN)

    def __init__(self, state: HostState) -> None:
        super().__init__(state, state.source)
        self._top_line = HostTopLine(state)

    async def action_unzoom(self) -> None:  # type: ignore[override]
        if self._zoomed:
            super().action_unzoom()
        else:
            await self.run_action("app.overview")
