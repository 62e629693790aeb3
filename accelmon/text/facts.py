"""Everything known about one thing, as labelled lines for `show` and the detail views."""

import shlex
from collections.abc import Callable, Iterable, Sequence

from accelmon.jobs import engines
from accelmon.model.device import Device, Icd, OpenClPlatform
from accelmon.model.finding import FatalLine, Finding, without_aliases
from accelmon.model.recovery import RecoveryStep
from accelmon.model.run import DeviceUse, Latency, Readings, Run, TokenCounts
from accelmon.model.snapshot import Snapshot
from accelmon.model.why import ProcessReport, Why
from accelmon.text import stacks, summaries, units
from accelmon.text.marks import Heading

# An empty label continues the line above; an empty pair is a blank line.
Facts = list[tuple[str, str]]
GAP = ("", "")
_MAX_PROCESS_GROUPS = 20
_MIN_QUEUED_S = 3
_PATTERNS_HINT = "A [[pattern]] in config.toml teaches accelmon this program's output."


def _start(run: Run) -> str:
    queued_s = (run.launch_time or 0) - run.start_time
    if queued_s < _MIN_QUEUED_S:
        return units.date_and_clock(run.start_time)
    return (
        f"{units.date_and_clock(run.launch_time)}, after {units.duration(round(queued_s))} queued"
    )


def of_run(run: Run) -> Facts:
    named = f" ({run.device_name})" if run.device_name else ""
    used = run.device or run.execution_devices
    attempt = units.joined(summaries.attempt(run), summaries.restarts(run), gap="; ")
    # Without their build numbers, which the JSON has.
    versions = (f"{name} {version.partition('-')[0]}" for name, version in run.versions.items())
    facts = [
        *optional("Name", run.job.name),
        ("State", summaries.run_state(run)),
        *optional("Restarts", attempt if run.max_attempts > 1 else None),
        *listed("Progress", _progress(run)),
        ("Command", shlex.join(run.command_line)),
        *optional("Attached", f"to process {run.pid}" if run.attached else None),
        *listed("Reads", run.output_files or ()),
        *optional("Device", summaries.run_device(run) + named if used else None),
        *_set_up(run),
        ("Queued" if run.state == "queued" else "Started", _start(run)),
        *optional("Ended", units.date_and_clock(run.end_time) if run.end_time else None),
        *optional("Phases", _phases(run)),
        *optional("Versions", ", ".join(versions)),
    ]
    if run.readings and not (run.device_use and run.state == "finished"):
        facts += listed("Readings", _readings(run.readings))
    stalls = [
        f"{units.clock(stall.start_time)} in {stall.phase}: {summaries.stall(stall)}"
        + ("; resumed" if stall.resumed else "")
        for stall in run.stalls
    ]
    if result := _result(run) + listed("Stalls", stalls):
        facts += [GAP, *result]
    facts += [GAP, *listed("Fatal", run.fatal_line.in_a_run)] if run.fatal_line else []
    # Beside a fatal line and its cause, the exit code would only repeat the state and the output.
    is_explained = run.fatal_line and summaries.known_cause(run)
    facts += of_findings(f for f in run.findings if not (is_explained and f.id == "run-failed"))
    if run.stalls and run.stalls[-1].processes:
        facts += [GAP, *of_last_stall(run)]
    return facts


def _progress(run: Run) -> list[str]:
    if summaries.lacks_progress(run):
        return [summaries.NO_PROGRESS, _PATTERNS_HINT]
    source = run.progress_source and f"read from: {run.progress_source}"
    has_percent = run.progress_source and run.progress_percent is not None
    place = summaries.step(run) or (units.whole(run.progress_percent, "%") if has_percent else "")
    known = units.joined(place, summaries.time_left(run))
    return [line] if (line := units.joined(known, source, gap="; ")) else []


def of_why(why: Why) -> Facts:
    notes = [GAP, *listed("Notes", why.notes)] if why.notes else []
    return [
        *optional("Run", why.run_id),
        ("Verdict", Heading(why.verdict)),
        ("Reason", why.reason),
        *_of_processes(why.processes),
        *notes,
    ]


def of_last_stall(run: Run) -> Facts:
    """The evidence that was kept when it began."""
    stall = run.stalls[-1]
    heading = f"{units.date_and_clock(stall.start_time)}, for {summaries.stall(stall)}"
    kept = _of_processes(stall.processes) or listed("Evidence", stall.evidence)
    return [("Last stall", heading), *kept]


