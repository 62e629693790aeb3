"""Short phrases that the screen and the commands must word alike."""

import functools
import os
import re

from accelmon.model import command
from accelmon.model.device import Device, DeviceProcess, Icd, OpenClPlatform, StateChange
from accelmon.model.gpu import MigInstance
from accelmon.model.run import Run, Stall
from accelmon.model.snapshot import Probe, Snapshot
from accelmon.model.why import Frame, ProcessReport
from accelmon.text import units
from accelmon.text.log_prefix import without_prefix

THREAD_STATES = {
    "D": "blocked in the kernel",
    "T": "stopped",
    "t": "stopped by a debugger",
    "R": "running",
    "S": "sleeping",
}
_VERDICTS = {
    "stopped": "stopped by a signal",
    "blocked": "blocked in the kernel",
    "waiting": "waiting",
    "spinning": "spinning",
    "unknown": "cause unknown",
}
_VERBS = {
    "busy": "is busy",
    "idle": "is idle",
    "waiting": "waits",
    "spinning": "spins",
    "blocked": "is blocked in the kernel",
    "stopped": "is stopped by a signal",
}
NO_PROGRESS = "no progress recognised"
_SHELL_WORD = re.compile(r"(?:'[^']*'|\S)+")


def why_empty(probe: Probe) -> str:
    usual = "Looking for devices…" if probe.state == "starting" else "No device was found."
    return probe.error or probe.why_empty or usual


def gpu_probes(snapshot: Snapshot) -> list[Probe]:
    probes = [probe for probe in snapshot.probes if probe.lists_gpus]
    return probes or [snapshot.probe("nvml"), snapshot.probe("sysfs")]  # as 0.1.0 recorded them


def why_no_gpus(snapshot: Snapshot) -> str:
    probes = gpu_probes(snapshot)
    if any(probe.state == "starting" for probe in probes):
        return "Looking for GPUs…"
    return " ".join(dict.fromkeys(map(why_empty, reversed(probes))))


def device_name(device: Device) -> str:
    return device.name or "name unknown"


def device_label(device: Device) -> str:
    if device.kind == "myriad":
        return f"{device.name} {device.id}"
    return f"{device.kind.upper()} {short_id(device)}"


def short_id(device: Device) -> str:
    return device.id.removeprefix("0000:") if device.index is None else str(device.index)


def load(device: Device) -> str:
    signs = {"lower": "≥", "upper": "≤", None: ""}
    return signs[device.util_bound] + units.whole(device.util_percent, "%")


def memory(device: Device) -> str:
    if device.memory_shared and device.memory_total_bytes is None:
        used = device.memory_used_bytes
        return "shared" if used is None else f"{units.size(used)} RAM"
    return units.memory(device.memory_used_bytes, device.memory_total_bytes)


def power_or_clock(device: Device) -> str:
    """Most integrated GPUs give no power, and their clock says much the same."""
    if device.power_w is None and device.clock_mhz is not None:
        return units.whole(device.clock_mhz, " MHz")
    return units.power(device.power_w, device.power_limit_w)


def mig_instance(instance: MigInstance) -> str:
    used = units.memory(instance.memory_used_bytes, instance.memory_total_bytes)
    return f"{instance.index}: {units.text(instance.name)}, {used}"


def process_place(user: DeviceProcess, device: Device) -> str:
    return short_id(device) + ("" if user.mig_index is None else f":{user.mig_index}")


def process(user: DeviceProcess) -> str:
    who = units.joined(str(user.pid), user.user, user.run_id and f"run {user.run_id}")
    return f"{user.name or 'process'} ({who}): {units.size(user.memory_bytes)}"


def process_command(user: DeviceProcess) -> str:
    return user.command or user.name or "not visible: in another namespace, hidden, or just ended"


@functools.lru_cache(maxsize=256)  # each frame asks again
def cut_command(line: str, max_characters: int) -> str:
    """A process's command or a run's name, with the script's name in view."""
    if len(line) <= max_characters:
        return line
    return command.cut(_SHELL_WORD.findall(line), max_characters)


