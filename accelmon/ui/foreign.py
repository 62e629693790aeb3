"""What another host's dashboard and a replay share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from textual.app import ComposeResult
from textual.widget import Widget

from accelmon.model.device import Device
from accelmon.ui.history import DeviceHistory

_PULL = 0.2


class SteadyHistory(DeviceHistory):
    """Its slots fall into step with the snapshots, which are not on this machine's beat.

    Otherwise those that come near a slot's edge would land on either side, and leave holes.
    """

    def __init__(self, interval_s: float, clock_s: Callable[[], float]) -> None:
        super().__init__(interval_s)
        self._clock_s = clock_s
        self._beat_s: float | None = None
        self._beats = 0

    def record(self, devices: Iterable[Device], now_s: float) -> None:
        now_s = self._clock_s()
        if self._beat_s is None or now_s < self._beat_s - self.interval_s:
            self._beat_s = now_s
        beats = max(0, round((now_s - self._beat_s) / self.interval_s))
        self._beats += beats
        self._beat_s += beats * self.interval_s
        self._beat_s += _PULL * (now_s - self._beat_s)
        super().record(devices, (self._beats + 0.5) * self.interval_s)


def swapped(widgets: ComposeResult, substitutes: Mapping[Any, Widget]) -> ComposeResult:
    return (substitutes.get(type(widget), widget) for widget in widgets)
