"""One run in full, with its output, and the keys that act on it."""

from collections.abc import Callable, Sequence

from accelmon.model import keys
from accelmon.model.errors import UserError
from accelmon.model.run import Run
from accelmon.sources.source import Source
from accelmon.text import facts
from accelmon.ui.background import in_background
from accelmon.ui.keys import bindings, hint
from accelmon.ui.screens.details import Details
from accelmon.ui.state import State

_OUTPUT_LINES = 1000

_Act = Callable[[Callable[[], Run]], None]


class RunDetails(Details):
    """It opens with what the list knows. The rest follows when the source answers."""

    BINDINGS = bindings([keys.STOP, keys.RERUN, keys.WHY])

    def __init__(
        self,
        state: State,
        source: Source,
        run: Run,
        *,
        stop: _Act,
        rerun: _Act,
        why: Callable[[Run], None],
    ) -> None:
        super().__init__(state, f"Run {run.id}", self._facts)
        self._state, self._source, self._run = state, source, run
        self._stop_run, self._rerun, self._why = stop, rerun, why
        self._output: Sequence[str] = ["reading…"]
        self._read_error: facts.Facts = []
        usable = [keys.STOP, keys.RERUN, keys.WHY] if run.stoppable else [keys.RERUN]
        usable = [key for key in usable if key is keys.WHY or not state.readonly]
        self._view.keys = " · ".join([*(str(hint(key)) for key in usable), self._view.keys])

    def on_mount(self) -> None:
        in_background(self, "reading a run", self._read_run)
        in_background(self, "reading a run's output", self._read_output)

    def action_stop(self) -> None:
        self._stop_run(self._current)

    def action_why(self) -> None:
        self._why(self._current())

    def action_rerun(self) -> None:
        if self.is_active:
            self._rerun(self._current)
            while len(self.app.screen_stack) > 1:  # to where the new run shows
                self.app.pop_screen()

    def _current(self) -> Run:
        return (self._run.stoppable and self._state.run(self._run.id)) or self._run

    def _facts(self) -> facts.Facts:
        tail = [facts.GAP, *facts.listed("Output", self._output)] if self._output else []
        return self._read_error + facts.of_run(self._current()) + tail

    async def _read_run(self) -> None:
        try:
            self._run = await self._source.run(self._run.id)
        except UserError as error:
            self._read_error = [("Warning", str(error))]
        self._view.redraw()

    async def _read_output(self) -> None:
        try:
            self._output = await self._source.output(self._run.id, _OUTPUT_LINES)
        except UserError as error:
            self._output = [f"not read: {error}"]
        self._view.redraw()
