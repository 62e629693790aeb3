"""GPU runtime suspend. A reading wakes the GPU, and restarts its autosuspend timer."""

from accelmon.model.device import Device
from accelmon.probes.sysroot import Sysroot

ASLEEP = "runtime-suspended; not read, because a read would wake the device"
PAUSED = "idle; not read for now, so that the device can suspend"
IDLE_BEFORE_REST_S = 5
REST_S = 20  # i915 takes 10 s to suspend, NVIDIA's driver up to about 15
_IDLE_MEMORY_BYTES = 64 * 2**20  # a display server holds a little on a GPU that it does not use


def is_asleep(root: Sysroot, folder: str) -> bool:
    return root.text(f"{folder}/power/runtime_status") in ("suspended", "suspending")


def has_suspended(root: Sysroot, folder: str) -> bool:
    allowed = root.text(f"{folder}/power/control") == "auto"
    return allowed and bool(root.integer(f"{folder}/power/runtime_suspended_time"))


def is_idle(device: Device) -> bool:
    held_bytes = sum(process.memory_bytes or 0 for process in device.processes or ())
    unloaded = device.util_percent is not None and device.util_percent < 1
    return unloaded and held_bytes < _IDLE_MEMORY_BYTES


class IdlePause:
    """One pause in the readings for each idle period. No I/O, and the caller passes the time."""

    def __init__(self) -> None:
        self._idle_since_s: float | None = None
        self._cancelled = False

    def observe(self, idle: bool, now_s: float) -> None:
        if not idle:
            self._idle_since_s, self._cancelled = None, False
        elif self._idle_since_s is None:
            self._idle_since_s = now_s

    def cancel(self) -> None:
        self._cancelled = True

    def is_due(self, now_s: float) -> bool:
        if self._idle_since_s is None or self._cancelled:
            return False
        return 0 <= now_s - self._idle_since_s - IDLE_BEFORE_REST_S < REST_S
