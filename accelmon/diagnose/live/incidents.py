"""Findings from what the kernel and NVIDIA's driver have reported lately."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from accelmon.diagnose.live import xid
from accelmon.model.device import Device
from accelmon.model.finding import Finding, Severity
from accelmon.model.finding_ids import Trait, has_trait
from accelmon.model.snapshot import KernelLine, Snapshot
from accelmon.text import summaries, units

_MAX_AGE_S = 3600

_ADDRESS = re.compile(
    r"\b[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]\b|\b[0-9a-f]+\.[a-z]\w+(?=:)"
)
_GPU_DRIVER = re.compile(
    r"\[drm|\b(?:i915|xe|amdgpu|intel_vpu|amdxdna|kgsl|nvgpu|msm\w*|pan(?:frost|thor)|v3d)\b"
)
_RESET = re.compile(
    r"GPU HANG|Resetting \w+ (?:for|after)|Engine reset|GPU reset begin|ring \S+ timeout"
    r"|Timedout job|(?:sched|job|progress) timeout|hangcheck detected|gpu (?:fault|timeout)"
    r"|device wedged|Recovering the [NV]PU|TDR detected",
    re.IGNORECASE,
)
_USB_PLACE = re.compile(r"\b(?:usb|hub) (?:usb)?(\d+(?:-[\d.]+)?)(?:-port(\d+))?\b")
_USB_ERROR = re.compile(
    r"error -\d+|not accepting address|unable to enumerate|Cannot enable|disabled by hub"
)


class _Incident(NamedTuple):
    place: str  # a device's id, or the start of one
    finding_id: str
    severity: Severity
    what: str
    fix: str


def diagnose(snapshot: Snapshot, kernel_lines: Iterable[KernelLine]) -> Iterator[Finding]:
    """One finding for each kind of error in each place, worded by its first report."""
    groups: dict[tuple[str, str], tuple[_Incident, list[KernelLine]]] = {}
    reports = [(incident, line) for line in kernel_lines if (incident := _classify(line.text))]
    logged = {incident for incident, _ in reports}
    for gpu in snapshot.gpus:
        for event in gpu.xids:
            incident = _xid_incident(gpu.id.removesuffix(".0"), event.code)
            if incident not in logged:
                line = KernelLine(time=event.time, text=f"NVML: Xid {event.code}")
                reports.append((incident, line))
    for incident, line in reports:
        if snapshot.time - line.time < _MAX_AGE_S:
            groups.setdefault((incident.place, incident.finding_id), (incident, []))[1].append(line)
    for incident, lines in groups.values():
        yield _finding(incident, lines, _device_at(snapshot, incident.place))


def _finding(incident: _Incident, lines: list[KernelLine], device: Device | None) -> Finding:
    on_usb = has_trait(incident.finding_id, Trait.USB)
    unlisted = f"USB port {incident.place}" if on_usb else f"GPU {incident.place}".strip()
    shown = lines if len(lines) <= 4 else lines[:2] + lines[-2:]
    evidence = [f"{units.clock(line.time)} {line.text}" for line in shown]
    if len(shown) < len(lines):
        evidence.append(f"{len(lines)} such lines in the last hour.")
    return Finding(
        id=incident.finding_id,
        severity=incident.severity,
        title=f"{summaries.device_label(device) if device else unlisted} {incident.what}",
        evidence=tuple(evidence),
        fix=incident.fix,
        subject=device.id if device else incident.place or None,
    )


def _device_at(snapshot: Snapshot, place: str) -> Device | None:
    if not place:  # older kernels don't say which
        return snapshot.gpus[0] if len(snapshot.gpus) == 1 else None
    at_place = (d for d in snapshot.sticks if d.usb and d.usb.path == place)
    return snapshot.device(place) or snapshot.device(f"{place}.0") or next(at_place, None)


@functools.lru_cache(maxsize=1024)
def _classify(text: str) -> _Incident | None:
    if found := xid.LINE.search(text):
        return _xid_incident(found["address"].lower().removesuffix(".0"), int(found["code"]))
    address = found[0] if (found := _ADDRESS.search(text)) else ""
    if text.startswith("NVRM") and "fallen off the bus" in text:
        return _xid_incident(address.removesuffix(".0"), 79)
    if _RESET.search(text) and _GPU_DRIVER.search(text):
        fix = "The work in progress is lost. If this happens again, update the kernel, the "
        fix += "firmware and the compute driver; on Intel, very long kernels can also cause it."
        return _Incident(address, "gpu-hang", "warning", "timed out or was reset", fix)
    if not (found := _USB_PLACE.search(text)):
        return None
    hub, port = found.groups()
    place = hub if port is None else f"{hub}{'.' if '-' in hub else '-'}{port}"
    if "over-current" in text:
        fix = "Put the device on a powered hub, or give the board a stronger supply."
        return _Incident(place, "usb-power", "warning", "drew too much current", fix)
    if _USB_ERROR.search(text):
        fix = "Try another port and cable, no extension cable, and a powered hub."
        return _Incident(place, "usb-errors", "warning", "has USB errors", fix)
    return None


def _xid_incident(place: str, code: int) -> _Incident:
    words, kind = xid.describe(code)
    return _Incident(place, kind.finding_id, kind.severity, f"reported {words}", kind.fix)
