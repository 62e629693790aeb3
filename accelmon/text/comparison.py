"""A comparison in words."""

from accelmon.model.comparison import Comparison, Side
from accelmon.model.run import Latency
from accelmon.text import units
from accelmon.text.facts import GAP, Facts, listed


def of_comparison(comparison: Comparison) -> Facts:
    a, b = comparison.a, comparison.b
    changed = [f"{d.name}: {units.text(d.a)} → {units.text(d.b)}" for d in comparison.differences]
    times = [
        *listed("Latency", _changes(a.latency_ms, b.latency_ms)),
        *listed("First token", _changes(a.ttft_ms, b.ttft_ms)),
        *listed("Per token", _changes(a.itl_ms, b.itl_ms)),
    ]
    change = units.joined(
        f"{units.change(comparison.change_percent)} in throughput", span(comparison)
    )
    return [
        ("A", _side(a, comparison.throughput_unit)),
        ("B", _side(b, comparison.throughput_unit)),
        GAP,
        ("Verdict", verdict(comparison)),
        *([("Reason", comparison.reason)] if comparison.reason else [("Change", change), *times]),
        *listed("Set-up", changed or ["the same"]),
        *listed("Note", comparison.notes),
        *listed("Warning", (each for each in comparison.warnings if each != comparison.reason)),
    ]


def verdict(comparison: Comparison) -> str:
    if comparison.verdict == "too short to tell":
        return "too short to tell; measure for 2 s or more, or give three runs for each side"
    if comparison.verdict == "not comparable":
        return "not comparable; these runs do different amounts of work"
    if comparison.verdict in ("faster", "slower"):
        return f"B is {abs(comparison.change_percent):.1f}% {comparison.verdict}"
    return comparison.verdict


def span(comparison: Comparison) -> str:
    low, high = comparison.change_low_percent, comparison.change_high_percent
    if low is None or high is None:
        return ""
    return f"plausibly {units.change(low)} to {units.change(high)}"


def runs(side: Side) -> str:
    return f"{'runs' if len(side.run_ids) > 1 else 'run'} {', '.join(side.run_ids)}"


def _changes(a: Latency, b: Latency) -> list[str]:
    return [
        f"{name} {units.milliseconds(before)} → {units.milliseconds(after)} "
        f"({units.change(100 * (after / before - 1), 0)})"
        for name in ("p50", "p90", "p99")
        if (before := getattr(a, name)) and (after := getattr(b, name))
    ]


def _side(side: Side, unit: str) -> str:
    noise = "" if side.noise_percent is None else f" ± {side.noise_percent:.1f}%"
    return f"{units.rate(side.throughput_fps, unit)}{noise}, {runs(side)}: {side.name}"
