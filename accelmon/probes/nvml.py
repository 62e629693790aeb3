"""NVIDIA GPUs, through a resident child."""

import glob
import os
from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace

from accelmon.model.device import Device
from accelmon.model.snapshot import ProbeState
from accelmon.probes.child import Child, ChildError
from accelmon.probes.prober import Backoff, Reading, Rescan, next_tick

UNRESPONSIVE_AFTER_S = 2.5
_INIT_DEADLINE_S = 10  # without persistence mode, the driver first has to wake every GPU
_REPLY_DEADLINE_S = 3
_RECHECK_S = 0.25

_WHY_NO_DRIVER: dict[str, tuple[ProbeState, str]] = {
    "NVML_ERROR_LIBRARY_NOT_FOUND": (
        "absent",
        "No NVIDIA driver: libnvidia-ml.so.1 was not found.",
    ),
    "NVML_ERROR_DRIVER_NOT_LOADED": ("absent", "NVIDIA's kernel module is not loaded."),
    "NVML_ERROR_NO_PERMISSION": ("denied", "This user may not talk to the NVIDIA driver."),
}


@dataclass(frozen=True)
class _GpuReport:
    device: Device
    ever_read: bool
    late_s: float | None
    call: str | None
    call_s: float

    @property
    def blocked(self) -> bool:
        return self.call_s >= UNRESPONSIVE_AFTER_S

    @property
    def has_verdict(self) -> bool:
        return self.ever_read or self.blocked

    def verdict(self) -> Device:
        if not self.blocked:
            return replace(self.device, late_s=self.late_s)
        reason = f"{self.call} has not returned for {self.call_s:.0f} s"
        return self.device.without_readings("unresponsive", reason)


@dataclass(frozen=True)
class _Reply:
    gpus: tuple[_GpuReport, ...] = ()
    error: str | None = None
    error_code: str | None = None


class NvmlProber:
    name = "nvml"

    def __init__(self, interval_s: float, rescan: Rescan) -> None:
        self._interval_s = interval_s
        self._backoff = Backoff(rescan)
        self.child = Child("read_nvml")
        self._known: tuple[Device, ...] = ()

    async def readings(self) -> AsyncGenerator[Reading, None]:
        while True:
            try:
                async with self.child.running() as child:
                    reply = await child.ask(_Reply, _INIT_DEADLINE_S)
                    while reply.error is None:
                        yield self._reading(reply)
                        undecided = any(gpu.late_s and not gpu.blocked for gpu in reply.gpus)
                        await next_tick(_RECHECK_S if undecided else self._interval_s)
                        reply = await child.ask(_Reply, _REPLY_DEADLINE_S)
                yield _without_driver(reply)
            except ChildError as error:
                yield self._without_child(error)
            await self._backoff.wait()

    def _reading(self, reply: _Reply) -> Reading:
        self._known = tuple(gpu.verdict() for gpu in reply.gpus if gpu.has_verdict)
        settled = len(self._known) == len(reply.gpus)
        state: ProbeState = "ok" if settled or self._known else "starting"
        return Reading(state=state, devices=self._known, settled=settled)

    def _without_child(self, error: ChildError) -> Reading:
        reason = f"NVML: {error}"
        gpus = self._known or _bound_to_driver()
        return Reading(
            state="stale" if error.failure == "hung" else "failed",
            error=reason,
            devices=tuple(gpu.without_readings("unresponsive", reason) for gpu in gpus),
        )


def _without_driver(reply: _Reply) -> Reading:
    state, reason = _WHY_NO_DRIVER.get(reply.error_code or "", ("failed", f"NVML: {reply.error}"))
    return Reading(state=state, error=reason, error_code=reply.error_code)


def _bound_to_driver() -> tuple[Device, ...]:
    """The GPUs that the kernel has given to NVIDIA's module, found without touching them."""
    paths = sorted(glob.glob("/sys/bus/pci/drivers/nvidia/*:*"))
    return tuple(Device(id=os.path.basename(p), kind="gpu", state="unresponsive") for p in paths)