def device_state(device: Device) -> str:
    joint = " " if device.state == "missing" else ": "
    return f"{device.state}{joint}{device.reason}" if device.reason else device.state


def main_readings(device: Device) -> tuple[str, ...]:
    return (
        load(device),
        memory(device),
        units.whole(device.temperature_c, "°C"),
        units.power(device.power_w, device.power_limit_w),
    )


def device_reading(device: Device) -> str:
    reading = ", ".join(main_readings(device)) if device.state == "ok" else device.state
    return f"{device_label(device)} {reading}"


def holder(stick: Device) -> str:
    if stick.processes is None:
        return "other user"
    return ", ".join(f"{units.text(p.name)} ({p.pid})" for p in stick.processes)


def platform_version(platform: OpenClPlatform) -> str:
    """The standard's version and the driver's, without PoCL's list of build options."""
    return units.text(platform.version).split("  ")[0].strip()


def icd_name(driver: Icd) -> str:
    return os.path.basename(driver.source)


def icd(driver: Icd) -> str:
    return {
        "ok": "works",
        "empty": "loads, but finds no device",
        "unloadable": "can't be loaded",
        "crashed": "crashes",
        "hung": "hangs",
        "failed": "fails",
    }[driver.state]


def state_change(change: StateChange) -> str:
    return f"{units.clock(change.time)} {change.state}"


def leading_frame(process: ProcessReport) -> Frame | None:
    """The user's own, or else the innermost with a line."""
    return process.own_frame or next((frame for frame in process.stack if frame.line), None)


def process_name(process: ProcessReport) -> str:
    return f"pid {process.pid}" if process.rank is None else f"rank {process.rank}"


def culprit(of: Stall) -> str:
    """As in "rank 1 waits at loader.py:88". A run's only process needs no name."""
    if not of.processes:
        return _VERDICTS[of.verdict]
    first = of.processes[0]
    place = f" at {frame.place}" if (frame := leading_frame(first)) else f" in {first.name}"
    if len(of.processes) == 1:
        return _VERDICTS[of.verdict] + place
    return f"{process_name(first)} {_VERBS[first.verdict]}{place}"


def stall(of: Stall) -> str:
    return f"{units.duration(of.duration_s)}, {culprit(of)}"


def pause(run: Run) -> str:
    """As in "pause 8 s, busy at train.py:88 in validate". Empty unless it is in a pause."""
    if run.state != "running" or run.waiting:
        return ""
    if run.pause_verdict == "idle":  # even if no progress is due
        return "idle, waiting for connections or input"
    if run.pause_s is None:
        return ""
    doing = units.joined(run.pause_verdict, run.pause_place and f"at {run.pause_place}", gap=" ")
    return units.joined(f"pause {units.duration(round(run.pause_s))}", doing)


def step_count(run: Run) -> str:
    return "" if run.step is None else units.joined(str(run.step), run.total_steps, gap="/")


def step(run: Run) -> str:
    return "" if run.step is None else f"step {step_count(run)}"


def time_left(run: Run) -> str:
    """Empty where an estimate would mislead."""
    if run.time_left_s is None or run.state != "running":
        return ""
    return f"{units.duration(round(run.time_left_s))} left"


def lacks_progress(run: Run) -> bool:
    """Whether it is a program that has started, and whose output has shown no progress."""
    figures = (run.progress_source, run.progress_percent, run.throughput_fps, run.latency_ms.p50)
    has_any = run.results or any(figure is not None for figure in figures)
    return bool(run.job.program and run.pid and not has_any)


def run_now(run: Run) -> str:
    """Where a running run is: its pause, step and time left."""
    steps = NO_PROGRESS if lacks_progress(run) else units.joined(step(run), time_left(run))
    return units.joined(pause(run), steps, gap="; ")


def attempt(run: Run) -> str:
    return f"attempt {run.attempt} of {run.max_attempts}"


