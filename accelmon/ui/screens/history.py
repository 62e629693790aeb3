"""All runs, newest first. Only the rows in sight are ever drawn."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from accelmon.model.errors import UserError
from accelmon.model.run import Run
from accelmon.sources.source import Source
from accelmon.text import units
from accelmon.ui.draw.line import Line, join, key_hint, text
from accelmon.ui.panes.edges import TopLine
from accelmon.ui.panes.pane import ListPane
from accelmon.ui.panes.run_rows import RunTable
from accelmon.ui.panes.view import LiveView
from accelmon.ui.requests import Requests
from accelmon.ui.screens.fields import Field
from accelmon.ui.state import State

_FIRST_PAGE = 200


class HistoryPane(ListPane[Run]):
    TITLE = "History"

    def __init__(self, state: State, requests: Requests) -> None:
        super().__init__(state)
        self._requests = requests
        self._all: Sequence[Run] = ()
        self._matching: Sequence[Run] = ()
        self._words: list[str] = []
        self.note = "reading…"

    def show(self, runs: Sequence[Run] | None = None, query: str | None = None) -> None:
        self._all = self._all if runs is None else runs
        if query is not None:
            self._words, self._cursor = query.lower().split(), 0
        self._matching = [run for run in self._all if self._matches(run)]
        self.redraw()

    def items(self) -> Sequence[Run]:
        return self._matching

    def why_empty(self) -> str:
        return self.note or ("No run matches." if self._all else "No runs yet.")

    def selected(self) -> Run | None:
        return self._current(self._matching[self.cursor]) if self._matching else None

    def action_details(self) -> None:
        if run := self.selected():
            self._requests.open(run)

    def draw_items(self, items: Sequence[Run], width: int, height: int) -> list[Line]:
        nearby = items[max(0, self.cursor - height) : self.cursor + height]
        table = RunTable([*map(self._current, nearby)], width - 2, self.state.snapshot.time)
        rows = self.scrolled(
            lambda run: [table.row(self._current(run))],
            room=height - 1,
            top=1,
            remark=self.note,
            always_mark=True,
        )
        return [text(" ") + table.header(), *rows]

    def _current(self, run: Run) -> Run:
        return self.state.run(run.id) or run

    def _matches(self, run: Run) -> bool:
        if not self._words:
            return True
        date = units.date_and_clock(run.start_time)
        known = (run.id, run.name, run.state, run.device or "", date, *run.command_line)
        haystack = " ".join([*known, *(finding.id for finding in run.findings)]).lower()
        return all(word in haystack for word in self._words)


class HistoryKeys(LiveView):
    def draw(self, width: int, height: int) -> list[Line]:
        keys = [
            key_hint("esc", "back", "screen.back"),
            key_hint("enter", "details and output", "screen.details"),
            key_hint("r", "rerun", "screen.rerun"),
            key_hint("s", "stop", "screen.stop"),
            key_hint("/", "filter", "screen.filter"),
        ]
        return [text(" ") + join(keys, 3)]


class History(Screen[None]):
    AUTO_FOCUS = "HistoryPane"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,h", "back"),
        Binding("slash", "filter"),
        Binding("r", "rerun"),
        Binding("s", "stop"),
        Binding("q", "app.quit"),
    ]

    def __init__(self, state: State, source: Source, requests: Requests) -> None:
        super().__init__()
        self._state = state
        self._source = source
        self._requests = requests
        self._pane = HistoryPane(state, requests)
        self._pane.border_title = "History"
        self._filter = Field("", "words in a run's name, command, device, state or date")
        self._filter.display = False

    def compose(self) -> ComposeResult:
        yield from (TopLine(self._state), self._pane, self._filter)
        yield HistoryKeys(self._state)

    def on_mount(self) -> None:
        self.run_worker(self._load())

    async def _load(self) -> None:
        try:
            self._pane.show(await self._source.history(_FIRST_PAGE))
            runs = await self._source.history(None)
        except UserError as error:
            self._pane.note = str(error)
            self._pane.redraw()
        else:
            self._pane.note = ""
            self._pane.show(runs)

    def on_input_changed(self) -> None:
        self._pane.show(query=self._filter.value)

    def on_input_submitted(self) -> None:
        self.set_focus(self._pane)

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_back(self) -> None:
        if self._filter.display:
            self._filter.value, self._filter.display = "", False
            self.set_focus(self._pane)
        else:
            self.dismiss()

    def action_details(self) -> None:
        self._pane.action_details()

    def action_stop(self) -> None:
        self._requests.stop(self._pane.selected)

    def action_rerun(self) -> None:
        if run := self._pane.selected():
            self._requests.rerun(lambda: run)
            self.dismiss()
