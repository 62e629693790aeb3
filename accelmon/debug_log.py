"""Tracebacks of accelmon's own faults, in a file of bounded size."""

import atexit
import contextlib
import threading
import time
import traceback
from pathlib import Path

from accelmon import __version__
from accelmon.model.errors import UserError
from accelmon.settings import places
from accelmon.text.safe import shorten

MAX_PART_BYTES = 256 * 2**10
_MAX_ENTRY_CHARACTERS = 16 * 2**10
_MAX_ENTRIES_PER_PROCESS = 100
_EXIT_WAIT_S = 0.5

_recorded: set[tuple[object, ...]] = set()
_writing = threading.Lock()


def parts() -> tuple[Path, Path]:
    """The older part, then the one that is written to."""
    folder = places.state_folder()
    return folder / "debug.old.log", folder / "debug.log"


def record(subject: str, error: BaseException) -> str:
    """Log a fault, once for each place, without waiting for the disk. Returns a line for the user.

    `subject` is what failed, such as "the Runs pane".
    """
    summary = shorten(f"{type(error).__name__}: {error}".removesuffix(": "), 200)
    try:
        older, newer = parts()
    except UserError:  # there is no state folder
        return f"internal error: {summary}"
    lines = tuple((frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__))
    place = (subject, type(error), lines)
    if place not in _recorded and len(_recorded) < _MAX_ENTRIES_PER_PROCESS:
        _recorded.add(place)
        heading = f"{time.strftime('%Y-%m-%d %H:%M:%S')} accelmon {__version__}: {subject} failed"
        writer = threading.Thread(target=_append, args=(older, newer, heading, error), daemon=True)
        writer.start()
        atexit.register(writer.join, _EXIT_WAIT_S)
    return f"internal error, see {places.abbreviated(newer)}: {summary}"


def _append(older: Path, newer: Path, heading: str, error: BaseException) -> None:
    details = "".join(traceback.format_exception(error))[-_MAX_ENTRY_CHARACTERS:]
    entry = f"{heading}\n{details}\n".encode(errors="replace")
    with _writing, contextlib.suppress(OSError):
        newer.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if newer.exists() and newer.stat().st_size + len(entry) > MAX_PART_BYTES:
            newer.replace(older)
        with newer.open("ab") as file:
            file.write(entry)
