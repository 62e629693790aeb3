"""The dialog behind `n`: what the next run will be."""

import shlex
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Label

from accelmon.model.errors import UserError
from accelmon.model.job import HINTS, Benchmark, Job, Program, parse_duration_s
from accelmon.sources.source import Source
from accelmon.ui.draw import prose
from accelmon.ui.draw.line import Line, join, key_hint
from accelmon.ui.panes.view import LiveView
from accelmon.ui.screens.fields import Choice, Field, PathField
from accelmon.ui.state import State

_FIELDS = {
    "benchmark": ("device", "model", "hint", "duration", "shape"),
    "command": ("command", "on device", "pauses", "kill after"),
}


class Decision(NamedTuple):
    job: Job
    start: bool


class FormNotes(LiveView):
    """Path matches or an error, above the dialog's keys."""

    error = ""
    matches = ""

    def draw(self, width: int, height: int) -> list[Line]:
        notes = (
            prose.wrap(f"✖ {self.error}", width, "bad")
            if self.error
            else prose.wrap(self.matches, width, "dim")
        )
        keys = [
            key_hint("enter", "save", "screen.submit(False)"),
            key_hint("ctrl+s", "save and start", "screen.submit(True)"),
            key_hint("esc", "cancel", "screen.cancel"),
        ]
        return [*(notes + [Line()] * height)[: height - 1], join(keys, 3)]


class JobForm(ModalScreen[Decision | None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel"),
        Binding("enter", "submit(False)", priority=True),
        Binding("ctrl+s", "submit(True)"),
        Binding("up", "app.focus_previous"),
        Binding("down", "app.focus_next"),
    ]

    def __init__(self, state: State, source: Source, first_field: str) -> None:
        super().__init__()
        job = state.job
        benchmark = job.benchmark or Benchmark()
        self._state = state
        self._source = source
        self._kind = Choice(state, lambda: list(_FIELDS), "command" if job.program else "benchmark")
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
            _typed(job.kill_after_s), "optional: seconds stalled; else a stall only warns"
        )
        self._notes = FormNotes(state)
        self._fields: dict[str, Widget] = {
            "run a": self._kind,
            "device": self._device,
            "model": self._model,
            "hint": self._hint,
            "duration": self._duration,
            "shape": self._shape,
            "command": self._command,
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
            row.display = name in ("run a", *_FIELDS[self._kind.value])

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
            job = await self._source.check(self._job())
        except UserError as error:
            self._notes.error = str(error)
            self._notes.redraw()
        else:
            self.dismiss(Decision(job, start))

    def _job(self) -> Job:
        if self._kind.value == "command":
            program = Program(arguments=_split(self._command.value))
            return Job(
                device=self._uses.value.strip() or None,
                program=program,
                longest_pause_s=_optional_s(self._pause.value),
                kill_after_s=_optional_s(self._kill_after.value),
            )
        benchmark = Benchmark(
            model=self._model.value.strip() or None,
            hint=next(hint for hint in HINTS if hint == self._hint.value),
            duration_s=parse_duration_s(self._duration.value),
            shape=self._shape.value.strip() or None,
        )
        return Job(device=self._device.value, benchmark=benchmark)

    def _devices(self) -> list[str]:
        offered = [device.name for device in self._state.snapshot.openvino_devices]
        automatic = ["AUTO"] if offered else []
        return list(dict.fromkeys([*offered, *automatic, self._device.value]))


def _typed(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.10g}"


def _optional_s(typed: str) -> float | None:
    return parse_duration_s(typed) if typed.strip() else None


def _split(command: str) -> tuple[str, ...]:
    """Quotes group words as in a shell. Nothing else that a shell does is done."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UserError(f"the command is not complete: {str(error).lower()}") from None
    if operators := {"|", "||", "&", "&&", ";", ">", ">>", "<"}.intersection(
        words, command.split()
    ):
        raise UserError(f"{min(operators)} needs a shell; write sh -c '...', or put it in quotes")
    return tuple(words)
