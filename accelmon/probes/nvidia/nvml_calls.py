"""Calls into NVML for one GPU: each is timed, and one that fails costs only its own value."""

import ctypes
import functools
import time
from collections.abc import Callable
from typing import Any

from accelmon.probes.nvidia.nvml_binding import nvml

_GONE = (nvml.NVML_ERROR_GPU_IS_LOST, nvml.NVML_ERROR_RESET_REQUIRED)


class Calls:
    def __init__(self) -> None:
        self.in_progress: tuple[str, float] | None = None
        self.last_status: int | None = None

    def timed(self, function: Callable[..., Any], *arguments: object) -> Any:
        self.in_progress = (function.__name__, time.monotonic())
        try:
            return function(*arguments)
        finally:
            self.in_progress = None

    def value(
        self, function: Callable[..., Any], *arguments: object, none_found: Any = None
    ) -> Any:
        """One value, or None. Only the loss of the whole GPU is an error."""
        self.last_status = None
        try:
            return as_text(self.timed(function, *arguments))
        except nvml.NVMLError as error:
            self.last_status = error.value
            if error.value in _GONE:
                raise
            if error.value in (nvml.NVML_ERROR_NOT_FOUND, nvml.NVML_SUCCESS):
                return none_found
        except Exception:  # pynvml has others, for a garbled name or a function that is missing
            pass
        return None


def as_text(value: Any) -> Any:
    """Before version 11.5, pynvml gives strings as bytes."""
    return value.decode() if isinstance(value, bytes) else value


@functools.cache
def exported(name: str) -> Any:
    """The library's own function, for what pynvml gets wrong on older drivers; None if absent."""
    return getattr(ctypes.CDLL("libnvidia-ml.so.1"), name, None)
