"""How a run's devices fare while it is measured, in constant memory."""

from dataclasses import dataclass, field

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


@dataclass
class _Tally:
    load: _Mean = field(default_factory=_Mean)
    power: _Mean = field(default_factory=_Mean)
    throttled: _Mean = field(default_factory=_Mean)
    hottest_c: float | None = None
    reasons: set[str] = field(default_factory=set)


class DeviceTally:
    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}

    def add(
        self,
        device_id: str,
        util_percent: float | None,
        temperature_c: float | None,
        power_w: float | None,
        throttle_reasons: tuple[str, ...] | None,
        span_s: float,
    ) -> None:
        tally = self._tallies.setdefault(device_id, _Tally())
        tally.load.add(util_percent, span_s)
        tally.power.add(power_w, span_s)
        if temperature_c is not None:
            tally.hottest_c = max(temperature_c, tally.hottest_c or temperature_c)
        if throttle_reasons is not None:
            slowing = _SLOWING.intersection(throttle_reasons)
            tally.throttled.add(100 * bool(slowing), span_s)
            tally.reasons |= slowing

    @property
    def uses(self) -> tuple[DeviceUse, ...]:
        return tuple(
            DeviceUse(
                device_id=device_id,
                mean_util_percent=tally.load.value,
                max_temperature_c=tally.hottest_c,
                mean_power_w=tally.power.value,
                throttled_percent=tally.throttled.value,
                throttle_reasons=tuple(sorted(tally.reasons)),
            )
            for device_id, tally in self._tallies.items()
        )
