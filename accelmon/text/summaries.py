"""Short phrases that the screen and the commands must word alike."""

import os

from accelmon.model.device import Device, Icd, OpenClPlatform
from accelmon.model.run import Run
from accelmon.model.snapshot import Probe
from accelmon.text import units

_WHEN_NOTHING_FOUND = {
    "nvml": ("Asking the NVIDIA driver…", "The NVIDIA driver reports no GPU."),
    "opencl": ("Loading OpenCL drivers…", "No OpenCL driver offers a platform."),
    "myriad": ("Looking at the USB bus…", "No stick is plugged in."),
    "openvino": ("Asking OpenVINO…", "OpenVINO offers no device."),
}


def why_empty(probe: Probe) -> str:
    starting, found_none = _WHEN_NOTHING_FOUND[probe.name]
    return probe.error or (starting if probe.state == "starting" else found_none)


def device_name(device: Device) -> str:
    return device.name or "name unknown"


def device_label(device: Device) -> str:
    if device.kind == "myriad":
        return f"{device.name} {device.id}"
    return f"GPU {device.id if device.index is None else device.index}"


def device_state(device: Device) -> str:
    return f"{device.state}: {device.reason}" if device.reason else device.state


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


def run_state(run: Run) -> str:
    if run.active:
        return f"{run.state} ({run.phase})"
    return f"{run.state} ({run.signal})" if run.signal and run.state == "failed" else run.state


def run_device(run: Run) -> str:
    """The device that was asked for and, where it differs, the one that does the work."""
    used = "+".join(run.execution_devices or ())
    return f"{run.device}→{used}" if used and used != run.device else run.device


def run_parallelism(run: Run) -> str:
    counts = ((run.streams, "stream"), (run.requests, "request"))
    parts = [units.count(how_many, noun) for how_many, noun in counts if how_many]
    return ", ".join([run.job.hint, *parts, *([f"batch {run.batch}"] if run.batch else [])])


def run_progress(run: Run) -> str:
    total = units.duration(run.job.duration_s)
    scale_s = {"s": 1, "min": 60, "h": 3600}[total.split()[1]]
    done_s = min(run.measured_s or 0, run.job.duration_s)
    if run.fraction_done >= 1 or run.state == "finished":
        return f"{total.split()[0]}/{total}"
    return f"{int(done_s / scale_s)}/{total}"


def run_outcome(run: Run) -> str:
    """What came of a run, after "run 7"."""
    if run.state in ("failed", "killed", "lost") and run.findings:
        return f"{run.state}: {run.findings[0].title}"
    if run.throughput_fps is None:
        return f"{run.state} before any result"
    return f"{run.state}: {units.fps(run.throughput_fps)}"
