"""Findings about a machine's devices and drivers."""

from collections.abc import Iterator
from functools import partial

from accelmon.diagnose.live import xid
from accelmon.model.device import Device, Icd, StickStory
from accelmon.model.finding import Finding
from accelmon.model.snapshot import PYNVML_UNUSABLE, STATE_UNREADABLE, Probe, Snapshot
from accelmon.settings import config, places
from accelmon.text import summaries, units

_CHECK_SHARE = "If that folder is on a network share, check the share's server."
_STATE_FOLDER_FIX = f"{_CHECK_SHARE} Or set XDG_STATE_HOME to a folder that this user can write."


def diagnose(snapshot: Snapshot) -> Iterator[Finding]:
    # One cause gets one finding. A crashed NVML says nothing of its GPUs, and an OpenCL driver
    # that crashes or hangs takes OpenVINO's list of devices with it.
    probe_errors = {probe.error for probe in snapshot.probes if probe.state == "failed"}
    no_module = snapshot.probe("nvml").error_code == "NVML_ERROR_DRIVER_NOT_LOADED"
    for gpu in snapshot.gpus:
        if gpu.reason not in probe_errors and not (no_module and gpu.vendor == "NVIDIA"):
            yield from _about_gpu(gpu)
    for stick in snapshot.sticks:
        yield from _about_stick(stick)
    yield from (broken_icd(icd) for icd in snapshot.icds if icd.broken)
    bad_icd = any(icd.state in ("crashed", "hung") for icd in snapshot.icds)
    for probe in snapshot.probes:
        usual = probe.name == "kernel" and probe.state != "failed"  # most users may not read it
        if not usual and not (probe.name == "openvino" and bad_icd):
            yield from _about_probe(probe)


def _about_gpu(device: Device) -> Iterator[Finding]:
    label = summaries.device_label(device)
    finding = partial(Finding, subject=device.id, evidence=(f"{device.id}: {device.reason}",))
    match device.state:
        case "lost":
            yield finding(
                id="gpu-lost",
                severity="error",
                title=f"{label} is lost",
                fix="Look for Xid lines in `sudo dmesg`, then reboot. "
                "If it happens again, check the card's power cables, seating and cooling.",
            )
        case "unresponsive":
            yield finding(
                id="gpu-hang",
                severity="error",
                title=f"{label} is unresponsive",
                fix="Look for Xid lines in `sudo dmesg`. End the GPU's programs, then try "
                "`sudo nvidia-smi --gpu-reset`; if that hangs too, reboot."
                if device.vendor == "NVIDIA"
                else "Look for driver errors in `sudo dmesg`. End the programs that use the GPU; "
                "if it does not come back, reboot.",
            )
        case "no-driver":
            yield finding(
                id="nvidia-driver-not-loaded"
                if device.vendor == "NVIDIA"
                else "kernel-driver-missing",
                severity="warning",
                title=f"{label} has no kernel driver",
                fix="Install or load the driver. `sudo dmesg` says if one tried and failed.",
            )
        case "ok" if device.ecc and device.ecc.uncorrected_errors:
            yield finding(
                id="gpu-ecc-error",
                severity="error",
                title=f"{label} has uncorrectable ECC errors",
                evidence=(f"{device.ecc.uncorrected_errors} since the driver was loaded.",),
                fix=xid.describe(48)[1].fix,
            )
        case "denied":
            yield finding(
                id="device-permission",
                severity="warning",
                title=f"{label} may not be read by this user",
                fix="Check `ls -l /dev/nvidia*`, and which devices your container or job is given.",
            )


def _about_stick(stick: Device) -> Iterator[Finding]:
    label = summaries.device_label(stick)
    finding = partial(Finding, subject=stick.id)
    history = stick.story or StickStory()
    recover = f"`accelmon recover {stick.id}` goes through the recovery steps."
    if stick.state == "missing":
        yield finding(
            id="myriad-missing",
            severity="info" if history.may_return else "warning",
            title=f"{label} has disconnected from USB",
            evidence=(f"{stick.id}: missing {stick.reason}",),
            fix=f"{recover} If you unplugged it, add --forget.",
        )
    if stick.state == "wedged":
        yield finding(
            id="myriad-wedged",
            severity="error",
            title=f"{label} seems wedged",
            evidence=(f"{stick.id}: {stick.reason}",),
            fix=recover,
        )
    if history.flapping:
        yield finding(
            id="myriad-flapping",
            severity="warning",
            title=f"{label} keeps disconnecting from USB",
            evidence=(
                ", ".join(summaries.state_change(change) for change in history.changes[-7:]),
            ),
            fix="Check the stick's power and cable: try a powered hub, and no extension cable.",
        )
    if stick.state == "booted" and stick.usb and (stick.usb.speed_mbps or 5000) < 5000:
        yield finding(
            id="myriad-slow-link",
            severity="warning",
            title=f"{label} runs on a USB 2 link",
            evidence=(f"{stick.id}: {units.link_speed(stick.usb.speed_mbps)} after boot",),
            fix="Use a USB 3 port, hub and cable. 480 Mb/s is normal only before the stick boots.",
        )