def restarts(run: Run) -> str:
    """Its links to the other attempts."""
    before, after = run.restart_of, run.restarted_as
    return units.joined(before and f"restart of {before}", after and f"restarted as {after}")


def run_wait(run: Run) -> str:
    return f"the stop waits because {run.waiting}" if run.stop_is_held else f"waiting {run.waiting}"


def attached_end(run: Run) -> str | None:
    """The two ends that are stored as `stopped`, though nothing stopped the process."""
    if run.detached:
        return "detached; the process was left running"
    return "ended; exit code unknown" if run.end_is_unknown else None


def state_word(run: Run) -> str:
    return "detached" if run.detached else "ended" if run.end_is_unknown else run.state


def grace(run: Run) -> str:
    return f"{run.next_signal} in {units.duration(run.grace_left_s or 0)}"


def run_state(run: Run) -> str:
    if run.active and run.next_signal:
        return f"{run.state}: {grace(run)}"
    if run.waiting:
        return f"{run.state}: {run_wait(run)}"
    if note := pause(run):
        return f"{run.state}: {note}"
    if run.active:
        return run.state if run.state == "queued" else f"{run.state} ({run.phase})"
    if end := attached_end(run):
        return end
    if run.worker_alive:
        return f"supervisor lost; the worker ({run.pid}) is still running"
    if run.state == "failed" and (run.signal or run.job.program):
        return f"failed ({run.signal or f'exit code {run.exit_code}'})"
    return run.state


def run_device(run: Run) -> str:
    """The device that was asked for and, where it differs, the one that does the work."""
    used = "+".join(run.execution_devices or ())
    return "→".join(dict.fromkeys(filter(None, (run.device, used)))) or units.UNKNOWN


def run_parallelism(run: Run, hint: str) -> str:
    counts = ((run.streams, "stream"), (run.requests, "request"))
    parts = [units.count(how_many, noun) for how_many, noun in counts if how_many]
    return ", ".join([hint, *parts, *([f"batch {run.batch}"] if run.batch else [])])


def token_times(run: Run) -> str:
    """A server's medians, and its failures."""
    first, later = units.milliseconds(run.ttft_ms.p50), units.milliseconds(run.itl_ms.p50)
    failed = run.failed_requests and f"{run.failed_requests} failed"
    return units.joined(f"first token {first}", f"per token {later}", failed)


def run_progress(run: Run, now_unix_s: float) -> str:
    """Measured time out of the time asked for; before that, and for a program, the time so far."""
    if run.job.benchmark is None or run.measured_s is None:
        in_phase_s = now_unix_s - run.phase_start_time if run.active and run.phase_start_time else 0
        return units.duration(max(0, round(sum(run.phase_durations_s.values()) + in_phase_s)))
    if not run.job.benchmark.duration_s:
        return f"{units.text(run.inferences)}/{units.text(run.job.benchmark.iterations)}"
    total, unit = units.duration(run.job.benchmark.duration_s).split()
    if run.state == "finished" or run.measured_s >= run.job.benchmark.duration_s:
        return f"{total}/{total} {unit}"
    done = run.measured_s / {"s": 1, "min": 60, "h": 3600}[unit]
    return f"{int(done) if done >= 1 else int(done * 10) / 10:g}/{total} {unit}"


def known_cause(run: Run) -> str | None:
    return next((each.title for each in run.findings[:1] if each.id != "run-failed"), None)


def failure(run: Run) -> str:
    """The cause of a run that went wrong; where none is known, its fatal line."""
    if run.fatal_line and not known_cause(run):
        return without_prefix(run.fatal_line.text)
    return run.findings[0].title if run.findings else ""


def run_outcome(run: Run) -> str:
    """What came of a run, after "run 7"."""
    if end := attached_end(run):
        return end
    if run.went_wrong and run.findings:
        return f"{run.state}: {run.findings[0].title}"
    if run.throughput_fps is None:
        return run.state if run.job.program else f"{run.state} before any result"
    return f"{run.state}: {units.rate(run.throughput_fps, run.throughput_unit)}"