def _of_processes(processes: Sequence[ProcessReport]) -> Facts:
    facts: Facts = []
    groups = stacks.alike(processes)
    for group in groups[:_MAX_PROCESS_GROUPS]:
        first = group[0]
        facts += [
            GAP,
            *listed("Process" if len(group) == 1 else "Processes", stacks.heading(group)),
            *listed("Native", stacks.compact(first.native_stack, None)),
            *listed("Stack", stacks.compact(first.stack, first.own_frame)),
            *listed("Threads", stacks.threads(first.other_threads)),
            *optional("Not read" if first.stack else "No stack", first.stack_error),
        ]
    if left_out := sum(map(len, groups[_MAX_PROCESS_GROUPS:])):
        facts += [GAP, ("Processes", f"and {left_out} more, which --json lists")]
    return facts


def _set_up(run: Run) -> Facts:
    if not (benchmark := run.job.benchmark):
        return [("In folder", units.text(run.job.program and run.job.program.cwd))]
    if engines.of(run.job).uses_server:
        return [
            ("Model", units.text(run.served_model or benchmark.model)),
            ("Concurrency", units.text(benchmark.requests)),
        ]
    if not benchmark.model and "model" not in engines.of(run.job).options:
        return []
    return [
        ("Precision", units.text(run.precision)),
        ("Model", benchmark.model or "SqueezeNet 1.1 with synthetic weights (built in)"),
        *listed("Inputs", run.inputs),
        ("Hint", summaries.run_parallelism(run, benchmark.hint)),
    ]


def _result(run: Run) -> Facts:
    """Scripts look for Count, Duration, Latency, Median and Throughput, as in benchmark_app."""
    latency, unit, benchmark = run.latency_ms, run.throughput_unit, run.job.benchmark
    rank = benchmark.latency_percentile if benchmark else None
    is_median = rank in (None, 50)
    middle = {"Median": latency.p50} if is_median else {f"{rank} percentile": latency.chosen}
    named = middle | {"Average": latency.mean, "Min": latency.min, "Max": latency.max}
    in_ms = [
        f"{name}: {ms:.{2 if ms >= 1 else 4}f} ms" for name, ms in named.items() if ms and benchmark
    ]
    counted = {"FPS": "inferences", "tok/s": "tokens"}.get(unit)
    counted = counted or (unit.removesuffix("/s") if unit.endswith("/s") else f"{unit}·s")
    per_joule = f"{units.number(run.inferences_per_joule)} {counted} per joule"
    duration = f"{run.measured_s * 1000:.2f} ms" if run.measured_s and benchmark else None
    return [
        *listed("Load", map(_device_use, run.device_use)),
        *optional("Energy", per_joule if run.inferences_per_joule else None),
        *optional("Count", _count(run)),
        *listed("Tokens", _tokens(run.tokens) if run.tokens and run.inferences else []),
        *optional("Duration", duration),
        *listed("Latency", [spread, *in_ms] if (spread := _spread(latency)) else []),
        *listed("By shape", [f"{s}: {_spread(ms)}" for s, ms in run.latency_by_shapes_ms.items()]),
        *optional("First token", _spread(run.ttft_ms)),
        *optional("Per token", _spread(run.itl_ms)),
        *listed("Results", [f"{name}: {rate:.2f} {unit}" for name, rate in run.results.items()]),
        *listed("Results", [f"{f.name}: {units.rate(f.value, f.unit)}" for f in run.figures]),
        *optional("Throughput", f"{run.throughput_fps:.2f} {unit}" if run.throughput_fps else None),
    ]


def _spread(latency: Latency) -> str:
    spread = {"p50": latency.p50, "p90": latency.p90, "p99": latency.p99, "max": latency.max}
    return ", ".join(f"{n} {units.milliseconds(ms)}" for n, ms in spread.items() if ms is not None)


def _count(run: Run) -> str | None:
    if run.failed_requests is not None:
        return f"{units.count(run.inferences or 0, 'request')}, and {run.failed_requests} failed"
    return f"{run.inferences} iterations" if run.inferences else None


def _tokens(tokens: TokenCounts) -> list[str]:
    cached = f" ({tokens.mean_cached:.0f} cached)" if tokens.mean_cached else ""
    prompt = f"{units.whole(tokens.mean_prompt)} in{cached}"
    return [
        f"{tokens.output} generated{', by estimate' if tokens.estimated else ''}",
        f"{prompt} and {units.whole(tokens.mean_output)} out for each request",
    ]


