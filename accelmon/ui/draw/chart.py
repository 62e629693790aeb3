"""Area charts in braille, which gives each cell two columns of four dots."""

import functools
import math
from collections.abc import Callable, Sequence

from accelmon.ui.draw.line import Ink, Line, text
from accelmon.ui.draw.meters import shade

DOTS_ACROSS = 2
_DOTS_UP = 4
# The bits that light the lowest 0 to 4 dots of a cell's left and right column.
_LEFT = (0x00, 0x40, 0x44, 0x46, 0x47)
_RIGHT = (0x00, 0x80, 0xA0, 0xB0, 0xB8)
_GLYPHS = [[chr(0x2800 + left + right) for right in _RIGHT] for left in _LEFT]
_GLYPHS[0][0] = " "
_TIME_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)

Values = Sequence[float | None]


def area(values: Values, top: float, width: int, height: int, inks: Sequence[Ink]) -> list[Line]:
    """The newest values against the right edge. Zero keeps one dot; unknown has none."""
    columns = max(0, width) * DOTS_ACROSS
    newest = [None] * (columns - len(values)) + list(values[max(0, len(values) - columns) :])
    dots = [0 if v is None else max(1, round(v / top * height * _DOTS_UP)) for v in newest]
    cells = [
        _column(left, right, height) for left, right in zip(dots[::2], dots[1::2], strict=True)
    ]
    rows = map("".join, zip(*cells, strict=True)) if cells else [""] * height
    return [text(row, shade((height - y - 0.5) / height, inks)) for y, row in enumerate(rows)]


@functools.lru_cache(maxsize=1024)
def _column(left_dots: int, right_dots: int, height: int) -> str:
    """One cell's width of a chart, from the top down."""

    def lit(dots: int, row: int) -> int:
        return max(0, min(dots - row * _DOTS_UP, _DOTS_UP))

    return "".join(_GLYPHS[lit(left_dots, r)][lit(right_dots, r)] for r in reversed(range(height)))


def with_axes(
    values_for: Callable[[int], Values],
    *,
    top: float,
    span_s: Callable[[int], tuple[float, float]],
    unit: str,
    size: tuple[int, int],
    inks: Sequence[Ink],
) -> list[Line]:
    """A chart with both scales. `values_for(n)` gives n values spread evenly over `span_s(n)`."""
    width, height = size
    rows = max(1, height - 1)  # the time axis is the first thing to go
    unused = rows % 2 if rows > 6 else 0  # an even count gives the scale a middle
    rows -= unused
    # A label names the value at the top edge of its row.
    parts = next((n for n in (4, 2) if rows >= 2 * n and rows % n == 0), 1)
    labels = {rows * step // parts: _short(top * (1 - step / parts)) for step in range(parts)}
    labels[0] += unit
    margin = max(map(len, labels.values()))
    plot_width = width - margin - 2
    if height < 1 or plot_width < 1:
        return []
    dots_across = plot_width * DOTS_ACROSS
    plot = area(values_for(dots_across), top, plot_width, rows, inks)
    lines = [
        text(f"{labels.get(row, ''):>{margin}} {'┤' if row in labels else '│'}", "dim") + dots
        for row, dots in enumerate(plot)
    ]
    axis = text(f"{'0':>{margin}} └{_time_axis(*span_s(dots_across), plot_width)}", "dim")
    return [*[Line()] * unused, *lines, axis][:height]


def round_up(value: float) -> float:
    """A round number for the top of a scale."""
    if value <= 0:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(value))
    steps = (1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10)
    return next((step * magnitude for step in steps if step * magnitude >= value), value)


def _short(value: float) -> str:
    return f"{value / 1000:g}k" if value >= 10_000 else f"{value:.4g}"


def _time_axis(start_s: float, end_s: float, width: int) -> str:
    """A rule with each time written into it, just left of its tick."""
    cells = ["─"] * width
    cells_per_s = width / (end_s - start_s)
    step_s = next((s for s in _TIME_STEPS_S if s * cells_per_s >= 12), _TIME_STEPS_S[-1])
    for tick in range(math.floor(start_s / step_s) + 1, math.floor(end_s / step_s) + 1):
        label = f" {_time_label(tick * step_s, step_s)} ┴"
        end = round((tick * step_s - start_s) * cells_per_s)
        if len(label) <= end <= width:
            cells[end - len(label) : end] = label
    return "".join(cells)


def _time_label(seconds: int, step_s: int) -> str:
    if seconds == 0:
        return "now"
    return f"{seconds // 60} min" if step_s >= 60 else f"{seconds} s"
