"""What `b` will start, and the keys that act on runs."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from accelmon.text import units
from accelmon.ui.draw.line import Line, join, key_hint, text
from accelmon.ui.panes.pane import Pane

_DOT = text(" · ", "dim")


class ActionsPane(Pane):
    TITLE = "Actions"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.change")]

    def draw(self, width: int, height: int) -> list[Line]:
        job = self.state.job
        device = _setting("device", text(job.device, "strong"))
        model = _setting("model", text(job.name, "strong"))
        hint = _setting("hint", text(job.hint))
        duration = _setting("duration", text(units.duration(job.duration_s)))
        if height >= 5:
            names = {offer.name: offer.full_name for offer in self.state.snapshot.openvino_devices}
            fields = {
                "device": join([device, text(names.get(job.device) or "", "dim")], 2),
                "model": join([model, text(job.shape or "", "dim")], 2),
                "hint": hint,
                "duration": duration,
            }
            lines = [text(label, "dim").fit(10) + value for label, value in fields.items()]
        elif height >= 3:
            lines = [model, device + _DOT + hint + _DOT + duration]
        else:
            rest = _DOT + device + _DOT + hint + _DOT + duration
            lines = [model.fit(min(model.width, max(6, width - 2 - rest.width))) + rest]
        lines += [Line()] * (height >= 6)
        return [text(" ") + line for line in [*lines, self._keys(width - 2)]]

    def _keys(self, width: int) -> Line:
        run = self.state.selected_run
        stop = key_hint("s", "stop", "screen.stop")
        rerun = key_hint("r", "rerun", "screen.rerun")
        keys = [
            key_hint("b", "start", "screen.start"),
            key_hint("n", "change", "screen.change"),
            stop if run and run.active else stop.inked("dim"),
            rerun if run else rerun.inked("dim"),
        ]
        return join(keys, 4 if width >= 44 else 2 if width >= 34 else 1)


def _setting(field: str, value: Line) -> Line:
    return value.clickable(f"screen.change({field!r})")
