"""The dialog behind `n`: what the next run will be."""

import shlex
from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Label

from accelmon.jobs import building, engines
from accelmon.jobs.options import OPTIONS
from accelmon.model.errors import UserError
from accelmon.model.job import HINTS, Benchmark, Job, Sweep
from accelmon.sources.source import Source
from accelmon.ui.background import in_background
from accelmon.ui.draw import prose
from accelmon.ui.draw.line import Line, join, key_hint
from accelmon.ui.input_order import keep_type_ahead
from accelmon.ui.screens.dialog import Dialog
from accelmon.ui.state import State
from accelmon.ui.widgets.fields import Choice, Field, PathField
from accelmon.ui.widgets.view import LiveView

_GRID = ("devices", "batches", "repeat")
_FIELDS = {
    "benchmark": ("device", "model", "hint", "duration", "shape", "engine"),
    "command": ("command", "on device", "pauses", "kill after"),
    "sweep": ("model", "duration", "shape", "engine", *_GRID, "hints", "streams"),
    "command sweep": ("command", *_GRID, "pauses", "kill after"),
}

# The option behind each row. The grid's rows hold lists of its values.
_OPTIONS = {"on device": "device", "duration": "duration_s", "pauses": "longest_pause_s"}
_OPTIONS |= {"kill after": "kill_after_s", "devices": "device", "batches": "batch", "hints": "hint"}


class Decision(NamedTuple):
    job: Job
    start: bool


class FormNotes(LiveView):
    """Path matches or an error, above the dialog's keys."""

    error = ""
    matches = ""
    checking = False

    def draw(self, width: int, height: int) -> list[Line]:
        notes = (
            prose.wrap(f"✖ {self.error}", width, "bad")
            if self.error
            else prose.wrap("Checking…" if self.checking else self.matches, width, "dim")
        )
        keys = [
            key_hint("enter", "save", "screen.submit(False)"),
            key_hint("ctrl+s", "save and start", "screen.submit(True)"),
            key_hint("esc", "cancel", "screen.cancel"),
        ]
        return [*(notes + [Line()] * height)[: height - 1], join(keys, 3)]


