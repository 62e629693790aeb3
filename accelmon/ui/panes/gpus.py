"""GPUs: a line each, or a card with a graph where there is room."""

import re
from collections.abc import Callable, Sequence

from accelmon.model.device import Device
from accelmon.text import facts, summaries, units
from accelmon.text.facts import Facts
from accelmon.ui.draw import chart, meters, prose
from accelmon.ui.draw.columns import Column, Table
from accelmon.ui.draw.line import Ink, Line, join, spread, text
from accelmon.ui.panes.pane import ProbePane

_LEAST_CARD_ROWS = 3
_MOST_CARD_ROWS = 13
_HOT_C = (75, 85)


class GpuPane(ProbePane[Device]):
    TITLE = "GPUs"
    PROBE = "nvml"

    def items(self) -> Sequence[Device]:
        return self.state.snapshot.gpus

    def describe(self, item: Device) -> tuple[str, Callable[[], Facts]]:
        title = f"{summaries.device_label(item)}: {summaries.device_name(item)}"
        return title, lambda: self.device_facts(item.id, facts.of_gpu)

    def draw_items(self, items: Sequence[Device], width: int, height: int) -> list[Line]:
        rows = min(height // len(items), _MOST_CARD_ROWS)
        if rows >= _LEAST_CARD_ROWS and width >= 70:
            return self.scrolled(lambda gpu: self._card(gpu, width - 2, rows), room=len(items))
        table = Table(_columns(items), width - 2)
        return self.scrolled(lambda gpu: [self._row(gpu, table)], room=height)

    def _row(self, gpu: Device, table: Table) -> Line:
        widths = table.widths
        cells = {"index": text(units.text(gpu.index), "dim"), "name": _name(gpu, widths["name"])}
        if gpu.state != "ok":
            return table.row_ending_in(cells, _trouble(gpu))
        history = [meters.share(percent, 100) for percent in self.state.history.percents(gpu.id)]
        cells |= {
            "load bar": meters.bar(meters.share(gpu.util_percent, 100), widths.get("load bar", 0)),
            "load": _load(gpu),
            "history": meters.sparkline(history, widths.get("history", 0)),
            "memory bar": _memory_bar(gpu, widths.get("memory bar", 0)),
            "memory": _memory(gpu),
            "temperature": _temperature(gpu),
            "power": _power(gpu),
        }
        return table.row(cells).inked("dim") if gpu.late_s else table.row(cells)

    def _card(self, gpu: Device, width: int, rows: int) -> list[Line]:
        left_width = min(58, width * 3 // 5)
        index = text(f"{units.text(gpu.index)} ", "dim")
        if gpu.state == "ok":
            sensors = join([_temperature(gpu), _power(gpu)], 2)
            name = _name(gpu, left_width - sensors.width - index.width - 1)
            bar_width = left_width - 23
            load_bar = meters.bar(meters.share(gpu.util_percent, 100), bar_width)
            figures = [
                spread(index + name, sensors, left_width),
                spread(text("  load  ", "dim") + load_bar, _load(gpu), left_width),
                spread(
                    text("  mem   ", "dim") + _memory_bar(gpu, bar_width), _memory(gpu), left_width
                ),
            ]
            if rows > 4:
                figures.append(text(f"  {_whereabouts(gpu)}", "dim"))
            if gpu.late_s:
                figures = [line.inked("dim") for line in figures]
        else:
            reason = prose.wrap(gpu.reason or "", left_width - 2, "dim")
            figures = [spread(index + _name(gpu, left_width), _state(gpu), left_width)]
            figures += [text("  ") + line for line in reason]
        graph = self._graph(gpu, width - left_width - 2, rows)
        figures += [Line()] * rows
        return [figures[row].fit(left_width + 2) + graph[row] for row in range(rows)]

    def _graph(self, gpu: Device, width: int, rows: int) -> list[Line]:
        history = self.state.history
        slots = (width - 6) * chart.DOTS_ACROSS
        return chart.with_axes(
            lambda _: history.percents(gpu.id),
            top=100,
            span_s=(-slots * history.interval_s, 0),
            unit="%",
            size=(width, rows),
            inks=meters.HEAT,
        )


def _columns(gpus: Sequence[Device]) -> list[Column]:
    longest_name = max(text(summaries.device_name(gpu)).width for gpu in gpus)
    return [
        Column("index", len(str(len(gpus) - 1)), right=True),
        Column("name", min(14, longest_name), min(32, longest_name)),
        Column("load bar", 8, 24, expendable=3),
        Column("load", 4, right=True),
        Column("history", 8, 200, expendable=4),
        Column("memory bar", 12, 16, expendable=5),
        Column("memory", 13, right=True),
        Column("temperature", 4, 5, right=True, expendable=1),
        Column("power", 9, 11, right=True, expendable=2),
    ]


def _name(gpu: Device, width: int) -> Line:
    name = summaries.device_name(gpu)
    if len(name) > width:
        name = re.sub(r"^(NVIDIA )?(GeForce )?", "", name)
    return text(name, "strong" if gpu.name else "dim")


def _whereabouts(gpu: Device) -> str:
    parts = [gpu.id, f"driver {units.text(gpu.driver_version)}"]
    if gpu.processes is not None:
        parts.append(f"{len(gpu.processes)} process{'' if len(gpu.processes) == 1 else 'es'}")
    return " · ".join(parts)


def _state(gpu: Device) -> Line:
    return prose.marked("warning" if gpu.state == "denied" else "error", gpu.state)


def _trouble(gpu: Device) -> Line:
    return join([_state(gpu), text(gpu.reason or "", "dim")], 2)


def _load(gpu: Device) -> Line:
    return text("late" if gpu.late_s else units.whole(gpu.util_percent, "%"), "strong")


def _memory(gpu: Device) -> Line:
    return text(units.memory(gpu.memory_used_bytes, gpu.memory_total_bytes))


def _memory_bar(gpu: Device, width: int) -> Line:
    return meters.bar(
        meters.share(gpu.memory_used_bytes, gpu.memory_total_bytes), width, meters.FLOW
    )


def _temperature(gpu: Device) -> Line:
    inks: tuple[Ink, ...] = ("plain", "warn", "bad")
    level = sum((gpu.temperature_c or 0) >= limit for limit in _HOT_C)
    return text(units.whole(gpu.temperature_c, "°C"), inks[level])


def _power(gpu: Device) -> Line:
    return text(units.power(gpu.power_w, gpu.power_limit_w))
