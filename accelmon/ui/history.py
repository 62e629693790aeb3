"""Recent readings of each device, one slot for each refresh interval."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from accelmon.model.device import Device

_MAX_SLOTS = 800
_ALIGNMENT_RATE = 0.2  # the share of a snapshot's offset by which the slots shift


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
        slot = self._slot_at(now_s)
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

    def _slot_at(self, now_s: float) -> int:
        return int(now_s / self.interval_s)

    def values(self, device_id: str, field: str, max_count: int) -> list[float | None]:
        """The latest values of one of Point's fields, oldest first."""
        newest = islice(reversed(self._points.get(device_id, ())), max(0, max_count))
        return [getattr(point, field) for point in newest][::-1]

    @property
    def is_odd_slot(self) -> bool:
        return self._slot % 2 == 1


class AlignedHistory(DeviceHistory):
    """Aligns its slots with snapshots that are timed by another machine's clock.

    Otherwise snapshots near a slot's edge would land on either side of it, and leave gaps.
    """

    def __init__(self, interval_s: float, clock_s: Callable[[], float]) -> None:
        super().__init__(interval_s)
        self._clock_s = clock_s
        self._slot_time_s: float | None = None

    def _slot_at(self, now_s: float) -> int:
        now_s = self._clock_s()
        if self._slot_time_s is None or now_s < self._slot_time_s - self.interval_s:
            self._slot_time_s = now_s
        elapsed_slots = max(0, round((now_s - self._slot_time_s) / self.interval_s))
        self._slot_time_s += elapsed_slots * self.interval_s
        self._slot_time_s += _ALIGNMENT_RATE * (now_s - self._slot_time_s)
        return self._slot + elapsed_slots
