"""The dialog behind `n`: what the next run will be."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Label

from accelmon.jobs import grid
from accelmon.model.errors import UserError
from accelmon.model.job import ENGINES, HINTS, Benchmark, Job, Program, Sweep, parse_duration_s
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
        self._engine = Choice(state, lambda: ENGINES, benchmark.engine)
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
        self._fields: dict[str, Widget] = {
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
            of_models = name in ("model", "hint", "shape") and self._engine.value == "opencl"
            row.display = name in ("run a", *_FIELDS[self._kind.value]) and not of_models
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

    def _job(self) -> Job:
        kind = self._kind.value
        job = self._command_job() if "command" in kind else self._benchmark_job()
        if "sweep" not in kind:
            return job
        lists = {name: field.value * (name in _FIELDS[kind]) for name, field in self._grid.items()}
        repeat = grid.count("the repeat", self._repeat.value.strip() or "1")
        return replace(job, device=None, sweep=grid.parse(**lists, repeat=repeat))

    def _command_job(self) -> Job:
        return Job(
            device=self._uses.value.strip() or None,
            program=Program(arguments=_split(self._command.value)),
            longest_pause_s=_optional_s(self._pause.value),
            kill_after_s=_optional_s(self._kill_after.value),
        )

    def _benchmark_job(self) -> Job:
        benchmark = Benchmark(
            engine=next(engine for engine in ENGINES if engine == self._engine.value),
            duration_s=parse_duration_s(self._duration.value),
        )
        if benchmark.engine != "opencl":
            benchmark = replace(
                benchmark,
                model=self._model.value.strip() or None,
                hint=next(hint for hint in HINTS if hint == self._hint.value),
                shape=self._shape.value.strip() or None,
            )
        return Job(device=self._device.value, benchmark=benchmark)

    def _devices(self) -> list[str]:
        return list(dict.fromkeys([*self._offered(), self._device.value]))

    def _offered(self) -> list[str]:
        snapshot = self._state.snapshot
        if self._engine.value == "onnxruntime":
            return ["CPU", *(["CUDA", "TENSORRT"] if snapshot.cuda_gpus else []), "QNN"]
        if self._engine.value == "opencl":
            devices = (device for platform in snapshot.opencl for device in platform.devices)
            return list(filter(None, (d.pci_address or d.type for d in devices)))
        offered = [device.name for device in snapshot.openvino_devices]
        return [*offered, *["MYRIAD"] * bool(snapshot.sticks), *["AUTO"] * bool(offered)]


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
