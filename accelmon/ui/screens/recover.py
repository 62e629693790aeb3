"""The dialog that `R` opens: the steps that may recover a Myriad stick."""

from collections.abc import Sequence

from textual.content import Content

from accelmon.model import keys
from accelmon.model.errors import UserError
from accelmon.model.recovery import Plan, RecoveryStep
from accelmon.sources.source import Source
from accelmon.text import facts, summaries
from accelmon.text.safe import printable
from accelmon.ui.background import in_background
from accelmon.ui.draw import prose
from accelmon.ui.draw.line import Ink, Line, indented, text
from accelmon.ui.keys import bind
from accelmon.ui.screens.dialog import Dialog
from accelmon.ui.screens.question import Question
from accelmon.ui.state import State
from accelmon.ui.widgets.pane import ListPane


class StepList(ListPane[RecoveryStep]):
    TITLE = "Recover"
    ALWAYS_MARKS = True

    def __init__(self, state: State, source: Source, plan: Plan) -> None:
        super().__init__(state)
        self._source = source
        self._busy = False
        self._adopt(plan, after_step=0)
        self._status = f"Not now: {plan.refusal}." if plan.refusal else ""
        self._status_ink: Ink = "bad"

    def items(self) -> Sequence[RecoveryStep]:
        return self._plan.steps

    def draw_items(self, items: Sequence[RecoveryStep], width: int, height: int) -> list[Line]:
        lines = self.scrolled(
            lambda step: text(f"{step.number} {step.title}", "dim" if step.obstacle else "plain"),
            room=len(items),
            remark="enter takes the step · esc closes",
        )

        def paragraph(words: str, ink: Ink = "plain") -> list[Line]:
            return indented([Line(), *prose.wrap(words, width - 2, ink)])

        if self._status:
            lines += paragraph(self._status, self._status_ink)
        for _, words in facts.of_steps([items[self.cursor]])[2:]:
            lines += paragraph(words)
        if items[self.cursor].command:
            paste = f"To copy the command as one line, run: accelmon recover {self._plan.device.id}"
            lines += paragraph(paste, "dim")
        return lines

    def action_details(self) -> None:
        step = self.items()[self.cursor]
        if not step.obstacle and not self._busy:
            question = f"{step.title}. This step disconnects {step.disconnects}."
            title = f"Take step {step.number}?"
            self.app.push_screen(Question(self.state, title, question, lambda: self._begin(step)))

    def _begin(self, step: RecoveryStep) -> None:
        self._busy = True
        self._show_status(f"Taking step {step.number}, then watching the port…", "warn")
        in_background(self, "a recovery step", lambda: self._take(step))

    async def _take(self, step: RecoveryStep) -> None:
        port = self._plan.device.id
        try:
            outcome = await self._source.recover(port, step.number)
            self._adopt(await self._source.recovery_plan(port), after_step=step.number)
            self._show_status(outcome.message, "good" if outcome.recovered else "bad")
        except UserError as error:
            self._show_status(str(error), "bad")
        finally:
            self._busy = False

    def _adopt(self, plan: Plan, after_step: int) -> None:
        self._plan = plan
        open_steps = (s for s in plan.steps[after_step:] if s.command or not s.obstacle)
        self._cursor = next(open_steps, plan.steps[-1]).number - 1
        title = f"Recover {summaries.device_label(plan.device)} ({plan.device.state})"
        self.border_title = Content(printable(title))

    def _show_status(self, status: str, ink: Ink) -> None:
        self._status, self._status_ink = status, ink
        self.redraw()


class Recover(Dialog):
    BINDINGS = bind({"escape": "dismiss"}, keys.QUIT)
