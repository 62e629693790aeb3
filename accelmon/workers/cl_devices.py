"""The machine's OpenCL devices, and the one that -d names."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from cl_queries import PCI_FORMAT, device_type, pci_address
from worker_channel import JobError

_PCI_ADDRESS = re.compile(r"(?:([\dA-F]+):)?([\dA-F]+):([\dA-F]+)\.([0-7])")


@dataclass
class ClDevice:
    handle: Any
    name: str
    kind: str
    number: int  # among those of its kind
    place: str  # PLATFORM:DEVICE, as `clinfo -l` counts them
    pci_address: str | None

    def __str__(self) -> str:
        names = filter(None, (f"{self.kind}.{self.number}", self.place, self.pci_address))
        return f"{self.name} ({', '.join(names)})"


def choose(asked_for: str | None) -> ClDevice:
    devices = _all_devices()
    if not devices:
        raise JobError("device-not-available", "no OpenCL driver offers a device")
    if asked_for is None:
        return next((each for each in devices if each.kind == "GPU"), devices[0])
    if matches := _matching(asked_for.upper(), devices):
        return matches[0]
    raise JobError(
        "device-not-available",
        f"no OpenCL device matches {asked_for}. Available: {'; '.join(map(str, devices))}",
        "Give -d a name in brackets, or a word of a device's name. "
        "`accelmon doctor` says why a device is missing.",
    )


def _matching(wanted: str, devices: list[ClDevice]) -> list[ClDevice]:
    if address := _PCI_ADDRESS.fullmatch(wanted):
        in_full = PCI_FORMAT.format(*(int(part or "0", 16) for part in address.groups()))
        return [each for each in devices if each.pci_address == in_full]
    if re.fullmatch(r"(GPU|CPU|ACCELERATOR)(\.\d+)?|\d+:\d+", wanted):
        return [d for d in devices if wanted in (d.kind, f"{d.kind}.{d.number}", d.place)]
    word = re.compile(rf"(?<![A-Z\d]){re.escape(wanted)}(?![A-Z\d])")
    return [each for each in devices if word.search(each.name.upper())]


def _all_devices() -> list[ClDevice]:
    devices: list[ClDevice] = []
    for platform_number, platform in enumerate(_listed(cl.get_platforms)):
        for position, handle in enumerate(_listed(platform.get_devices)):
            name, kind = handle.name.strip(), device_type(handle) or "CUSTOM"
            number = sum(each.kind == kind for each in devices)
            place = f"{platform_number}:{position}"
            devices.append(ClDevice(handle, name, kind, number, place, pci_address(handle)))
    return devices


def _listed(query: Any) -> list[Any]:
    """OpenCL reports an empty list as an error, which must not hide other drivers."""
    try:
        return list(query())
    except cl.Error as error:
        print(error, file=sys.stderr)
        return []
