"""The machine's OpenCL devices, and the one that -d names."""

from __future__ import annotations

import contextlib
import ctypes
import re
import sys
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from worker_channel import JobError

_KIND_BY_BIT = {4: "GPU", 2: "CPU", 8: "ACCELERATOR"}
_PCI_ADDRESS = re.compile(r"(?:([\dA-F]+):)?([\dA-F]+):([\dA-F]+)\.([0-7])")
_PCI_FORM = "{:04x}:{:02x}:{:02x}.{:x}"
_CL_DEVICE_PCI_BUS_INFO_KHR = 0x410F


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
        f"no OpenCL device matches {asked_for}. There are: {'; '.join(map(str, devices))}",
        "Give -d a name in brackets, or a word of a device's name. "
        "`accelmon doctor` says why a device is missing.",
    )


def _matching(wanted: str, devices: list[ClDevice]) -> list[ClDevice]:
    if address := _PCI_ADDRESS.fullmatch(wanted):
        in_full = _PCI_FORM.format(*(int(part or "0", 16) for part in address.groups()))
        return [each for each in devices if each.pci_address == in_full]
    if re.fullmatch(r"(GPU|CPU|ACCELERATOR)(\.\d+)?|\d+:\d+", wanted):
        return [d for d in devices if wanted in (d.kind, f"{d.kind}.{d.number}", d.place)]
    word = re.compile(rf"(?<![A-Z\d]){re.escape(wanted)}(?![A-Z\d])")
    return [each for each in devices if word.search(each.name.upper())]


def _all_devices() -> list[ClDevice]:
    devices: list[ClDevice] = []
    for platform_number, platform in enumerate(_listed(cl.get_platforms)):
        for position, handle in enumerate(_listed(platform.get_devices)):
            kind = next((k for bit, k in _KIND_BY_BIT.items() if handle.type & bit), "CUSTOM")
            number = sum(each.kind == kind for each in devices)
            place = f"{platform_number}:{position}"
            devices.append(
                ClDevice(handle, handle.name.strip(), kind, number, place, _pci_address(handle))
            )
    return devices


def _listed(query: Any) -> list[Any]:
    """OpenCL answers "none" with an error, and one driver's must not hide the others."""
    try:
        return list(query())
    except cl.Error as error:
        print(error, file=sys.stderr)
        return []


def _pci_address(handle: Any) -> str | None:
    with contextlib.suppress(cl.Error, AttributeError):
        if "cl_khr_pci_bus_info" in handle.extensions:  # pyopencl has no name for this query
            loader = ctypes.CDLL(sys.modules["pyopencl._cl"].__file__)
            parts = (ctypes.c_uint32 * 4)()
            device, size = ctypes.c_void_p(handle.int_ptr), ctypes.c_size_t(ctypes.sizeof(parts))
            if not loader.clGetDeviceInfo(device, _CL_DEVICE_PCI_BUS_INFO_KHR, size, parts, None):
                return _PCI_FORM.format(*parts)
        if "cl_nv_device_attribute_query" in handle.extensions:
            slot, function = divmod(handle.pci_slot_id_nv, 8)
            return _PCI_FORM.format(handle.pci_domain_id_nv, handle.pci_bus_id_nv, slot, function)
        if "cl_amd_device_attribute_query" in handle.extensions:
            at = handle.topology_amd
            return _PCI_FORM.format(0, at.bus & 0xFF, at.device, at.function)
    return None
