"""How one of a run's devices fares while the run is measured, in constant memory."""

from dataclasses import dataclass

from accelmon.model import gpu
from accelmon.model.run import DeviceUse

_SLOWING = {gpu.POWER_CAP, *gpu.HEAT_REASONS, *gpu.SUPPLY_REASONS}


@dataclass
class _Mean:
    total: float = 0
    span_s: float = 0

    def add(self, value: float | None, span_s: float) -> None:
        if value is not None:
            self.total, self.span_s = self.total + value * span_s, self.span_s + span_s

    @property
    def value(self) -> float | None:
        return round(self.total / self.span_s, 2) if self.span_s else None


class DeviceTally:
    def __init__(self) -> None:
        self._load, self._power, self._throttled = _Mean(), _Mean(), _Mean()
        self._hottest_c: float | None = None
        self._reasons: set[str] = set()

    def add(
        self,
        util_percent: float | None,
        temperature_c: float | None,
        power_w: float | None,
        throttle_reasons: tuple[str, ...] | None,
        span_s: float,
    ) -> None:
        self._load.add(util_percent, span_s)
        self._power.add(power_w, span_s)
        if temperature_c is not None:
            self._hottest_c = max(temperature_c, self._hottest_c or temperature_c)
        if throttle_reasons is not None:
            slowing = _SLOWING.intersection(throttle_reasons)
            self._throttled.add(100 if slowing else 0, span_s)
            self._reasons |= slowing

    def use(self, device_id: str) -> DeviceUse:
        return DeviceUse(
            device_id=device_id,
            mean_util_percent=self._load.value,
            max_temperature_c=self._hottest_c,
            mean_power_w=self._power.value,
            throttled_percent=self._throttled.value,
            throttle_reasons=tuple(sorted(self._reasons)),
        )
