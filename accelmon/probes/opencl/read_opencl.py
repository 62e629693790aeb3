"""List the platforms of one OpenCL driver. Usage: read_opencl DESCRIPTOR PARENT_PID LIBRARY"""

import ctypes
import os
import sys
from typing import Any

from accelmon.probes.isolation.channel import Channel, serve

# CL_DEVICE_TYPE bits. The bit for "default" says nothing about the hardware.
_DEVICE_TYPES = {4: "GPU", 2: "CPU", 8: "ACCELERATOR", 16: "CUSTOM"}
_PLATFORM_NOT_FOUND = -1001
_PCI_BUS_INFO = 0x410F


def probe(channel: Channel) -> None:
    library = sys.argv[3]
    # One variable each for ocl-icd and Khronos's loader: together they mean "only this driver".
    os.environ["OCL_ICD_VENDORS"] = os.environ["OCL_ICD_FILENAMES"] = library
    import pyopencl as cl

    os.environ.pop("PYOPENCL_HOME", None)  # or its loader adds the drivers installed with pip
    channel.send(imported=True)

    try:
        platforms = dict.fromkeys(cl.get_platforms())  # a loader may honour both variables
    except cl.Error as error:
        if error.code != _PLATFORM_NOT_FOUND:
            raise
        channel.send(platforms=[], load_error=_load_error(library))
    else:
        channel.send(platforms=[_describe_platform(platform) for platform in platforms])


def _load_error(library: str) -> str | None:
    """The loader skips a driver without a word, so try its steps again to get the reason."""
    try:
        driver = ctypes.CDLL(library, os.RTLD_LAZY)
    except OSError as error:
        return str(error)
    if not hasattr(driver, "clGetExtensionFunctionAddress"):
        return f"{library} is not an OpenCL driver: it lacks clGetExtensionFunctionAddress"
    return None


def _describe_platform(platform: Any) -> dict[str, object]:
    return {
        "name": _ask(platform, "name"),
        "version": _ask(platform, "version"),
        "vendor": _ask(platform, "vendor"),
        "devices": [_describe_device(device) for device in platform.get_devices()],
    }


def _describe_device(device: Any) -> dict[str, object]:
    type_bits = _ask(device, "type") or 0
    return {
        "name": _ask(device, "name"),
        "type": next((name for bit, name in _DEVICE_TYPES.items() if type_bits & bit), None),
        "vendor": _ask(device, "vendor"),
        "version": _ask(device, "version"),
        "driver_version": _ask(device, "driver_version"),
        "compute_units": _ask(device, "max_compute_units"),
        "clock_mhz": _ask(device, "max_clock_frequency") or None,
        "memory_total_bytes": _ask(device, "global_mem_size"),
        "vendor_id": _ask(device, "vendor_id"),
        "pci_address": _pci_address(device),
    }


def _pci_address(device: Any) -> str | None:
    """By the standard's extension, which pyopencl lacks, or else by NVIDIA's or AMD's own."""
    extensions = (_ask(device, "extensions") or "").split()
    parts: Any = (None,)
    if "cl_khr_pci_bus_info" in extensions:
        query = ctypes.CDLL(sys.modules["pyopencl._cl"].__file__).clGetDeviceInfo  # its loader's
        answer = (ctypes.c_uint32 * 4)()
        size = ctypes.c_size_t(ctypes.sizeof(answer))
        if query(ctypes.c_void_p(device.int_ptr), _PCI_BUS_INFO, size, answer, None) == 0:
            parts = tuple(answer)
    elif "cl_nv_device_attribute_query" in extensions:
        if (slot := _ask(device, "pci_slot_id_nv")) is not None:
            domain, bus = _ask(device, "pci_domain_id_nv") or 0, _ask(device, "pci_bus_id_nv")
            parts = (domain, bus, slot >> 3, slot & 7)
    elif "cl_amd_device_attribute_query" in extensions and (at := _ask(device, "topology_amd")):
        parts = (0, at.bus & 0xFF, at.device, at.function)
    return None if None in parts else "{:04x}:{:02x}:{:02x}.{:x}".format(*parts)


def _ask(owner: Any, attribute: str) -> Any:
    try:
        value = getattr(owner, attribute)
    except Exception:  # a query that this driver lacks or garbles costs only that field
        return None
    return value.strip() if isinstance(value, str) else value


if __name__ == "__main__":
    serve(probe)
