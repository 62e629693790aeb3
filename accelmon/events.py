"""Events, found by comparing each snapshot with the last. So any source has them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from accelmon.model.device import Device
from accelmon.model.event import Event, EventKind, Level
from accelmon.model.finding import Finding
from accelmon.model.host import UNREACHABLE
from accelmon.model.run import Run
from accelmon.model.server import Server
from accelmon.model.snapshot import Snapshot
from accelmon.text import summaries, units

_STATES_WITH_A_FINDING = ("unresponsive", "lost", "denied", "missing", "wedged", "no-driver")
_QUIET = {"ok", "starting", "asleep", "unknown"}
_RUN_LEVELS: dict[str, Level] = {
    "finished": "good",
    "failed": "error",
    "killed": "error",
    "lost": "warning",
}

Change = tuple[Level, str]


class EventFinder:
    def __init__(self) -> None:
        self._last = Snapshot(host="", time=0)
        self._was_complete = False
        self._listed: set[object] = set()

    def observe(self, snapshot: Snapshot) -> list[Event]:
        """What is new in it, oldest first."""
        is_complete = all(probe.state != "starting" for probe in snapshot.probes)
        if self._was_complete and not is_complete:  # a new connection, still probing
            return []
        self._was_complete |= is_complete and bool(snapshot.system.cpu_count)
        before, self._last = self._last, snapshot
        found = []
        if snapshot.runs != before.runs:
            of_runs = {identity(event): event for run in snapshot.runs for event in of_run(run)}
            found = [event for key, event in of_runs.items() if key not in self._listed]
            self._listed = set(of_runs)
        found += [_event(snapshot, "device-changed", c) for c in _device_changes(before, snapshot)]
        found += [_event(snapshot, "server-changed", c) for c in _server_changes(before, snapshot)]
        found += _finding_changes(before, snapshot)
        return sorted(found, key=lambda event: event.time)


def identity(event: Event) -> object:
    """The same for one event, whoever saw it and when."""
    if event.run is None:
        return event.kind, event.time, event.title
    happens_once = event.kind not in ("run-stalled", "run-resumed")
    moment = event.run.state if event.kind == "run-ended" else None if happens_once else event.time
    return event.kind, event.run.id, event.run.start_time, moment


def renamed(found: Iterable[Event], host: str, target: str) -> list[Event]:
    """Under the name by which the user knows that host."""
    return [replace(event, host=target) if event.host == host else event for event in found]


def of_run(run: Run) -> Iterator[Event]:
    """From the run's own times, so it includes what happened while nothing was watching."""

    def event(time: float, kind: EventKind, level: Level, words: str) -> Event:
        title = f"run {run.id}{words}"
        return Event(time=time, host=run.host, kind=kind, level=level, title=title, run=run)

    if run.pid:
        on = f" on {run.device}" if run.device else ""
        yield event(run.shown_start_time, "run-started", "info", f" started: {run.name}{on}")
    elif run.waiting:
        yield event(run.start_time, "run-queued", "info", f" is waiting {run.waiting}")
    for stall in run.stalls:
        culprit = summaries.culprit(stall)
        yield event(stall.start_time, "run-stalled", "error", f" stalled: {culprit}")
        if stall.resumed:
            words = f" resumed after {units.duration(stall.duration_s)}"
            yield event(stall.start_time + stall.duration_s, "run-resumed", "good", words)
    if run.stop_is_held:
        yield event(
            run.update_time, "run-stop-held", "warning", "'s stop waits for a Myriad's boot"
        )
    if not run.active:
        level, end_time = _RUN_LEVELS.get(run.state, "info"), run.end_time or run.update_time
        outcome = summaries.run_outcome(run)
        if run.fatal_line:  # an event has no second line for it
            outcome = f"{run.state}: {summaries.failure(run)}"
        yield event(end_time, "run-ended", level, f" {outcome}")


