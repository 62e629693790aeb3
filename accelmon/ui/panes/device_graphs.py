"""A device's readings over time."""

from itertools import zip_longest

from accelmon.model.device import Device
from accelmon.text import summaries, units
from accelmon.ui.draw import chart, meters
from accelmon.ui.draw.line import Line, text
from accelmon.ui.history import DeviceHistory

_GUTTER = 3
_GIB = 2**30


def load(history: DeviceHistory, gpu: Device, size: tuple[int, int]) -> list[Line]:
    return _graph(history, gpu, "util_percent", size, top=100, unit="%")


def all_four(history: DeviceHistory, gpu: Device, width: int, rows_each: int) -> list[Line]:
    """Two by two, each under its name and its value now."""
    size = ((width - _GUTTER) // 2, rows_each)
    total_gib = gpu.memory_total_bytes and round(gpu.memory_total_bytes / _GIB, 1)
    memory = _graph(history, gpu, "memory_used_bytes", size, top=total_gib, unit=" GiB", per=_GIB)
    temperature = _graph(history, gpu, "temperature_c", size, top=100, unit="°C")
    power = _graph(history, gpu, "power_w", size, top=gpu.power_limit_w, unit=" W")
    panels = [
        _titled("Load", summaries.load(gpu), load(history, gpu, size)),
        _titled("Memory", summaries.memory(gpu), memory),
        _titled("Temperature", units.whole(gpu.temperature_c, "°C"), temperature),
        _titled("Power", units.power(gpu.power_w, gpu.power_limit_w), power),
    ]
    return [
        left.fit(size[0] + _GUTTER) + right
        for pair in (panels[:2], panels[2:])
        for left, right in zip_longest(*pair, fillvalue=Line())
    ]


def _titled(name: str, now: str, graph: list[Line]) -> list[Line]:
    return [text(f"{name} ", "dim") + text(now, "strong"), *graph]


def _graph(
    history: DeviceHistory,
    gpu: Device,
    field: str,
    size: tuple[int, int],
    *,
    top: float | None,
    unit: str,
    per: int = 1,
) -> list[Line]:
    """`top` is the natural end of the scale, if there is one. A higher reading stretches it."""
    slots = size[0] * chart.DOTS_ACROSS
    values = [None if v is None else v / per for v in history.values(gpu.id, field, slots)]
    known = [value for value in values if value is not None]
    if not known and field != "util_percent":
        return [text("no readings", "dim")]
    peak = max(known, default=0)
    return chart.with_axes(
        # Each reading keeps its half of a cell, so the terminal can scroll the graph.
        lambda _: values if history.is_odd_slot else [*values, None],
        top=top if top and top >= peak else chart.round_up(peak),
        span_s=lambda count: (-count * history.interval_s, 0),
        unit=unit,
        size=size,
        inks=meters.FLOW if field == "memory_used_bytes" else meters.HEAT,
    )
