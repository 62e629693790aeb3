"""Everything known about one thing, as labelled lines for `show` and the detail views."""

from collections.abc import Iterable

from accelmon.model.device import Device, Icd, OpenClPlatform
from accelmon.model.finding import Finding
from accelmon.model.run import Run
from accelmon.text import summaries, units

# An empty label continues the line above; an empty pair is a blank line.
Facts = list[tuple[str, str]]
GAP = ("", "")


def of_run(run: Run) -> Facts:
    job, latency = run.job, run.latency_ms
    facts = [
        ("State", summaries.run_state(run)),
        ("Model", job.model or "SqueezeNet 1.1 with synthetic weights (built in)"),
        *listed("Inputs", run.inputs),
        (
            "Device",
            summaries.run_device(run) + (f" ({run.device_name})" if run.device_name else ""),
        ),
        ("Precision", units.text(run.precision)),
        ("Hint", summaries.run_parallelism(run)),
        ("Started", units.date_and_clock(run.start_time)),
        *listed("Phases", [_phases(run)] if run.phase_durations_s else []),
        *listed("Versions", [f"{name} {version}" for name, version in run.versions.items()]),
    ]
    if run.throughput_fps is not None:
        percentiles = (("p50", latency.p50), ("p90", latency.p90), ("p99", latency.p99))
        spread = [f"{name} {units.milliseconds(ms)}" for name, ms in percentiles]
        facts += [
            GAP,
            ("Count", f"{run.inferences} iterations"),
            ("Duration", f"{(run.measured_s or 0) * 1000:.2f} ms"),
            ("Latency", ", ".join([*spread, f"max {units.milliseconds(latency.max)}"])),
            ("Throughput", f"{run.throughput_fps:.2f} FPS"),
        ]
    return facts + of_findings(run.findings)


def of_gpu(gpu: Device) -> Facts:
    processes = [
        f"PID {process.pid}, {units.size(process.memory_bytes)}" for process in gpu.processes or ()
    ]
    return [
        ("Id", gpu.id),
        ("State", summaries.device_state(gpu)),
        ("Driver", units.text(gpu.driver_version)),
        ("Load", units.whole(gpu.util_percent, "%")),
        ("Memory", units.memory(gpu.memory_used_bytes, gpu.memory_total_bytes)),
        ("Temperature", units.whole(gpu.temperature_c, "°C")),
        ("Power", units.power(gpu.power_w, gpu.power_limit_w)),
        *listed("Processes", processes or [units.UNKNOWN if gpu.processes is None else "none"]),
    ]


def of_stick(stick: Device) -> Facts:
    facts = [("Port", stick.id), ("State", summaries.device_state(stick))]
    if link := stick.usb:
        facts += [
            ("USB id", f"03e7:{link.product_id}"),
            ("Link", units.link_speed(link.speed_mbps)),
            ("Bus path", link.path),
            ("Node", units.text(link.node)),
        ]
    return facts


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
        ]
    return facts


def of_icd(icd: Icd) -> Facts:
    return [
        ("ICD", icd.source),
        ("Library", units.text(icd.library)),
        ("State", summaries.icd(icd)),
    ]


def of_findings(findings: Iterable[Finding]) -> Facts:
    facts: Facts = []
    for finding in findings:
        facts += [
            GAP,
            (finding.severity.capitalize(), f"{finding.title} [{finding.id}]"),
            *listed("Evidence", finding.evidence),
            *listed("Fix", [finding.fix] if finding.fix else []),
        ]
    return facts


def listed(label: str, values: Iterable[str]) -> Facts:
    return [(label if index == 0 else "", value) for index, value in enumerate(values)]


def _phases(run: Run) -> str:
    return ", ".join(
        f"{phase} {units.milliseconds(seconds * 1000)}"
        for phase, seconds in run.phase_durations_s.items()
        if phase in ("load", "boot", "compile", "first-inference")
    )
