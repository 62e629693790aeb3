"""Results as tables for people: units in the titles, few digits, and no empty column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from accelmon.model import sweep as sweep_model
from accelmon.model.comparison import Comparison
from accelmon.model.event import Event
from accelmon.model.run import Run
from accelmon.model.snapshot import Snapshot
from accelmon.model.sweep import CellResult, SweepResult
from accelmon.text import comparison as comparison_text
from accelmon.text import summaries, units
from accelmon.text import sweep as sweep_text


@dataclass(frozen=True)
class ResultColumn:
    title: str
    cells: Sequence[str]  # an empty one is unknown
    is_numeric: bool = False


@dataclass(frozen=True)
class ResultTable:
    columns: Sequence[ResultColumn]
    notes: Sequence[str] = ()  # sentences that go below it


def of_runs(runs: Sequence[Run]) -> ResultTable:
    def words(title: str, values: Iterable[object]) -> ResultColumn:
        return ResultColumn(title, [str(value or "") for value in values])

    return _table(
        ResultColumn("Run", [run.id for run in runs], is_numeric=True),
        words("Started", (units.clock(run.shown_start_time, "%Y-%m-%d %H:%M") for run in runs)),
        words("What", (run.name for run in runs)),
        words("Device", (summaries.run_device(run).strip(units.UNKNOWN) for run in runs)),
        words("Precision", (run.precision for run in runs)),
        ResultColumn("Batch", [str(run.batch or "") for run in runs], is_numeric=True),
        _rates([(run.throughput_fps, run.throughput_unit) for run in runs]),
        *_latencies([(run.latency_ms.p50, run.latency_ms.p99) for run in runs]),
        _times("First token", [run.ttft_ms.p50 for run in runs]),
        _times("Per token", [run.itl_ms.p50 for run in runs]),
        words("Result", map(_result, runs)),
    )


def of_sweep(sweep: SweepResult) -> ResultTable:
    """In the grid's order, with a column for each axis."""
    varied = sweep_model.varied(sweep.cells)
    axes = [
        ResultColumn(axis, [own[axis] for own in varied]) for axis in (varied[0] if varied else ())
    ]
    return _table(
        *axes or [ResultColumn("What", [sweep.name] * len(varied))],
        ResultColumn("Group", _groups(sweep.cells)),
        *figures(sweep.cells),
        ResultColumn("Result", [sweep_text.remark(cell) or cell.state for cell in sweep.cells]),
        notes=sweep.conclusions,
    )


def figures(cells: Sequence[CellResult]) -> list[ResultColumn]:
    noises = ["" if c.noise_percent is None else f"±{c.noise_percent:.0f}%" for c in cells]
    columns = (
        _rates([(cell.rate, cell.rate_unit) for cell in cells]),
        ResultColumn("Noise", noises, is_numeric=True),
        *_latencies([(cell.latency_p50_ms, cell.latency_p99_ms) for cell in cells]),
        _times("First token", [cell.ttft_p50_ms for cell in cells]),
        _times("Per token", [cell.itl_p50_ms for cell in cells]),
    )
    return [column for column in columns if any(column.cells)]


def of_comparison(comparison: Comparison) -> ResultTable:
    a, b, unit = comparison.a, comparison.b, comparison.throughput_unit
    rates = [grouped(side.throughput_fps) for side in (a, b)]
    rows = [(f"Throughput ({unit})", *rates, units.change(comparison.change_percent))]
    for what, title in (("latency", "Latency"), ("ttft", "First token"), ("itl", "Per token")):
        before, after = (getattr(side, f"{what}_ms") for side in (a, b))
        for rank in ("p50", "p90", "p99"):
            if (old := getattr(before, rank)) and (new := getattr(after, rank)):
                times = _times(f"{title} {rank}", [old, new], like=[before.p50, after.p50])
                rows.append((times.title, *times.cells, units.change(100 * (new / old - 1))))
    rows += [(each.name, each.a or "", each.b or "", "") for each in comparison.differences]
    names, first, second, changes = zip(*rows, strict=True)
    verdict = comparison_text.verdict(comparison)
    span = comparison_text.span(comparison)
    return _table(
        ResultColumn("", names),
        ResultColumn(f"A: {comparison_text.runs(a)}", first, is_numeric=True),
        ResultColumn(f"B: {comparison_text.runs(b)}", second, is_numeric=True),
        ResultColumn("Change", () if comparison.reason else changes, is_numeric=True),
        notes=(
            f"{units.joined(verdict[0].upper() + verdict[1:], span)}.",
            *comparison.warnings,
            *comparison.notes,
        ),
    )


