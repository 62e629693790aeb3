"""Quantities as people read them. Every function shows None as a dash."""

import signal
import time

UNKNOWN = "–"
_BYTE_UNITS = (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))


def text(value: object) -> str:
    return UNKNOWN if value is None or value == "" else str(value)


def number(value: float | None) -> str:
    """About three significant digits, with no exponent."""
    if value is None:
        return UNKNOWN
    for least, decimals in ((99.95, 0), (9.995, 1), (0.1, 2), (0.01, 3)):
        if value >= least:
            return f"{value:.{decimals}f}"
    return f"{value:.4f}" if value else "0"


def whole(value: float | None, unit: str = "") -> str:
    return UNKNOWN if value is None else f"{value:.0f}{unit}"


def change(percent: float, decimals: int = 1) -> str:
    """
    >>> change(-0.4, 0), change(-0.4), change(12)
    ('+0%', '-0.4%', '+12.0%')
    """
    return f"{round(percent, decimals) + 0.0:+.{decimals}f}%"


def rate(value: float | None, unit: str) -> str:
    return UNKNOWN if value is None else f"{number(value)} {unit}"


def milliseconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if 0 < value < 0.9995:
        return f"{number(value * 1000)} µs"
    return f"{number(value / 1000)} s" if value >= 9999.5 else f"{number(value)} ms"


def size(size_bytes: int | None) -> str:
    if size_bytes is None:
        return UNKNOWN
    unit, scale = _byte_unit(size_bytes)
    return f"{_scaled(size_bytes, scale)} {unit}"


def memory(used_bytes: int | None, total_bytes: int | None) -> str:
    if total_bytes is None:
        return size(used_bytes)
    unit, scale = _byte_unit(total_bytes)
    used = UNKNOWN if used_bytes is None else _scaled(used_bytes, scale)
    return f"{used}/{_scaled(total_bytes, scale)} {unit}"


def power(draw_w: float | None, limit_w: float | None) -> str:
    return whole(draw_w, " W") if limit_w is None else f"{whole(draw_w)}/{limit_w:.0f} W"


def link_speed(speed_mbps: float | None) -> str:
    if speed_mbps is None:
        return UNKNOWN
    return f"{speed_mbps / 1000:g} Gb/s" if speed_mbps >= 1000 else f"{speed_mbps:g} Mb/s"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 120:
        return f"{round(seconds, 1 if seconds < 10 else 0):g} s"
    if seconds < 7200:
        return f"{round(seconds / 60, 1):g} min"
    return f"{round(seconds / 3600, 1):g} h"


def coarse_duration(seconds: float | None) -> str:
    """It changes at most once a minute, so that an idle screen stays still.

    >>> [coarse_duration(seconds) for seconds in (59, 61, 11520, 12 * 86400)]
    ['<1m', '1m', '3h12m', '12d']
    """
    if seconds is None:
        return UNKNOWN
    hours, minutes = divmod(int(seconds // 60), 60)
    if hours >= 10:
        return f"{hours // 24}d" if hours >= 48 else f"{hours}h"
    return f"{hours}h{minutes:02}m" if hours else f"{minutes or '<1'}m"


def clock(unix_s: float | None, pattern: str = "%H:%M:%S") -> str:
    try:
        return UNKNOWN if unix_s is None else time.strftime(pattern, time.localtime(unix_s))
    except (OverflowError, OSError, ValueError):
        return UNKNOWN


def date_and_clock(unix_s: float | None) -> str:
    return clock(unix_s, "%Y-%m-%d %H:%M:%S")


def when(unix_s: float, now_unix_s: float) -> str:
    """The time of day if that leaves no doubt, else the date. Always eight characters."""
    return clock(unix_s) if now_unix_s - unix_s < 20 * 3600 else clock(unix_s, "%b %d").rjust(8)


def count(how_many: int, noun: str) -> str:
    return f"{how_many} {noun}{'' if how_many == 1 else 's'}"


def signal_name(signal_number: int) -> str:
    try:
        return signal.Signals(signal_number).name
    except ValueError:
        return f"signal {signal_number}"


def _byte_unit(size_bytes: int) -> tuple[str, int]:
    return next(((unit, scale) for unit, scale in _BYTE_UNITS if size_bytes >= scale), ("B", 1))


def _scaled(size_bytes: int, scale: int) -> str:
    value = size_bytes / scale
    return f"{value:.1f}" if scale >= 2**30 and value < 99.95 else f"{value:.0f}"


def joined(*parts: object, gap: str = ", ") -> str:
    """Only the parts that are known."""
    return gap.join(str(part) for part in parts if part)
