"""Read NVIDIA GPUs on request, each in its own thread so that a blocked one holds up no other."""

import threading
import time
from collections.abc import Callable
from typing import Any

import pynvml as nvml

from accelmon.probes.children.channel import Channel, serve

_PATIENCE_S = 0.3  # how long a reply waits for its slowest GPU
_GONE = (nvml.NVML_ERROR_GPU_IS_LOST, nvml.NVML_ERROR_RESET_REQUIRED)


class GpuReader:
    def __init__(self, index: int, driver_version: str | None) -> None:
        self._index = index
        self._handle: Any = None
        self._identity: dict[str, Any] = {
            "id": f"nvml:{index}",
            "kind": "gpu",
            "index": index,
            "driver_version": driver_version,
        }
        self._reading: dict[str, Any] | None = None
        self._reading_s = time.monotonic()
        self._call: tuple[str, float] | None = None  # the call under way, and since when
        self._wanted = threading.Event()
        self.idle = threading.Event()
        self.idle.set()
        threading.Thread(target=self._loop, daemon=True).start()

    def wake(self) -> None:
        self.idle.clear()
        self._wanted.set()

    def report(self) -> dict[str, Any]:
        call, now_s = self._call, time.monotonic()
        return {
            "device": self._identity | (self._reading or {"state": "unresponsive"}),
            "ever_read": self._reading is not None,
            "late_s": None if self.idle.is_set() else now_s - self._reading_s,
            "call": call and call[0],
            "call_s": now_s - call[1] if call else 0,
        }

    def _loop(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            try:
                self._reading = self._read()
            except nvml.NVMLError as error:
                denied = error.value == nvml.NVML_ERROR_NO_PERMISSION
                self._reading = {
                    "state": "denied" if denied else "lost",
                    "reason": f"NVML: {error}",
                }
            self._reading_s = time.monotonic()
            self.idle.set()

    def _read(self) -> dict[str, Any]:
        if self._handle is None:
            self._handle = self._timed(nvml.nvmlDeviceGetHandleByIndex, self._index)
        if "name" not in self._identity:
            self._identify()
        load = self._field(nvml.nvmlDeviceGetUtilizationRates)
        # The first version of this call counts the driver's reserve as used; nvidia-smi doesn't.
        memory = self._field(nvml.nvmlDeviceGetMemoryInfo, nvml.nvmlMemory_v2)
        memory = memory or self._field(nvml.nvmlDeviceGetMemoryInfo)
        return {
            "state": "ok",
            "util_percent": load.gpu if load else None,
            "memory_used_bytes": memory.used if memory and memory.total else None,
            "memory_total_bytes": memory.total if memory and memory.total else None,
            "temperature_c": self._temperature_c(),
            "power_w": _watts(self._field(nvml.nvmlDeviceGetPowerUsage)),
            "power_limit_w": _watts(self._field(nvml.nvmlDeviceGetEnforcedPowerLimit)),
            "processes": self._processes(),
        }

    def _identify(self) -> None:
        if pci := self._field(nvml.nvmlDeviceGetPciInfo):
            domain, _, rest = pci.busId.lower().partition(":")
            if rest:  # NVML pads the domain to eight digits, the kernel to four
                self._identity["id"] = f"{domain.lstrip('0'):0>4}:{rest}"
        self._identity["name"] = self._field(nvml.nvmlDeviceGetName)

    def _temperature_c(self) -> int | None:
        celsius: int | None = self._field(nvml.nvmlDeviceGetTemperature, nvml.NVML_TEMPERATURE_GPU)
        if celsius is None:  # NVIDIA has announced the end of the older call
            celsius = self._field(nvml.nvmlDeviceGetTemperatureV, nvml.NVML_TEMPERATURE_GPU)
        return celsius

    def _processes(self) -> list[dict[str, Any]] | None:
        compute = self._field(nvml.nvmlDeviceGetComputeRunningProcesses)
        graphics = self._field(nvml.nvmlDeviceGetGraphicsRunningProcesses)
        if compute is None and graphics is None:
            return None
        memory_by_pid = {
            entry.pid: entry.usedGpuMemory for entry in (graphics or []) + (compute or [])
        }
        return [{"pid": pid, "memory_bytes": used} for pid, used in sorted(memory_by_pid.items())]

    def _field(self, function: Callable[..., Any], *arguments: object) -> Any:
        """One value, or None. Only the loss of the whole GPU is an error."""
        try:
            return self._timed(function, self._handle, *arguments)
        except nvml.NVMLError as error:
            if error.value in _GONE:
                raise
        except Exception:  # pynvml has others, for a garbled name or a function that is missing
            pass
        return None

    def _timed(self, function: Callable[..., Any], *arguments: object) -> Any:
        self._call = (function.__name__, time.monotonic())
        try:
            return function(*arguments)
        finally:
            self._call = None


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else milliwatts / 1000


def _driver_version() -> str | None:
    try:
        return str(nvml.nvmlSystemGetDriverVersion())
    except nvml.NVMLError:
        return None


def _error_name(value: int) -> str:
    names = (name for name in dir(nvml) if name.startswith("NVML_ERROR_"))
    return next((name for name in names if getattr(nvml, name) == value), f"NVML error {value}")


def probe(channel: Channel) -> None:
    try:
        nvml.nvmlInit()
        count = nvml.nvmlDeviceGetCount()
    except nvml.NVMLError as error:
        channel.send(error=str(error), error_code=_error_name(error.value))
        return
    version = _driver_version()
    readers = [GpuReader(index, version) for index in range(count)]
    for _ in channel.requests():
        woken = [reader for reader in readers if reader.idle.is_set()]
        for reader in woken:
            reader.wake()
        deadline_s = time.monotonic() + _PATIENCE_S
        for reader in woken:
            reader.idle.wait(deadline_s - time.monotonic())
        channel.send(gpus=[reader.report() for reader in readers])


if __name__ == "__main__":
    serve(probe)
