"""List the platforms of one OpenCL driver. Usage: read_opencl DESCRIPTOR PARENT_PID LIBRARY"""

import ctypes
import os
import sys
from typing import Any

from accelmon.probes.isolation.channel import Channel, serve
from accelmon.workers.cl_queries import device_type, pci_address, query

_PLATFORM_NOT_FOUND = -1001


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
    """The loader skips a bad driver silently, so repeat its steps to get the reason."""
    try:
        driver = ctypes.CDLL(library, os.RTLD_LAZY)
    except OSError as error:
        return str(error)
    if not hasattr(driver, "clGetExtensionFunctionAddress"):
        return f"{library} is not an OpenCL driver: it lacks clGetExtensionFunctionAddress"
    return None


def _describe_platform(platform: Any) -> dict[str, object]:
    return {
        "name": query(platform, "name"),
        "version": query(platform, "version"),
        "vendor": query(platform, "vendor"),
        "devices": [_describe_device(device) for device in platform.get_devices()],
    }


def _describe_device(device: Any) -> dict[str, object]:
    return {
        "name": query(device, "name"),
        "type": device_type(device),
        "vendor": query(device, "vendor"),
        "version": query(device, "version"),
        "driver_version": query(device, "driver_version"),
        "compute_units": query(device, "max_compute_units"),
        "clock_mhz": query(device, "max_clock_frequency") or None,
        "memory_total_bytes": query(device, "global_mem_size"),
        "vendor_id": query(device, "vendor_id"),
        "pci_address": pci_address(device),
    }


if __name__ == "__main__":
    serve(probe)