def _device_use(use: DeviceUse) -> str:
    parts = [f"{use.device_id} {units.whole(use.mean_util_percent, '%')}"]
    if use.max_temperature_c is not None:
        parts.append(f"at most {use.max_temperature_c:.0f}°C")
    if use.mean_power_w is not None:
        parts.append(f"{units.number(use.mean_power_w)} W")
    if use.throttled_percent:
        reasons = ", ".join(use.throttle_reasons)
        parts.append(f"throttled {use.throttled_percent:.0f}% of the time ({reasons})")
    elif use.throttled_percent is not None:
        parts.append("not throttled")
    return ", ".join(parts)


def _readings(readings: Readings) -> list[str]:
    host = units.whole(readings.host_cpu_percent, "%")
    worker = units.whole(readings.worker_cpu_percent, "%")
    devices = map(summaries.device_reading, readings.devices)
    return [f"host CPU {host}, worker {worker} of a core", *devices]


def of_listed(snapshot: Snapshot, device_id: str, describe: Callable[[Device], Facts]) -> Facts:
    if (device := snapshot.device(device_id)) is None:
        return [("State", "no longer listed")]
    return describe(device) + of_findings(snapshot.findings_about(device_id))


def of_stick(stick: Device) -> Facts:
    facts = [("Port", stick.id), ("State", summaries.device_state(stick))]
    if link := stick.usb:
        facts += [
            ("USB id", f"03e7:{link.product_id}"),
            ("Link", units.link_speed(link.speed_mbps)),
            ("Bus path", link.path),
            ("Node", units.text(link.node)),
            ("Holder", summaries.holder(stick) or "none"),
        ]
    changes = reversed(stick.story.changes) if stick.story else ()
    return facts + listed("Changes", map(summaries.state_change, changes))


def of_platform(platform: OpenClPlatform) -> Facts:
    facts = [
        ("Version", units.text(platform.version)),
        ("Vendor", units.text(platform.vendor)),
        ("ICD", units.text(platform.icd)),
    ]
    for device in platform.devices:
        facts += [
            GAP,
            ("Device", units.text(device.name)),
            ("Type", units.text(device.type)),
            ("Vendor", units.text(device.vendor)),
            ("Version", units.text(device.version)),
            ("Driver", units.text(device.driver_version)),
            ("Compute units", units.whole(device.compute_units)),
            ("Clock", units.whole(device.clock_mhz, " MHz")),
            ("Memory", units.size(device.memory_total_bytes)),
            *optional("Hardware", device.device_id or device.pci_address),
        ]
    return facts


def of_icd(icd: Icd) -> Facts:
    return [
        ("ICD", icd.source),
        ("Library", units.text(icd.library)),
        ("State", summaries.icd(icd)),
    ]


def of_steps(steps: Iterable[RecoveryStep]) -> Facts:
    facts: Facts = []
    for step in steps:
        facts += [GAP, (f"Step {step.number}", step.title)]
        if step.command or not step.obstacle:
            facts.append(("", f"This step disconnects {step.disconnects}."))
        facts += optional("", step.obstacle and f"accelmon can't do this: {step.obstacle}.")
        facts += optional("", step.command and f"By hand: {step.command}")
    return facts


def of_fatal_line(line: FatalLine | None) -> Facts:
    return [("Fatal", f"line {line.number}: {line.text}")] if line else []


def of_findings(findings: Iterable[Finding]) -> Facts:
    facts: Facts = []
    fix_above = None
    for finding in without_aliases(findings):
        guess = " (a guess)" if finding.confidence == "low" else ""
        facts += [
            GAP,
            (finding.severity.capitalize(), f"{finding.title}{guess} [{finding.id}]"),
            *listed("Evidence", finding.evidence),
            *optional("Fix", None if finding.fix == fix_above else finding.fix),
        ]
        fix_above = finding.fix
    return facts


def listed(label: str, values: Iterable[str]) -> Facts:
    return [(label if index == 0 else "", value) for index, value in enumerate(values)]


def _phases(run: Run) -> str:
    """By the worker's own clock where it has one, which leaves out its start and its imports."""
    times_ms = {phase: seconds * 1000 for phase, seconds in run.phase_durations_s.items()}
    times_ms |= {step.replace("_", "-"): ms for step, ms in run.timings_ms.items()}
    shown = ("load", "boot", "compile", "first-inference")
    return ", ".join(f"{p} {units.milliseconds(times_ms[p])}" for p in shown if p in times_ms)


def optional(label: str, value: str | None) -> Facts:
    return [(label, value)] if value else []
