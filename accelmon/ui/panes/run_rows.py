"""Runs as rows of a table."""

from collections.abc import Sequence

from accelmon.model.run import Run
from accelmon.text import summaries, units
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
_TITLES = {
    "id": "#",
    "started": "started",
    "model": "model",
    "device": "device",
    "state": "state",
    "bar": "progress",
    "fps": "FPS",
    "p50": "p50",
    "p99": "p99",
}


class RunTable:
    def __init__(self, runs: Sequence[Run], width: int, now_unix_s: float) -> None:
        self._now_unix_s = now_unix_s
        device_width = max(6, *(_device(run).width for run in runs))
        name_width = max(5, *(text(run.name).width for run in runs))
        self._table = Table(
            [
                Column("id", max(len(run.id) for run in runs), right=True),
                Column("started", 8 if width >= 110 else width, expendable=4),
                Column("model", min(13, name_width), min(40, name_width)),
                Column("device", min(12, device_width), min(30, device_width)),
                Column("state", 8, 15 if width >= 110 else 9),
                Column("bar", 8, 200, expendable=3),
                Column(
                    "elapsed", max(len(summaries.run_progress(run)) for run in runs), right=True
                ),
                Column("fps", 5, 6, right=True),
                Column("p50", 7, 8, right=True, expendable=1),
                Column("p99", 7, 8, right=True, expendable=2),
            ],
            width,
        )

    def header(self) -> Line:
        return self._table.header(_TITLES)

    def row(self, run: Run) -> Line:
        cells = {
            "id": text(run.id, "dim"),
            "started": text(units.when(run.start_time, self._now_unix_s), "dim"),
            "model": text(run.name, "strong" if run.active else "plain"),
            "device": _device(run),
            "state": text(_stage(run), STATE_INKS.get(run.state, "warn")),
        }
        if run.findings and run.throughput_fps is None and not run.active:
            return self._table.row_ending_in(cells, text(run.findings[0].title, "dim"))
        bar = meters.bar(run.fraction_done, self._table.widths.get("bar", 0), meters.FLOW)
        cells |= {
            "bar": bar if run.active else bar.inked("dim"),
            "elapsed": text(summaries.run_progress(run), "dim"),
            "fps": text(
                units.number(run.current_fps if run.active else run.throughput_fps), "strong"
            ),
            "p50": text(units.milliseconds(run.latency_ms.p50)),
            "p99": text(units.milliseconds(run.latency_ms.p99)),
        }
        return self._table.row(cells)


def _device(run: Run) -> Line:
    """The one that does the work, once that is known."""
    fell_back = any(finding.id == "device-fallback" for finding in run.findings)
    name = "+".join(run.execution_devices or (run.device,))
    device = text(f"▲{name}", "warn") if fell_back else text(name)
    return join([device, text(run.precision or "", "dim")])


def _stage(run: Run) -> str:
    return run.phase if run.state == "running" else run.state
