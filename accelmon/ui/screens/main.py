"""The main screen: it places the panes and turns keys into requests to the source."""

import contextlib
import time
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal

from accelmon.model import keys
from accelmon.model.errors import UserError
from accelmon.model.job import Job
from accelmon.sources.source import Source
from accelmon.text import facts
from accelmon.ui import layout
from accelmon.ui.background import in_background
from accelmon.ui.keys import bindings, help_rows
from accelmon.ui.panes.actions import ActionsPane
from accelmon.ui.panes.events import EventsPane
from accelmon.ui.panes.gpus import GpuPane
from accelmon.ui.panes.myriad import MyriadPane
from accelmon.ui.panes.opencl import OpenClPane
from accelmon.ui.panes.processes import ProcessPane
from accelmon.ui.panes.runs import RunsPane
from accelmon.ui.panes.servers import ServersPane
from accelmon.ui.requests import Requests
from accelmon.ui.run_fetcher import RunFetcher
from accelmon.ui.screens.base import BaseScreen
from accelmon.ui.screens.details import Details
from accelmon.ui.screens.history import HistoryScreen
from accelmon.ui.screens.processes import Processes
from accelmon.ui.state import State
from accelmon.ui.widgets.edges import Banner, KeyLine, TopLine
from accelmon.ui.widgets.pane import Pane, ProbePane
from accelmon.ui.widgets.view import LiveView

_LEGEND = [
    ("mouse", "Click a row, a key or a setting; double-click for details"),
    ("–", "Unknown: the driver does not give this value"),
    ("≥ ≤", "Only a bound on the load; the device's details say why"),
    ("▲", "Beside a figure or a device: a finding makes it unreliable"),
]


