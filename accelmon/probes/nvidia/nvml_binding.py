"""`pynvml`, which may be an old one: several distributions install a module of that name.

What an old one lacks then reads as unknown, as it does with an old driver.
"""

from collections.abc import Callable
from typing import NoReturn

import pynvml as nvml

__all__ = ["nvml", "outdated"]

_MISSING: set[str] = set()


def _not_found(*_: object) -> NoReturn:
    raise nvml.NVMLError(nvml.NVML_ERROR_FUNCTION_NOT_FOUND)


def _missing_function(name: str) -> Callable[..., NoReturn]:
    if not name.startswith("nvml"):
        raise AttributeError(f"{nvml.__file__} lacks {name}", obj=nvml)
    _MISSING.add(name)
    return _not_found


vars(nvml).setdefault("NVML_DEVICE_MIG_ENABLE", 1)
vars(nvml).setdefault("nvmlMemory_v2", None)
vars(nvml)["__getattr__"] = _missing_function
if "nvmlEventSetWait_v2" not in vars(nvml):
    nvml.nvmlEventSetWait_v2 = nvml.nvmlEventSetWait


def outdated() -> str | None:
    """Which file is too old, if the calls so far have shown that it is."""
    if not _MISSING:
        return None
    return f"{nvml.__file__} lacks {', '.join(sorted(_MISSING)[:3])}"
