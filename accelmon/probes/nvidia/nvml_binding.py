"""`pynvml`, which may be an old one: several distributions install a module of that name.

What an old one lacks then reads as unknown, as it does with an old driver.
"""

from typing import Any, NoReturn

import pynvml as nvml

__all__ = ["nvml", "outdated"]


def _not_found(*_: object) -> NoReturn:
    raise nvml.NVMLError(nvml.NVML_ERROR_FUNCTION_NOT_FOUND)


# All that accelmon uses and that the oldest, nvidia-ml-py3 7.352, does not have.
_NEWER_NAMES: dict[str, Any] = {
    "NVML_DEVICE_MIG_ENABLE": 1,
    "nvmlDeviceGetCudaComputeCapability": _not_found,
    "nvmlDeviceGetCurrentClocksEventReasons": _not_found,
    "nvmlDeviceGetMaxMigDeviceCount": _not_found,
    "nvmlDeviceGetMigDeviceHandleByIndex": _not_found,
    "nvmlDeviceGetMigMode": _not_found,
    "nvmlDeviceGetProcessUtilization": _not_found,
    "nvmlDeviceGetTemperatureV": _not_found,
    "nvmlEventSetWait_v2": nvml.nvmlEventSetWait,
    "nvmlMemory_v2": None,
    "nvmlSystemGetCudaDriverVersion": _not_found,
}
_MISSING = {name: value for name, value in _NEWER_NAMES.items() if not hasattr(nvml, name)}
vars(nvml).update(_MISSING)


def outdated() -> str | None:
    """Which file is too old, if it is."""
    if not _MISSING:
        return None
    return f"{nvml.__file__} lacks {len(_MISSING)} of the names that accelmon uses"