class MainScreen(BaseScreen):
    AUTO_FOCUS = "RunsPane"
    KEYS: ClassVar[tuple[keys.Key, ...]] = keys.MAIN
    BINDINGS = bindings(KEYS)
    REQUESTS = Requests

    def __init__(self, state: State, source: Source) -> None:
        super().__init__()
        self._state = state
        self._source = source
        self._requests = self.REQUESTS(self, state, source, self._redraw)
        self._opencl, self._myriad = OpenClPane(state), MyriadPane(state)
        self._processes = ProcessPane(state, self._requests.signal, by_device_if_all_fit=True)
        self._actions, runs = ActionsPane(state), RunsPane(state)
        self._servers = ServersPane(state)
        self._run_fetcher = RunFetcher(runs, self._source)
        self._panes: dict[str, Pane] = {  # by their names in the layout, and in the order of Tab
            "gpus": GpuPane(state),
            "processes": self._processes,
            "opencl": self._opencl,
            "myriad": self._myriad,
            "runs": runs,
            "servers": self._servers,
            "actions": self._actions,
            "events": EventsPane(state),
        }
        apart = (self._processes, self._servers)
        self._numbered = [pane for pane in self._panes.values() if pane not in apart]
        self._boxes = [Horizontal(*(self._panes[name] for name in band)) for band in layout.BANDS]
        self._process_room = layout.ProcessRoom()
        self._zoomed: Pane | None = None
        self._arrangement: object = None
        self._top_line, self._banner = TopLine(state), Banner(state)
        self._key_line = KeyLine(state, self.KEYS)

    def compose(self) -> ComposeResult:
        for number, pane in enumerate(self._numbered, 1):
            pane.set_key(str(number))
        self._processes.set_key(keys.OPEN_PROCESSES.shown[0])
        self._servers.set_key(keys.SERVERS.shown[0])
        yield from (self._top_line, self._banner, *self._boxes, self._key_line)

    def show_snapshot(self) -> None:
        self.update()

    def update(self) -> None:
        """Bring the screen, and any dialog over it, up to date with the state. It never waits."""
        if self.is_mounted:
            with self._state.containing_faults("reading a run's files"):
                self._run_fetcher.refresh()
            self._redraw()

    def _redraw(self) -> None:
        if self not in (stack := self.app.screen_stack):  # another host is shown, or the app ends
            return
        self._arrange()
        lowest = max(i for i, screen in enumerate(stack) if not screen.is_modal)
        for screen in stack[lowest:]:  # those beneath are out of sight
            for view in screen.walk_children(LiveView):
                view.redraw()

    def _arrange(self) -> None:
        with self._state.containing_faults("the layout"):
            self._place_panes()

    def _place_panes(self) -> None:
        self._banner.display = bool(self._state.alarming_runs or self._state.stalled_servers)
        height = self.app.size.height - 2 - self._banner.display
        if self._zoomed:
            zoomed = tuple(name for name, pane in self._panes.items() if pane is self._zoomed)
            rows: tuple[layout.Row, ...] = (layout.Row(zoomed, height),)
        else:
            rows = layout.share_height(height, self._needs())
        if self._arrangement == rows:
            return
        self._arrangement = rows
        heights = {name: row.height for row in rows for name in row.panes}
        for name, pane in self._panes.items():
            pane.set_height(heights.get(name, 0))
        for box, band in zip(self._boxes, layout.BANDS, strict=True):
            own = [row.height for row in rows if row.panes[0] in band]
            box.display, box.styles.height = bool(own), sum(own)
            box.set_class(len(own) > 1, "stacked")

    def _needs(self) -> layout.Needs:
        snapshot = self._state.snapshot
        processes = sum(len(device.processes or ()) for device in snapshot.devices)
        return layout.Needs(
            gpus=len(snapshot.gpus),
            processes=self._process_room.rows_for(processes, time.monotonic()),
            opencl=len(self._opencl.items()),
            broken_opencl=sum(icd.broken for icd in snapshot.icds),
            sticks=len(snapshot.sticks),
            runs=len(snapshot.runs),
            active_runs=sum(run.stoppable for run in snapshot.runs),
            stalled_runs=len(self._state.alarming_runs),
            servers=len(snapshot.servers),
            stalled_servers=len(self._state.stalled_servers),
            actions=self._actions.full_height(),
            has_events=bool(self._state.events),
        )

    def _load_presets(self) -> None:
        async def load() -> None:
            with contextlib.suppress(UserError):  # starting a run says what is wrong with them
                self._state.presets = await self._source.presets()

        in_background(self, "reading the presets", load, replace=True)

    def on_mount(self) -> None:
        self._arrange()
        self._load_presets()

    def on_key(self, event: events.Key) -> None:
        if any(preset.key == event.key for preset in self._state.presets):
            event.stop()  # before a binding of the same key
            self.action_preset(event.key)

    def action_preset(self, key: str) -> None:
        for preset in self._state.presets:
            if preset.key == key:
                self._requests.start(preset.job)

    def on_resize(self) -> None:
        self._arrange()

    def action_zoom(self, number: int) -> None:
        self._zoom(self._numbered[number - 1])

    def action_servers(self) -> None:
        self._zoom(self._servers)
        if self._zoomed:
            self._servers.action_move(0)

    def action_zoom_focused(self) -> None:
        self._zoom(self.focused if isinstance(self.focused, Pane) else self._numbered[0])

    def _zoom(self, pane: Pane) -> None:
        self._zoomed = None if pane is self._zoomed else pane
        self._redraw()
        self.set_focus(pane)

    def action_unzoom(self) -> None:
        self._zoomed = None
        self._redraw()

    def action_next_pane(self, step: int) -> None:
        shown = [pane for pane in self._panes.values() if pane.display]
        servers = [self._servers] if self._state.snapshot.servers else []
        panes = [*self._numbered, *servers] if self._zoomed else shown
        index = next((i for i, pane in enumerate(panes) if pane is self.focused), 0)
        (self._zoom if self._zoomed else self.set_focus)(panes[(index + step) % len(panes)])

    async def action_on_list(self, action: str) -> None:
        if self.focused:
            await self.focused.run_action(action)

    def action_help(self) -> None:
        presets = [(preset.key, f"Start {preset.name}") for preset in self._state.presets]
        rows = presets + help_rows(self.KEYS) + _LEGEND
        self.app.push_screen(Details(self._state, "Keys", lambda: rows, "key"))

    def action_findings(self) -> None:
        def findings() -> facts.Facts:
            return facts.of_findings(self._state.findings)[1:] or [("", "Nothing is wrong.")]

        self.app.push_screen(Details(self._state, "Findings", findings))

    def action_rescan(self) -> None:
        self._source.rescan()
        self._load_presets()
        self._state.add_event("info", "rescan requested")
        self._redraw()

    def action_change(self, field: str = "device") -> None:
        from accelmon.ui.screens.job_form import JobForm  # slow, with its widgets

        def decided(job: Job, start: bool) -> None:
            self._state.job = job
            self._redraw()
            if start:
                self.action_start()

        self.app.push_screen(JobForm(self._state, self._source, field, decided))

    def action_start(self) -> None:
        self._requests.start(self._state.job)

    def action_rerun(self) -> None:
        self._requests.rerun(lambda: self._state.selected_run)

    def action_stop(self) -> None:
        is_hidden = not self._panes["runs"].display
        if is_hidden and sum(run.stoppable for run in self._state.runs) > 1:
            self._requests.refuse("several runs are active; 4 shows which one is selected")
        else:
            self._requests.stop(lambda: self._state.selected_run)

    def action_why(self) -> None:
        if self.focused is self._processes:
            self._requests.why_process(self._processes.selected_process())
        elif self.focused is self._servers or (self._servers.items() and not self._state.runs):
            self._requests.why_server(self._servers.selected())
        else:
            self._requests.why_run(self._state.selected_run)

    def action_attach(self) -> None:
        if self.focused is self._processes:
            self._requests.attach(self._processes.selected_process())
        else:
            self._requests.refuse("select a process to attach to; p lists them")

    def action_doctor(self) -> None:
        self._requests.doctor()

    def action_history(self) -> None:
        self.app.push_screen(HistoryScreen(self._state, self._source, self._requests))

    def action_processes(self) -> None:
        self.app.push_screen(Processes(self._state, self._requests))

    def action_recover(self) -> None:
        self._requests.recover(self._myriad.selected())

    def action_dismiss_stick(self) -> None:
        self._requests.forget(self._myriad.selected())

    def on_probe_pane_aimed(self, message: ProbePane.Aimed) -> None:
        self._requests.aim(message.device)

    def on_servers_pane_aimed(self, message: ServersPane.Aimed) -> None:
        self._requests.aim(message.server)

    def on_runs_pane_picked(self) -> None:
        self.update()

    def on_runs_pane_opened(self, message: RunsPane.Opened) -> None:
        self._requests.open(message.run)

    def on_screen_resume(self) -> None:
        self.update()

    def on_screen_suspend(self) -> None:
        self._redraw()
