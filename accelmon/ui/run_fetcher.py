"""What the Runs pane needs beyond the snapshot: the selected run's samples, output and sweep."""

import contextlib
import time

from accelmon.model.errors import UserError
from accelmon.model.run import Run
from accelmon.sources.source import Source
from accelmon.text import units
from accelmon.ui.background import SLOW_REQUEST_S, in_background
from accelmon.ui.widgets.view import LiveView

_OUTPUT_LINES = 50


class RunFetcher:
    def __init__(self, pane: LiveView, source: Source) -> None:
        self._pane = pane
        self._state = pane.state
        self._source = source
        self._asked: tuple[str, float] | None = None  # the run's id and when, until the answer
        self._fetched: Run | None = None

    def refresh(self) -> None:
        """Returns at once. The pane is drawn again when the answer comes."""
        state, run = self._state, self._state.selected_run
        if run is None or state.outdated:
            return
        if self._asked and self._asked[0] == run.id:
            if (waited_s := time.monotonic() - self._asked[1]) >= SLOW_REQUEST_S:
                waited = units.duration(round(waited_s))
                state.run_files_note = f"Reading the files of run {run.id}: no answer for {waited}"
        elif run.stoppable or run != self._fetched or (state.sweep and state.sweep.active_run_id):
            if self._asked or run.id not in state.samples:
                state.run_files_note = ""
            self._asked, self._fetched = (run.id, time.monotonic()), None
            in_background(self._pane, "reading a run's files", self._fetch, replace=True)

    async def _fetch(self) -> None:
        asked, state = self._asked, self._state
        try:
            # It may end meanwhile, and a paused replay brings no further snapshot.
            while (run := state.selected_run) and asked and run.id == asked[0]:
                await self._fetch_once(run)
                if run.stoppable == (state.run(run.id) or run).stoppable:
                    break
        finally:
            if self._asked is asked:
                self._asked = None

    async def _fetch_once(self, run: Run) -> None:
        state, source = self._state, self._source
        before = (state.samples, state.output, state.sweep, state.run_files_note)
        try:
            samples = await source.samples(run.id)
            wants_output = run.job.program and not samples
            output = await source.output(run.id, _OUTPUT_LINES) if wants_output else ()
        except UserError as error:
            state.run_files_note = str(error)
        else:
            sweep = None
            with contextlib.suppress(UserError):  # it may have been deleted just now
                sweep = await source.sweep(run.id) if run.job.sweep else None
            state.samples, state.output, state.sweep = {run.id: samples}, output, sweep
            state.run_files_note, self._fetched = "", run
        if before != (state.samples, state.output, state.sweep, state.run_files_note):
            self._pane.redraw()
