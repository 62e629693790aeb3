"""The processor's own temperature, power and throttling, where the kernel offers them."""

import time

from accelmon.model.gpu import HEAT_REASONS
from accelmon.probes.sysroot import Sysroot

_SENSORS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")
_THROTTLE_FOLDER = "/sys/devices/system/cpu/cpu0/thermal_throttle"


class CpuSensors:
    """Power and throttling are since the last reading. As a rule only root sees the energy."""

    def __init__(self, root: Sysroot) -> None:
        self._root = root
        monitors = root.glob("/sys/class/hwmon", "hwmon*")
        self._thermometers = [
            f"{m}/temp1_input" for m in monitors if root.text(f"{m}/name") in _SENSORS
        ]
        zones = root.glob("/sys/class/powercap", "intel-rapl:*")
        self._meters = [
            f"{z}/energy_uj" for z in zones if root.text(f"{z}/name").startswith("package")
        ]
        self._throttles = root.glob(_THROTTLE_FOLDER, "*_throttle_count")
        self._energy = (self._total(self._meters), time.monotonic())
        self._throttle_count = self._total(self._throttles)

    def temperature_c(self) -> float | None:
        readings = (self._root.integer(path, maximum=200_000) for path in self._thermometers)
        return max((value / 1000 for value in readings if value is not None), default=None)

    def power_w(self) -> float | None:
        before_uj, before_s = self._energy
        now_uj, now_s = self._energy = self._total(self._meters), time.monotonic()
        if before_uj is None or now_uj is None or now_uj <= before_uj:  # it wraps now and then
            return None
        return (now_uj - before_uj) / 1e6 / (now_s - before_s)

    def throttle_reasons(self) -> tuple[str, ...] | None:
        before, self._throttle_count = self._throttle_count, self._total(self._throttles)
        if before is None or self._throttle_count is None:
            return None
        return HEAT_REASONS[:1] if self._throttle_count > before else ()

    def _total(self, paths: list[str]) -> int | None:
        values = [self._root.integer(path) for path in paths]
        return sum(filter(None, values)) if values and None not in values else None
