"""Makes the operating system fail or hang under every Python process that has this on its path.

Each file in $FAKE_FAULTS is a rule for as long as it exists: an action, and a pattern that is
searched for in an audit event's name and first argument, as in `open /proc/stat`.
"""

import os
import re
import sys
import threading
import time

_FOLDER = os.environ["FAKE_FAULTS"]
_EVENTS = ("open", "os.listdir", "os.scandir", "socket.gethostname", "subprocess.Popen")
_inside = threading.local()


def _rules():
    for name in os.listdir(_FOLDER):
        path = f"{_FOLDER}/{name}"
        try:
            yield path, *os.readlink(path).split(" ", 1)
        except FileNotFoundError:
            continue


def _hook(event, arguments):
    if event not in _EVENTS or getattr(_inside, "hook", False):
        return
    _inside.hook = True
    try:
        for path, action, pattern in _rules():
            if re.search(pattern, f"{event} {arguments[0] if arguments else ''}"):
                if action == "raise":
                    raise RuntimeError(f"injected fault in {event}")
                while os.path.lexists(path):
                    time.sleep(0.02)
    finally:
        _inside.hook = False


sys.addaudithook(_hook)