class JobForm(Dialog[None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel"),
        Binding("enter", "submit(False)", priority=True),
        Binding("ctrl+s", "submit(True)"),
        Binding("up", "app.focus_previous"),
        Binding("down", "app.focus_next"),
    ]

    def __init__(
        self, state: State, source: Source, first_field: str, decided: Callable[[Decision], None]
    ) -> None:
        super().__init__()
        self._decided = decided
        job = state.job
        benchmark = job.benchmark or Benchmark()
        self._state = state
        self._source = source
        kind = list(_FIELDS)[bool(job.program) + 2 * bool(job.sweep)]
        self._kind = Choice(state, lambda: list(_FIELDS), kind)
        self._engine = Choice(state, lambda: list(engines.ENGINES), benchmark.engine)
        sweep = job.sweep or Sweep()
        self._grid = {
            "devices": Field(" ".join(sweep.devices), "such as CPU GPU; in a command, {device}"),
            "batches": Field(
                " ".join(map(str, sweep.batches)), "such as 1 2 4; in a command, {batch}"
            ),
            "hints": Field(" ".join(sweep.hints), "optional: latency throughput"),
            "streams": Field(" ".join(sweep.streams), "optional: 1 2"),
        }
        self._repeat = Field(str(sweep.repeat))
        self._device = Choice(state, self._devices, (job.benchmark and job.device) or "CPU")
        self._model = PathField(
            benchmark.model or "", "built in; or type a path, tab completes", source.model_paths
        )
        self._hint = Choice(state, lambda: HINTS[:2], benchmark.hint)
        self._duration = Field(_typed(benchmark.duration_s))
        self._shape = Field(benchmark.shape or "", "the model's own; or e.g. [1,3,224,224]")
        typed = shlex.join(job.program.arguments) if job.program else ""
        self._command = Field(typed, "a program and its arguments; no shell")
        self._uses = Field((job.program and job.device) or "", "optional: MYRIAD, cuda:0, GPU …")
        self._pause = Field(
            _typed(job.longest_pause_s), "optional: seconds without progress that are normal"
        )
        self._kill_after = Field(
            _typed(job.kill_after_s), "seconds stalled; else never, or 30 in a sweep"
        )
        self._notes = FormNotes(state)
        self._fields: dict[str, Choice | Field] = {
            "run a": self._kind,
            "device": self._device,
            "model": self._model,
            "hint": self._hint,
            "duration": self._duration,
            "shape": self._shape,
            "engine": self._engine,
            "command": self._command,
            **self._grid,
            "repeat": self._repeat,
            "on device": self._uses,
            "pauses": self._pause,
            "kill after": self._kill_after,
        }
        self._rows = {
            name: Horizontal(
                Label(f"{name} (s)" if name == "duration" else name), field, classes="field"
            )
            for name, field in self._fields.items()
        }
        shown = _FIELDS[self._kind.value]
        self._first_field = first_field if first_field in shown else shown[0]

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Next run"
            dialog.border_subtitle = "↑ ↓ field · ← → choice"
            yield from self._rows.values()
            yield self._notes

    def on_mount(self) -> None:
        self.on_choice_changed()
        self.set_focus(self._fields[self._first_field])

    def on_choice_changed(self) -> None:
        for name, row in self._rows.items():
            row.display = name == "run a" or name in self._shown_rows()
        if self._device.value not in self._offered() and self.focused is self._engine:
            self._device.value = next(iter(self._offered()), "CPU")
        self._device.redraw()

    def on_path_field_matched(self, message: PathField.Matched) -> None:
        start = self._model.value.rstrip("/" if self._model.value in message.paths else "")
        names = [path[start.rfind("/") + 1 :] for path in message.paths[:50]]
        typed = bool(self._model.value)
        self._notes.matches = ("  ".join(names) or "No folder or model matches.") if typed else ""
        self._notes.redraw()

    def on_input_changed(self) -> None:
        self._notes.error = ""
        self._notes.redraw()

    def action_cancel(self) -> None:
        self.dismiss(None)

    async def action_submit(self, start: bool) -> None:
        try:
            check = partial(self._check, Decision(self._job(), start))
        except UserError as error:
            self._notes.error = str(error)
        else:
            is_first, self._notes.checking, self._notes.error = not self._notes.checking, True, ""
            finished = in_background(self, "checking the job", check, replace=True)
            if is_first:
                await keep_type_ahead(finished)
        self._notes.redraw()

    async def _check(self, submitted: Decision) -> None:
        job = submitted.job
        try:
            checked = await self._source.check(job)
            if self.is_active and job == self._job():  # or the user has typed on meanwhile
                self.dismiss()
                self._decided(Decision(job if job.sweep else checked, submitted.start))
        except UserError as error:
            self._notes.error = str(error)
        except Exception as error:
            self._notes.error = self._state.record_fault("checking the job", error)
        self._notes.checking = False
        self._notes.redraw()

    def _shown_rows(self) -> list[str]:
        taken = ("engine", *engines.named(self._engine.value).options)
        rows = ((row, OPTIONS.get(_OPTIONS.get(row, row))) for row in _FIELDS[self._kind.value])
        return [
            row
            for row, option in rows
            if "command" in self._kind.value
            or not option
            or option.owner is not Benchmark
            or option.field in taken
        ]

    def _job(self) -> Job:
        typed = {row: self._fields[row].value.strip() for row in self._shown_rows()}
        command = building.split_command(typed.pop("command")) if "command" in typed else None
        axes = {_OPTIONS.get(row, row): typed.pop(row) for row in self._grid if row in typed}
        try:
            given = ((OPTIONS[_OPTIONS.get(row, row)], text) for row, text in typed.items() if text)
            values = {option.field: building.parse(option, text) for option, text in given}
            building.validate(job := building.build(values, command, axes or None))
        except building.OptionError as error:
            rows = (
                row for row in self._shown_rows() if _OPTIONS.get(row, row) == error.option.field
            )
            raise UserError(f"{next(rows, error.option.flag)}: {error.reason}") from None
        return job

    def _devices(self) -> list[str]:
        return list(dict.fromkeys([*self._offered(), self._device.value]))

    def _offered(self) -> list[str]:
        return engines.named(self._engine.value).offered_devices(self._state.snapshot)


def _typed(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.10g}"
