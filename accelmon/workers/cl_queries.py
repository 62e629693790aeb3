"""Queries of an OpenCL device, for the worker and for the OpenCL probe."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

PCI_FORMAT = "{:04x}:{:02x}:{:02x}.{:x}"
# CL_DEVICE_TYPE bits. The bit for "default" says nothing about the hardware.
_DEVICE_TYPES = {4: "GPU", 2: "CPU", 8: "ACCELERATOR", 16: "CUSTOM"}
_CL_DEVICE_PCI_BUS_INFO_KHR = 0x410F


def query(owner: Any, attribute: str) -> Any:
    try:
        value = getattr(owner, attribute)
    except Exception:  # a query that this driver lacks or garbles costs only that field
        return None
    return value.strip() if isinstance(value, str) else value


def device_type(device: Any) -> str | None:
    bits = query(device, "type") or 0
    return next((name for bit, name in _DEVICE_TYPES.items() if bits & bit), None)


def pci_address(device: Any) -> str | None:
    """From the Khronos extension, which pyopencl lacks, or else from NVIDIA's or AMD's."""
    extensions = (query(device, "extensions") or "").split()
    if "cl_khr_pci_bus_info" in extensions:
        loader = ctypes.CDLL(sys.modules["pyopencl._cl"].__file__)
        parts = (ctypes.c_uint32 * 4)()
        handle, size = ctypes.c_void_p(device.int_ptr), ctypes.c_size_t(ctypes.sizeof(parts))
        if loader.clGetDeviceInfo(handle, _CL_DEVICE_PCI_BUS_INFO_KHR, size, parts, None) == 0:
            return PCI_FORMAT.format(*parts)
    if "cl_nv_device_attribute_query" in extensions:
        bus, slot = query(device, "pci_bus_id_nv"), query(device, "pci_slot_id_nv")
        if None not in (bus, slot):
            return PCI_FORMAT.format(query(device, "pci_domain_id_nv") or 0, bus, *divmod(slot, 8))
    if "cl_amd_device_attribute_query" in extensions and (at := query(device, "topology_amd")):
        return PCI_FORMAT.format(0, at.bus & 0xFF, at.device, at.function)
    return None
