"""Recent readings of each device, one slot for each refresh interval."""

from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from accelmon.model.device import Device

_MAX_SLOTS = 800


class Point(NamedTuple):
    util_percent: float | None = None
    memory_used_bytes: int | None = None
    temperature_c: float | None = None
    power_w: float | None = None


_GAP = Point()


class DeviceHistory:
    def __init__(self, interval_s: float) -> None:
        self.interval_s = interval_s
        self._points: dict[str, deque[Point]] = {}
        self._slot = 0

    def record(self, devices: Iterable[Device], now_s: float) -> None:
        slot = int(now_s / self.interval_s)
        elapsed_slots, self._slot = min(slot - self._slot, _MAX_SLOTS), slot
        points = {}
        for device in devices:
            if series := self._points.get(device.id):
                series.extend([_GAP] * elapsed_slots)
            else:
                series = deque([_GAP], maxlen=_MAX_SLOTS)
            readings = (getattr(device, name) for name in Point._fields)
            series[-1] = _GAP if device.late_s else Point(*readings)
            points[device.id] = series
        self._points = points

    def values(self, device_id: str, field: str, most: int) -> list[float | None]:
        """The latest values of one of Point's fields, oldest first."""
        newest = islice(reversed(self._points.get(device_id, ())), max(0, most))
        return [getattr(point, field) for point in newest][::-1]

    @property
    def is_odd_slot(self) -> bool:
        return self._slot % 2 == 1
