"""Letting a GPU sleep. A reading wakes it, and restarts the countdown to its next sleep."""

from accelmon.model.device import Device
from accelmon.probes.sysroot import Sysroot

ASLEEP = "powered down while idle; it is not read, which would wake it"
RESTING = "idle; not read for now, so that it can fall asleep"
IDLE_BEFORE_REST_S = 5
REST_S = 20  # i915 takes 10 s to suspend, NVIDIA's driver up to about 15
_IDLE_MEMORY_BYTES = 64 * 2**20  # a display server holds a little on a GPU that it does not use


def is_asleep(root: Sysroot, folder: str) -> bool:
    return root.text(f"{folder}/power/runtime_status") in ("suspended", "suspending")


def has_slept(root: Sysroot, folder: str) -> bool:
    allowed = root.text(f"{folder}/power/control") == "auto"
    return allowed and bool(root.integer(f"{folder}/power/runtime_suspended_time"))


def is_idle(device: Device) -> bool:
    held_bytes = sum(process.memory_bytes or 0 for process in device.processes or ())
    unloaded = device.util_percent is not None and device.util_percent < 1
    return unloaded and held_bytes < _IDLE_MEMORY_BYTES


class IdlePause:
    """One pause in the readings for each idle spell. No I/O, and the caller brings the clock."""

    def __init__(self) -> None:
        self._idle_since_s: float | None = None
        self._cut_short = False

    def observe(self, idle: bool, now_s: float) -> None:
        if not idle:
            self._idle_since_s, self._cut_short = None, False
        elif self._idle_since_s is None:
            self._idle_since_s = now_s

    def cut_short(self) -> None:
        self._cut_short = True

    def is_due(self, now_s: float) -> bool:
        if self._idle_since_s is None or self._cut_short:
            return False
        return 0 <= now_s - self._idle_since_s - IDLE_BEFORE_REST_S < REST_S
