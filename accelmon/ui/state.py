"""Everything that the panes draw from."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from accelmon import debug_log
from accelmon.events import EventFinder
from accelmon.jobs import aiming
from accelmon.model.device import Device
from accelmon.model.errors import UserError
from accelmon.model.event import Event, Level
from accelmon.model.finding import Finding, worst_first
from accelmon.model.job import DEFAULT_JOB, Benchmark, Job, Preset
from accelmon.model.run import Run, Sample
from accelmon.model.server import Server
from accelmon.model.snapshot import PACKAGE_MISSING, Snapshot
from accelmon.model.sweep import SweepResult
from accelmon.text import summaries
from accelmon.ui.draw.line import Line
from accelmon.ui.history import DeviceHistory

_RECENT_FAILURE_S = 600
_MAX_EVENTS = 500
_FAULT_FIX = "This is a bug in accelmon. Report it with `accelmon doctor --bundle FILE`."


class State:
    def __init__(self, interval_s: float, *, readonly: bool = False) -> None:
        self.readonly = readonly
        self.snapshot = Snapshot(host="", time=time.time())
        self.history = DeviceHistory(interval_s)
        self.events: list[Event] = []  # newest first
        self._event_finder = EventFinder()
        self.job = DEFAULT_JOB
        self._selected_run_id: str | None = None
        self._is_picked = False  # the user has moved the cursor to that run
        self.samples: dict[str, tuple[Sample, ...]] = {}  # of the selected run, once fetched
        self.output: tuple[str, ...] = ()  # its last lines, if it is a program without a graph
        self.sweep: SweepResult | None = None  # the one that it is part of
        self.run_files_note = ""  # why those three are late or missing
        self.presets: tuple[Preset, ...] = ()
        self.notice: Line | None = None  # in place of the keys on the last line
        self.badge = Line()  # before the host's name
        self.never_connected = False  # no snapshot has ever come
        self.outdated = False  # the snapshot is old, so all is drawn in grey
        self.faults: dict[str, Finding] = {}  # accelmon's own, by what failed

    def record_fault(self, subject: str, error: BaseException) -> str:
        """Log an internal error and list it as a finding. Returns a line that names the log."""
        line = debug_log.record(subject, error)
        self.faults[subject] = Finding(
            id="internal-error",
            severity="warning",
            title=f"Internal error in {subject}",
            evidence=(line,),
            fix=_FAULT_FIX,
        )
        return line

    @contextlib.contextmanager
    def containing_faults(self, subject: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.record_fault(subject, error)

    def take(self, snapshot: Snapshot) -> None:
        before, self.snapshot = self.snapshot, snapshot
        if self.default_job_lacks_openvino and any(each.devices for each in snapshot.opencl):
            self.job = Job(benchmark=Benchmark(engine="opencl"))
        with self.containing_faults("the device graphs"):
            self._update_graphs()
        with self.containing_faults("the list of events"):
            self._update_events()
        self._follow_runs(before)

    def _update_graphs(self) -> None:
        self.history.record(self.snapshot.gpus, time.monotonic(), self.snapshot.servers)

    def _update_events(self) -> None:
        if found := self._event_finder.observe(self.snapshot):
            self._list_events(found)

    def _list_events(self, oldest_first: Iterable[Event]) -> None:
        listed = [*reversed(list(oldest_first)), *self.events]
        self.events = sorted(listed, key=lambda event: -event.time)[:_MAX_EVENTS]

    def _follow_runs(self, before: Snapshot) -> None:
        """The selection stays with its run when the order changes, so `s` never hits another.

        Only a run that has ended gives way, to one that starts or stalls after its end, and
        only if the user did not pick it.
        """
        selected = self.run(self._selected_run_id)
        if selected is None:
            successors = self.runs
        elif selected.has_ended and not self._is_picked:
            end_time = selected.end_time or selected.update_time
            earlier = {run.id: run.state for run in before.runs}
            had_ended = earlier.get(selected.id) == selected.state
            successors = [
                run
                for run in self.runs
                if run.start_time > end_time
                or (had_ended and run.state == "stalled" and earlier.get(run.id) != "stalled")
            ]
        else:
            return
        if successors:
            self._selected_run_id, self._is_picked = successors[0].id, False

    def pick(self, run: Run) -> None:
        self._selected_run_id, self._is_picked = run.id, True

    @property
    def default_job_lacks_openvino(self) -> bool:
        is_missing = self.snapshot.probe("openvino").error_code == PACKAGE_MISSING
        return is_missing and self.job is DEFAULT_JOB

    def add_event(self, level: Level, title: str) -> None:
        now, host = self.snapshot.time, self.snapshot.host
        self._list_events([Event(time=now, host=host, kind="action", level=level, title=title)])

    def adopt(self, run: Run) -> None:
        """Select a run that has just been started, ahead of the snapshot that will list it."""
        self._selected_run_id, self._is_picked = run.id, False
        if self.run(run.id) is None:
            self.snapshot = replace(self.snapshot, runs=(run, *self.snapshot.runs))

    def aim(self, device: Device | Server | None) -> None:
        """Point the next run at a device or a server, or raise UserError. None is the CPU."""
        if isinstance(device, Server):
            self.job = aiming.aimed_at_server(self.job, device)
            return
        if (job := aiming.aimed(self.job, device, self.snapshot)) is None:
            label = summaries.device_label(device) if device else "the CPU"
            stays = "the next run stays as it is"
            raise UserError(f"no engine offers {label}, so {stays}. `d` shows what it lacks")
        self.job = job

    def run(self, run_id: str | None) -> Run | None:
        return next((run for run in self.snapshot.runs if run.id == run_id), None)

    @property
    def runs(self) -> list[Run]:
        """Stalled runs, then active ones, then the rest; each kind newest first."""
        return sorted(self.snapshot.runs, key=lambda r: (r.state != "stalled", not r.stoppable))

    @property
    def selected_run(self) -> Run | None:
        return self.run(self._selected_run_id) or next(iter(self.runs), None)

    @property
    def alarming_runs(self) -> list[Run]:
        return [run for run in self.snapshot.runs if run.stop_is_held or run.state == "stalled"]

    @property
    def stalled_servers(self) -> list[Server]:
        return [] if self.outdated else [each for each in self.snapshot.servers if each.stall]

    def holder_of(self, stick: Device) -> str:
        for run in self.snapshot.runs:
            seen = run.readings.devices if run.active and run.readings else ()
            if stick.state != "idle" and any(d.id == stick.id and d.state != "idle" for d in seen):
                return f"run {run.id}"
        return summaries.holder(stick)

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity != "info"]

    @property
    def findings(self) -> tuple[Finding, ...]:
        """About the machine, an active run, the run that has just ended, or accelmon itself."""
        findings = list(self.snapshot.findings)
        for run in self.runs:
            is_newest = run is self.snapshot.runs[0]
            just_ended = is_newest and self.snapshot.time - run.update_time < _RECENT_FAILURE_S
            if run.stoppable or just_ended:
                findings += [replace(f, title=f"Run {run.id}: {f.title}") for f in run.findings]
        return worst_first([*findings, *self.faults.values()])
