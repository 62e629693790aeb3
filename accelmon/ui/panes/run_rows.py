"""Runs as rows of a table."""

from collections.abc import Callable, Sequence

from accelmon.model.run import Run
from accelmon.text import summaries, sweep, units
from accelmon.text.log_prefix import without_prefix
from accelmon.text.safe import shorten
from accelmon.ui.draw import meters
from accelmon.ui.draw.columns import Column, Table
from accelmon.ui.draw.line import Ink, Line, join, text

STATE_INKS: dict[str, Ink] = {
    "running": "good",
    "finished": "plain",
    "stopped": "plain",
    "stalled": "bad",
    "failed": "bad",
    "killed": "bad",
}
_WIDE = 110


class RunTable:
    def __init__(self, runs: Sequence[Run], width: int, now_unix_s: float) -> None:
        self._now_unix_s = now_unix_s
        self._mixed_units = any(run.throughput_unit != "FPS" for run in runs)

        def widest(cell: Callable[[Run], Line], min_width: int) -> int:
            return max([min_width, *(cell(run).width for run in runs)])

        device_width = widest(_device, 6)
        name_width = widest(lambda run: _link(run) + text(run.name), 4)
        name_least = 18 if width >= 74 and any(run.job.sweep for run in runs) else 13
        rate_title = "rate" if self._mixed_units else "FPS"
        counts = [
            Column("step", widest(_step, 4), right=True),
            Column("left", widest(_time_left, 0), right=True, drop_order=1, title=""),
        ]
        has_steps = any(run.step is not None or summaries.time_left(run) for run in runs)
        columns = [
            Column("#", widest(lambda run: text(run.id), 1), right=True),
            Column("started", 8 if width >= _WIDE else width, drop_order=5),
            Column("what", min(name_least, name_width), min(40, name_width)),
            Column("device", min(12, device_width), min(30, device_width)),
            Column("state", 8, 15 if width >= _WIDE else 8),
            Column("progress", 8, 200, drop_order=4),
            *(column for column in counts if has_steps and column.min_width),
            Column("elapsed", widest(self._elapsed, 7), right=True, title=""),
            Column("rate", widest(self._rate, 4), right=True, title=rate_title),
            Column("p50", 7, right=True, drop_order=2),
            Column("p99", 7, right=True, drop_order=3),
        ]
        self._width, self._table = width, Table(columns, width)
        self.header = self._table.header

    def row(self, run: Run) -> Line:
        link = _link(run)
        room = max(1, self._table.widths["what"] - link.width)
        is_own_name = run.job.name and not run.job.sweep
        name = shorten(run.name, room) if is_own_name else sweep.cut_name(run, room)
        cells = {
            "#": text(run.id, "dim"),
            "started": text(units.when(run.shown_start_time, self._now_unix_s), "dim"),
            "what": link + text(name, "strong" if run.active else "plain"),
            "device": _device(run),
        }
        room = self._width - self._table.row(cells).width - self._table.gap
        if note := _stall_or_pause(run, room):
            return self._table.row_ending_in(cells, note)
        cells["state"] = text(_stage(run), STATE_INKS.get(run.state, "warn"))
        if remark := _remark(run, self._now_unix_s):
            return self._table.row_ending_in(cells, remark)
        bar = meters.bar(
            run.progress_percent, 100, self._table.widths.get("progress", 0), meters.FLOW
        )
        cells |= {
            "progress": bar if run.active else bar.inked("dim"),
            "step": _step(run),
            "left": _time_left(run),
            "elapsed": self._elapsed(run),
            "rate": self._rate(run),
            "p50": text(units.milliseconds(run.latency_ms.p50)),
            "p99": text(units.milliseconds(run.latency_ms.p99)),
        }
        return self._table.row(cells)

    def _elapsed(self, run: Run) -> Line:
        return text(summaries.run_progress(run, self._now_unix_s), "dim")

    def _rate(self, run: Run) -> Line:
        rate = run.current_fps if run.active and run.current_fps is not None else run.throughput_fps
        unit = text(run.throughput_unit if self._mixed_units and rate is not None else "", "dim")
        stalled = text("▲" if run.stalls else "", "warn")
        return stalled + join([text(units.number(rate), "strong"), unit])


def _link(run: Run) -> Line:
    """Which attempt it is."""
    return text(f"{run.attempt}/{run.max_attempts} ", "dim") if run.has_other_attempts else Line()


def _device(run: Run) -> Line:
    """The device that does the work, once that is known."""
    fell_back = any(finding.id == "device-fallback" for finding in run.findings)
    name = "+".join(run.execution_devices or ()) or units.text(run.device)
    device = text(f"▲{name}", "warn") if fell_back else text(name)
    return join([device, text(run.precision or "", "dim")])


def _stage(run: Run) -> str:
    if run.state == "stalled":
        return "STALLED"
    is_plain = run.job.program and run.phase in ("start", "measure")
    return run.phase if run.state == "running" and not is_plain else summaries.state_word(run)


def _step(run: Run) -> Line:
    return text(summaries.step_count(run))


def _time_left(run: Run) -> Line:
    return text(summaries.time_left(run), "dim")


def _stall_or_pause(run: Run, room: int) -> Line:
    """In place of the state and all after it. The step is there only if the rest still fits."""
    step = text(summaries.step(run), "dim")
    if run.state == "stalled" and run.stalls:
        stall = run.stalls[-1]
        length = text(f"STALLED {units.duration(stall.duration_s)}", "bad")
        parts = [length, step, text(summaries.culprit(stall), "bad")]
    elif pause := summaries.pause(run):
        parts = [text(pause), step]
    else:
        return Line()
    whole = join(parts, 2)
    return whole if whole.width <= room else join((part for part in parts if part is not step), 2)


def _remark(run: Run, now_unix_s: float) -> Line:
    """Shown in place of figures that are missing or would mislead."""
    if run.stop_is_held:
        return text("waits for a Myriad's boot", "warn")
    if run.active and run.next_signal:
        return text(f"{summaries.grace(run)}; s again: now", "warn")
    if run.waiting:
        return text(run.waiting if run.state == "queued" else summaries.run_wait(run), "warn")
    if run.worker_alive:
        return text("worker still runs; s stops it", "warn")
    again = run.restarted_as and f"→ run {run.restarted_as}:"
    if run.fatal_line:
        cause = summaries.known_cause(run)
        words = units.joined(cause, without_prefix(run.fatal_line.text), gap=" · ")
        return text(units.joined(again, words, gap=" "), "dim")
    if run.went_wrong and run.findings and run.throughput_fps is None:
        return text(units.joined(again, run.findings[0].title, gap=" "), "dim")
    if run.state == "running" and summaries.lacks_progress(run):
        return text(f"{summaries.run_progress(run, now_unix_s)}, {summaries.NO_PROGRESS}", "dim")
    return Line()
