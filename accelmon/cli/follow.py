"""Staying with a run until it ends, with progress on standard error."""

import contextlib
import os
import signal
import sys
import time

from accelmon.cli import exit_codes, output
from accelmon.model.job import Job
from accelmon.model.run import Run
from accelmon.runs import control
from accelmon.runs.store import RunStore
from accelmon.text import summaries, units
from accelmon.text.safe import printable

LOOK_EVERY_S = 0.1
_LOG_EVERY_S = 5
_BAR_CELLS = 16


def start_and_follow(job: Job, *, detach: bool, as_json: bool) -> int:
    interruptions: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):  # before the start, so that none is missed
        signal.signal(number, lambda number, _: interruptions.append(number))
    store = RunStore()
    run = control.start(store, job)
    if detach:
        output.print_run(run, as_json=as_json)
        return exit_codes.DONE

    output.note(f"Run {run.id}: {run.name} on {run.device}. Ctrl-C stops it and keeps the result.")
    with contextlib.closing(ProgressLine()) as line:
        while (run := store.read(run.id)).active:
            if interruptions and run.state != "stopping":
                control.request_stop(store, run.id)
            line.show(run)
            time.sleep(LOOK_EVERY_S)
    output.print_run(run, as_json=as_json)
    if interruptions:
        return exit_codes.of_signal(interruptions[0])
    return {
        "finished": exit_codes.DONE,
        "stopped": exit_codes.INTERRUPTED,
        "killed": exit_codes.KILLED_AS_HUNG,
    }.get(run.state, exit_codes.FAILED)


class ProgressLine:
    """Redraws one line on a terminal. Into a log it writes a line now and then."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._shown = ""
        self._logged: tuple[object, ...] = ()

    def show(self, run: Run) -> None:
        text = _describe(run, with_bar=self._redraws)
        if not self._redraws:
            stage = (run.state, run.phase, run.measured_s and run.measured_s // _LOG_EVERY_S)
            if stage != self._logged:
                output.note(text)
            self._logged = stage
        elif text != self._shown:
            self._draw(text)

    def close(self) -> None:
        if self._shown:
            self._draw("")

    def _draw(self, text: str) -> None:
        self._shown = text
        with contextlib.suppress(OSError):
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r{printable(text)[: columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)


def _describe(run: Run, *, with_bar: bool) -> str:
    parts = [run.phase if run.state == "running" else summaries.run_state(run)]
    if run.measured_s is not None:
        if with_bar:
            parts.append(("━" * round(run.fraction_done * _BAR_CELLS)).ljust(_BAR_CELLS, "·"))
        parts += [
            summaries.run_progress(run),
            units.fps(run.current_fps),
            f"p50 {units.milliseconds(run.latency_ms.p50)}",
            f"p99 {units.milliseconds(run.latency_ms.p99)}",
        ]
    return "  ".join(parts)
