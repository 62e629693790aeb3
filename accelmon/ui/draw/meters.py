"""Bars and one-line histories."""

from collections.abc import Sequence
from itertools import groupby

from accelmon.ui.draw.line import Ink, Line, join, text

HEAT: tuple[Ink, ...] = ("heat-0", "heat-1", "heat-2", "heat-3", "heat-4")
FLOW: tuple[Ink, ...] = ("flow-0", "flow-1", "flow-2", "flow-3")
_LEVELS = "▁▂▃▄▅▆▇"  # no full block, which would merge with the line above


def shade(fraction: float, inks: Sequence[Ink]) -> Ink:
    return inks[max(0, min(int(fraction * len(inks)), len(inks) - 1))]


def share(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def bar(fraction: float | None, width: int, inks: Sequence[Ink] = HEAT) -> Line:
    """Unknown draws no track at all, so that it can't be taken for zero."""
    if fraction is None:
        return text(" " * width)
    filled = round(max(0, min(fraction, 1)) * width)
    cells = [("■", shade((cell + 0.5) / width, inks)) for cell in range(filled)]
    return _merged(cells) + text("·" * (width - filled), "dim")


def sparkline(fractions: Sequence[float | None], width: int) -> Line:
    """The newest values, against the right edge. Unknown ones are gaps."""
    cells: list[tuple[str, Ink]] = [
        (" ", "plain")
        if fraction is None
        else (_LEVELS[round(max(0, min(fraction, 1)) * 6)], shade(fraction, HEAT))
        for fraction in fractions[max(0, len(fractions) - width) :]
    ]
    return _merged(cells).fit(width, right=True)


def _merged(cells: Sequence[tuple[str, Ink]]) -> Line:
    runs = groupby(cells, key=lambda cell: cell[1])
    return join((text("".join(glyph for glyph, _ in run), ink) for ink, run in runs), gap=0)
