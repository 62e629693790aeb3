"""Runs accelmon unchanged for the monkey, and reports where its input lands.

Usage: python monkey_observer.py REPORT_FIFO ARGUMENT...
It imports nothing from the tests, so that another version's interpreter can run it.
"""

import json
import sys
from collections import Counter

from textual import events
from textual._context import active_app, active_message_pump, message_hook
from textual.app import ScreenStackError

from accelmon.cli.main import main

_MARKER_KEYS = ("f11", "f12")
_INPUTS = (events.Key, events.Paste, events.Click, events.MouseScrollUp, events.MouseScrollDown)


class Observer:
    def __init__(self, report):
        self._report = report
        self._inputs = Counter()

    def __call__(self, message):
        if not isinstance(message, _INPUTS) or not message.is_forwarded:
            return
        app, receiver = active_app.get(), active_message_pump.get()
        try:
            screen = type(app.screen).__name__
        except ScreenStackError:  # it is quitting
            return
        if getattr(message, "key", None) in _MARKER_KEYS:
            if receiver is app:  # so the focused widget, its screen and the app all answer
                print(
                    json.dumps([message.key, screen, self._inputs]), file=self._report, flush=True
                )
                self._inputs.clear()
        elif not hasattr(message, "counted"):
            message.counted = True
            self._inputs[screen] += 1
        # Without a slash, a command can only name a program on the rig's PATH.
        typed = getattr(message, "character", None) or getattr(message, "text", "")
        if "/" in typed and any(type(n).__name__ == "JobForm" for n in receiver.ancestors):
            message.prevent_default()


if __name__ == "__main__":
    with open(sys.argv.pop(1), "w") as fifo:
        message_hook.set(Observer(fifo))
        sys.exit(main())