def of_devices(snapshots: Sequence[Snapshot]) -> ResultTable:
    hosts = [snapshot.host for snapshot in snapshots for _ in snapshot.devices]
    devices = [device for snapshot in snapshots for device in snapshot.devices]
    readings = [summaries.main_readings(device) for device in devices]
    return _table(
        ResultColumn("Host", hosts),
        ResultColumn("Device", [summaries.device_label(device) for device in devices]),
        ResultColumn("Name", [device.name or "" for device in devices]),
        ResultColumn("State", [summaries.device_state(device) for device in devices]),
        *(
            ResultColumn(title, [each[at] for each in readings], is_numeric=True)
            for at, title in enumerate(("Load", "Memory", "Temperature", "Power"))
        ),
    )


def of_events(events: Sequence[Event]) -> ResultTable:
    return _table(
        ResultColumn("Time", [units.date_and_clock(event.time) for event in events]),
        ResultColumn("Host", [event.host for event in events]),
        ResultColumn("Level", [event.level for event in events]),
        ResultColumn("What", [event.title for event in events]),
    )


def grouped(value: float | None) -> str:
    """
    >>> grouped(12345.678), grouped(12.345), grouped(None)
    ('12,346', '12.3', '')
    """
    return "" if value is None else f"{value:,.0f}" if value >= 1000 else units.number(value)


def time_unit(values_ms: Iterable[float | None]) -> tuple[str, float]:
    """One that suits them all, and how many milliseconds it is."""
    known = [value for value in values_ms if value] or [1]
    return ("s", 1000) if min(known) >= 1000 else ("µs", 0.001) if max(known) < 1 else ("ms", 1)


def _groups(cells: Sequence[CellResult]) -> list[str]:
    """Empty unless some do different work, and so can't be compared."""
    are_several = len({cell.group for cell in cells} - {None}) > 1
    return [str(c.group + 1) if are_several and c.group is not None else "" for c in cells]


def _rates(rates: Sequence[tuple[float | None, str]]) -> ResultColumn:
    if len(used := {unit for rate, unit in rates if rate is not None}) == 1:
        return ResultColumn(
            f"Throughput ({used.pop()})", [grouped(r) for r, _ in rates], is_numeric=True
        )
    cells = ["" if rate is None else f"{grouped(rate)} {unit}" for rate, unit in rates]
    return ResultColumn("Throughput", cells, is_numeric=True)


def _latencies(
    pairs_ms: Sequence[tuple[float | None, float | None]],
) -> tuple[ResultColumn, ResultColumn]:
    medians, tails = ([pair[at] for pair in pairs_ms] for at in (0, 1))
    return _times("Latency p50", medians), _times("p99", tails, like=medians)


def _times(
    title: str, values_ms: Sequence[float | None], like: Sequence[float | None] = ()
) -> ResultColumn:
    unit, size_ms = time_unit(like if any(like) else values_ms)
    cells = [grouped(value and value / size_ms) for value in values_ms]
    return ResultColumn(f"{title} ({unit})", cells, is_numeric=True)


def _result(run: Run) -> str:
    outcome = sweep_model.outcome(run)
    return units.joined(
        summaries.state_word(run),
        outcome not in (sweep_model.WORKS, run.state) and outcome,
        run.stalls and units.count(len(run.stalls), "stall"),
        sweep_model.shared_its_device(run) and "shared",
    )


def _table(*columns: ResultColumn, notes: Sequence[str] = ()) -> ResultTable:
    return ResultTable([column for column in columns if any(column.cells)] or columns, notes)
