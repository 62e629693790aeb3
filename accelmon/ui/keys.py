"""Bindings, hints and help, made from the tables in model/keys.py."""

from collections.abc import Iterable

from textual.binding import Binding, BindingType

from accelmon.model.keys import ANYWHERE, Key
from accelmon.text.facts import Facts
from accelmon.ui.draw.line import Line, key_hint


def bindings(
    keys: Iterable[Key], *, on_list: bool = False, priority: bool = False
) -> list[BindingType]:
    own = (key for key in keys if key.on_list == on_list)
    return [Binding(*pair, priority=priority) for key in own for pair in key.actions.items()]


def bind(actions: dict[str, str], *keys: Key) -> list[BindingType]:
    """For a dialog or a field, whose keys are in no table. `actions` is as in Key."""
    return [*(Binding(*pair) for pair in actions.items()), *bindings(keys)]


def hint(key: Key) -> Line:
    action = key.click or next(iter(key.actions.values()))
    action = f"screen.on_list({action!r})" if key.on_list else action
    return key_hint(key.shown[0], key.label, action)


def help_rows(keys: Iterable[Key]) -> Facts:
    return [(" ".join(key.shown), key.help) for key in (*keys, *ANYWHERE)]
