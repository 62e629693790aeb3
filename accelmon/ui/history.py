"""Recent readings of each device, one slot for each refresh interval."""

from collections import deque
from collections.abc import Iterable

from accelmon.model.device import Device

_MOST_SLOTS = 800


class LoadHistory:
    def __init__(self, interval_s: float) -> None:
        self.interval_s = interval_s
        self._percents: dict[str, deque[float | None]] = {}
        self._slot = 0

    def record(self, devices: Iterable[Device], now_s: float) -> None:
        slot = int(now_s / self.interval_s)
        elapsed_slots, self._slot = min(slot - self._slot, _MOST_SLOTS), slot
        percents = {}
        for device in devices:
            if series := self._percents.get(device.id):
                series.extend([None] * elapsed_slots)
            else:
                series = deque([None], maxlen=_MOST_SLOTS)
            series[-1] = None if device.late_s else device.util_percent
            percents[device.id] = series
        self._percents = percents

    def percents(self, device_id: str) -> list[float | None]:
        """Oldest first."""
        return list(self._percents.get(device_id, ()))
