"""Print one reading of everything."""

from argparse import ArgumentParser, Namespace

from accelmon.cli import exit_codes, output
from accelmon.model.device import Device
from accelmon.model.snapshot import Snapshot
from accelmon.text import facts, summaries, units

_INDENT = "  "
_RUNS_IN_TABLE = 5

Rows = list[tuple[str, ...]]


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json"), default="table")


def execute(arguments: Namespace) -> int:
    if arguments.json or arguments.format == "json":
        output.print_json(take())
    else:
        print_table(take())
    return exit_codes.DONE


def take() -> Snapshot:
    import asyncio

    from accelmon.sources.local import LocalSource

    return asyncio.run(LocalSource().settled_snapshot())


def print_table(snapshot: Snapshot) -> None:
    system = snapshot.system
    output.print_line(
        f"{snapshot.host}  {units.date_and_clock(snapshot.time)}"
        f"  CPU {units.whole(system.cpu_percent, '%')}"
        f"  RAM {units.memory(system.memory_used_bytes, system.memory_total_bytes)}"
    )
    offered: Rows = [(d.name, units.text(d.full_name)) for d in snapshot.openvino_devices]
    for title, probe, rows in (
        ("GPUs", "nvml", [_gpu_row(gpu) for gpu in snapshot.gpus]),
        ("OpenCL", "opencl", _opencl_rows(snapshot)),
        ("Myriad USB", "myriad", [_stick_row(stick) for stick in snapshot.sticks]),
        ("OpenVINO devices", "openvino", offered),
    ):
        print(f"\n{title}")
        output.print_table(rows or [(summaries.why_empty(snapshot.probe(probe)),)], _INDENT)
    if runs := [r for at, r in enumerate(snapshot.runs) if at < _RUNS_IN_TABLE or r.active]:
        print("\nRuns")
        output.print_runs(runs, _INDENT)
    if snapshot.findings:
        print("\nFindings")
        output.print_facts(facts.of_findings(snapshot.findings)[1:], _INDENT)


def _gpu_row(gpu: Device) -> tuple[str, ...]:
    identity = (units.text(gpu.index), gpu.id, summaries.device_name(gpu))
    if gpu.state != "ok":
        return (*identity, summaries.device_state(gpu))
    return (
        *identity,
        units.whole(gpu.util_percent, "%"),
        units.memory(gpu.memory_used_bytes, gpu.memory_total_bytes),
        units.whole(gpu.temperature_c, "°C"),
        units.power(gpu.power_w, gpu.power_limit_w),
    )


def _stick_row(stick: Device) -> tuple[str, ...]:
    speed = units.link_speed(stick.usb.speed_mbps if stick.usb else None)
    return (
        stick.id,
        summaries.device_name(stick),
        speed,
        summaries.device_state(stick),
        summaries.holder(stick),
    )


def _opencl_rows(snapshot: Snapshot) -> Rows:
    rows: Rows = []
    for platform in snapshot.opencl:
        rows.append((f"{units.text(platform.name)} ({summaries.platform_version(platform)})",))
        rows += [
            (
                _INDENT + units.text(device.name),
                units.text(device.type),
                units.whole(device.compute_units, " CU"),
                units.size(device.memory_total_bytes),
            )
            for device in platform.devices
        ] or [(_INDENT + "no device",)]
    faulty = (icd for icd in snapshot.icds if icd.state != "ok")
    return rows + [(f"{summaries.icd_name(icd)} {summaries.icd(icd)}",) for icd in faulty]