def _event(now: Snapshot, kind: EventKind, change: Change, finding: Finding | None = None) -> Event:
    level, title = change
    return Event(time=now.time, host=now.host, kind=kind, level=level, title=title, finding=finding)


def _device_changes(before: Snapshot, now: Snapshot) -> Iterator[Change]:
    earlier = {device.id: device for device in before.devices}
    for device in now.devices:
        old = earlier.get(device.id)
        if old is None and _was_looking_for(device, before):
            continue
        # Runtime suspend and resume are not events, nor is NVML answering after sysfs.
        changed = old is None or (old.state != device.state and {old.state, device.state} - _QUIET)
        if changed and device.state not in _STATES_WITH_A_FINDING:
            yield "good" if old else "info", _device_message(device, old)
    listed = {device.id for device in now.devices}
    for gpu in before.gpus:
        # It may only have got its address, or have turned out to be another job's.
        is_certain = not gpu.address_unknown and gpu.state not in ("starting", "unknown")
        if gpu.id not in listed and is_certain:
            yield "warning", f"{summaries.device_label(gpu)} is gone"


def _server_changes(before: Snapshot, now: Snapshot) -> Iterator[Change]:
    """Idle and busy alternate all day, and a stall is a finding."""
    if before.probe("servers").state != "ok" or now.probe("servers").state != "ok":
        return
    earlier = list(before.servers)
    for server in now.servers:
        if old := next((each for each in earlier if _is_same_server(each, server)), None):
            earlier.remove(old)
        if old is None or (server.pid and server.pid != old.pid):
            yield "info", units.joined(f"{server.id} found", server.model, gap=": ")
        elif old.state == "loading" and server.state in ("idle", "busy"):
            yield "good", f"{server.id} is ready"
        elif old.state != server.state == "asleep":
            yield "info", f"{server.id} is asleep"
    for server in earlier:
        yield "warning", f"{server.id} is gone"


def _is_same_server(a: Server, b: Server) -> bool:
    """Its id may change when it first answers, and a named one stays when its process ends."""
    return bool((a.pid and a.pid == b.pid) or (a.url and a.url == b.url))


def _was_looking_for(device: Device, snapshot: Snapshot) -> bool:
    """What a probe lists in its first answer was there at the start, which is no event."""
    is_stick = device.kind == "myriad"
    probes = [snapshot.probe("myriad")] if is_stick else summaries.gpu_probes(snapshot)
    return any(probe.state == "starting" for probe in probes)


def _device_message(device: Device, old: Device | None) -> str:
    label = summaries.device_label(device)
    if device.kind != "myriad":
        return f"{label} responds again" if old else f"{label} found: {device.name or device.id}"
    if old and old.state != "missing":
        return f"{label} is {device.state}"
    speed = units.link_speed(device.usb.speed_mbps if device.usb else None)
    return f"{label} {'is back' if old else 'found'}: {device.state}, {speed}"


def _finding_changes(before: Snapshot, now: Snapshot) -> Iterator[Event]:
    old, new = (
        {(f.id, f.subject): f for f in snapshot.findings if _is_event(f)}
        for snapshot in (before, now)
    )
    # Without readings, a device's findings are not known to be resolved. Its return is an event.
    unread = {d.id for d in (*before.devices, *now.devices) if d.state != "ok" or d.late_s}
    unread |= {d.id for d in before.devices} - {d.id for d in now.devices}
    answering = {server.id for server in now.servers if server.state != "unknown"}
    unread |= {server.id for server in before.servers} - answering
    for key, finding in new.items():
        if key not in old:
            yield _event(now, "finding", (finding.severity, finding.title), finding)
    for key, finding in old.items():
        if key not in new and finding.subject not in unread:
            message = (
                "reachable again" if finding.id == UNREACHABLE else f"resolved: {finding.title}"
            )
            yield _event(now, "finding-cleared", ("good", message), finding)


def _is_event(finding: Finding) -> bool:
    """A stick leaves the bus for a moment at each reset."""
    return finding.severity != "info" or finding.id != "myriad-missing"