def broken_icd(icd: Icd) -> Finding:
    name = summaries.icd_name(icd)
    if icd.library and icd.library != icd.library.strip().lstrip("\ufeff"):
        fix = (
            f"{icd.source} reads {icd.library!r}, and the loader takes that literally. "
            "Save it with Unix line endings, no byte-order mark and no stray spaces."
        )
    elif icd.source.endswith(".icd"):
        fix = f"Reinstall that driver, or rename {icd.source} so that it does not end in .icd."
    else:
        fix = "Reinstall that driver, or take it out of OCL_ICD_FILENAMES and OCL_ICD_VENDORS."
    if icd.state in ("crashed", "hung"):
        fix += " Until then the driver can crash or hang any program that lists OpenCL platforms."
    return Finding(
        id="opencl-icd-broken",
        severity="error" if icd.state in ("crashed", "hung") else "warning",
        title=f"OpenCL driver {name} {summaries.icd(icd)}",
        evidence=(f"{icd.source}: {icd.error}", *icd.output),
        fix=fix,
        subject=icd.source,
    )


def _about_probe(probe: Probe) -> Iterator[Finding]:
    finding = partial(Finding, subject=probe.name, evidence=(probe.error or probe.state,))
    if probe.error_code == "NVML_ERROR_LIB_RM_VERSION_MISMATCH":
        yield finding(
            id="nvidia-driver-mismatch",
            severity="error",
            title="NVIDIA's library and kernel module differ in version",
            fix="Reboot: the driver was most likely upgraded while its old module was loaded.",
        )
    elif probe.error_code == "NVML_ERROR_DRIVER_NOT_LOADED":
        yield finding(
            id="nvidia-driver-not-loaded",
            severity="warning",
            title="NVIDIA's library is installed, but its kernel module is not loaded",
            fix="If this machine has an NVIDIA GPU, run `sudo modprobe nvidia` and read its error.",
        )
    elif probe.error_code == PYNVML_UNUSABLE:
        yield finding(
            id="pynvml-outdated",
            severity="warning",
            title="An old pynvml is in use, so some NVIDIA readings may be missing"
            if probe.state == "ok"
            else "pynvml can't be imported, so NVIDIA GPUs are not read",
            fix="Take the old one off PYTHONPATH. If it is in accelmon's own environment, run `pip "
            "uninstall pynvml nvidia-ml-py3` and `pip install -U --force-reinstall nvidia-ml-py`.",
        )
    elif probe.name == "config" and probe.state in ("denied", "stale"):
        yield finding(
            id="config-unreadable",
            severity="warning",
            title="config.toml can't be read, so the default settings apply",
            fix=config.UNREADABLE_FIX,
        )
    elif probe.state == "denied":
        yield finding(
            id="device-permission",
            severity="warning",
            title=f"The {probe.name} probe was refused access",
            fix="Check the device nodes' permissions, and which devices your container is given.",
        )
    elif probe.state in ("failed", "stale"):
        yield finding(
            id="probe-failed",
            severity="warning",
            title=f"The {probe.name} probe {'failed' if probe.state == 'failed' else 'is stuck'}",
            fix=_STATE_FOLDER_FIX if probe.error_code == STATE_UNREADABLE else None,
        )


def internal_error(step: str, log_line: str) -> Finding:
    return Finding(
        id="internal-error",
        severity="warning",
        title=f"accelmon failed while {step}",
        evidence=(log_line,),
        fix="This is a bug in accelmon. Report it with `accelmon doctor --bundle FILE`.",
        subject=step,
    )


def no_home(state_folder: str) -> Finding:
    return Finding(
        id="home-missing",
        severity="info",
        title="There is no home folder, so runs are kept in a temporary one",
        evidence=(f"HOME is not set and this user has no passwd entry. Using {state_folder}.",),
        fix=places.NO_HOME_FIX,
    )


def home_stuck(home: str, reason: str) -> Finding:
    return Finding(
        id="home-not-responding",
        severity="warning",
        title="The home folder does not respond, so software in it was not checked",
        evidence=(f"{home}: {reason}",),
        fix=_CHECK_SHARE,
    )


def ignored_setting(warning: str) -> Finding:
    return Finding(
        id="config-entry-ignored",
        severity="warning",
        title=f"config.toml: {warning}",
        fix="Correct that entry, then press F5. The other settings apply.",
        subject=warning,
    )
