"""A yes-or-no question before something risky. Only `y` means yes."""

from collections.abc import Callable

from textual.content import Content

from accelmon.model import keys
from accelmon.ui.draw import prose
from accelmon.ui.draw.line import Line, join, key_hint
from accelmon.ui.keys import bind
from accelmon.ui.screens.dialog import Dialog
from accelmon.ui.state import State
from accelmon.ui.widgets.view import LiveView


class _QuestionView(LiveView):
    def __init__(self, state: State, question: str) -> None:
        super().__init__(state)
        self._question = question
        self.choices: Callable[[], list[Line]] = list
        self.add_class("dialog")

    def draw(self, width: int, height: int) -> list[Line]:
        hints = [key_hint("y", "yes", "screen.agree"), key_hint("n", "no", "screen.dismiss")]
        return [*prose.wrap(self._question, width), *self.choices(), Line(), join(hints, 4)]


class Question(Dialog):
    BINDINGS = bind({"y": "agree", "n,escape,enter": "dismiss"}, keys.QUIT)

    def __init__(self, state: State, title: str, question: str, if_yes: Callable[[], None]) -> None:
        self._if_yes = if_yes
        self._view = _QuestionView(state, question)
        self._view.border_title = Content(title)
        super().__init__(self._view)

    def action_agree(self) -> None:
        if self.is_active:
            self.dismiss()
            self._if_yes()
