"""NVIDIA GPUs, through a resident child. NVML keeps a GPU awake for as long as it is open."""

import contextlib
import time
from collections.abc import AsyncGenerator

from accelmon.model.device import Device
from accelmon.model.snapshot import ProbeState
from accelmon.probes.isolation import gpu_reports
from accelmon.probes.isolation.child import Child, ChildError
from accelmon.probes.linux import inventory, sleep
from accelmon.probes.prober import Backoff, Reading, Rescan, next_tick
from accelmon.probes.sysroot import LIVE

_INIT_DEADLINE_S = 10  # without persistence mode, the driver first has to wake every GPU

_WHY_NO_DRIVER: dict[str, tuple[ProbeState, str]] = {
    "NVML_ERROR_LIBRARY_NOT_FOUND": (
        "absent",
        "No NVIDIA driver: libnvidia-ml.so.1 was not found.",
    ),
    "NVML_ERROR_DRIVER_NOT_LOADED": ("absent", "NVIDIA's kernel module is not loaded."),
    "NVML_ERROR_NO_PERMISSION": ("denied", "This user may not talk to the NVIDIA driver."),
}


class NvmlProber:
    name = "nvml"

    def __init__(self, interval_s: float, rescan: Rescan, *, bare_pids: bool = False) -> None:
        self._interval_s = interval_s
        self._backoff = Backoff(rescan)
        self.child = Child("nvidia.read_nvml", *["--bare-pids"] * bare_pids)
        self._known: tuple[Device, ...] = ()
        self._rest = sleep.Rest()

    async def readings(self) -> AsyncGenerator[Reading, None]:
        while True:
            if undisturbed := self._undisturbed(inventory.bound_to(LIVE, "nvidia")):
                yield Reading(devices=undisturbed)
                await next_tick(self._interval_s)
                continue
            async with contextlib.aclosing(self._while_open()) as readings:
                async for reading in readings:
                    yield reading
            if reading.state not in ("ok", "starting"):
                await self._backoff.wait()

    async def _while_open(self) -> AsyncGenerator[Reading, None]:
        """It ends when NVML fails, when it should be closed, or when a GPU has come or gone."""
        bound = inventory.bound_to(LIVE, "nvidia")
        try:
            async with self.child.running() as child:
                first = await child.ask(gpu_reports.Reply, _INIT_DEADLINE_S)
                if first.gpus or first.error is None:
                    async for reading in gpu_reports.follow(child, first, self._interval_s):
                        self._known = reading.devices
                        self._rest.observe(all(map(sleep.is_idle, self._known)), time.monotonic())
                        yield reading
                        if inventory.bound_to(LIVE, "nvidia") != bound or self._undisturbed(bound):
                            return
            yield _without_driver(first)
        except ChildError as error:
            gpus = self._known or tuple(map(self._as_known, bound))
            yield gpu_reports.without_child(error, f"NVML: {error}", gpus)

    def _undisturbed(self, bound: list[str]) -> tuple[Device, ...]:
        """The GPUs, if all are asleep or should be given the chance."""
        folders, now_s = [f"{inventory.PCI_DEVICES}/{gpu}" for gpu in bound], time.monotonic()
        if all(sleep.is_asleep(LIVE, folder) for folder in folders) and bound:
            self._rest.observe(False, now_s)
            return tuple(self._as_known(a).without_readings("asleep", sleep.ASLEEP) for a in bound)
        if self._rest.is_due(now_s) and all(sleep.has_slept(LIVE, folder) for folder in folders):
            return tuple(self._as_known(a).without_readings("ok", sleep.RESTING) for a in bound)
        return ()

    def _as_known(self, address: str) -> Device:
        unread = Device(id=address, kind="gpu", state="unknown", vendor="NVIDIA")
        return next((gpu for gpu in self._known if gpu.id == address), unread)


def _without_driver(reply: gpu_reports.Reply) -> Reading:
    state, reason = _WHY_NO_DRIVER.get(reply.error_code or "", ("failed", f"NVML: {reply.error}"))
    return Reading(state=state, error=reason, error_code=reply.error_code)
