"""Tracebacks of accelmon's own faults, in a file of bounded size."""

import atexit
import contextlib
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path

from accelmon import __version__
from accelmon.model.errors import UserError
from accelmon.settings import places
from accelmon.text.safe import printable, shorten

MAX_PART_BYTES = 256 * 2**10
_MAX_ENTRY_CHARACTERS = 16 * 2**10
_MAX_ENTRIES_PER_PROCESS = 100
_EXIT_WAIT_S = 0.5

_recorded: set[Hashable] = set()
_unwritten: deque[Callable[[], None]] = deque()
_changed = threading.Condition()


@dataclass(frozen=True, slots=True)
class Fault:
    """An exception in a form that a probe child can send to its parent."""

    summary: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Fault":
        return cls(_summary(error), _traceback(error))


def parts() -> tuple[Path, Path]:
    """The older part, then the one that is written to."""
    folder = places.state_folder()
    return folder / "debug.old.log", folder / "debug.log"


def record(subject: str, error: BaseException | Fault) -> str:
    """Log a fault, once for each place, without waiting for the disk. Returns a line for the user.

    `subject` is what failed, such as "the Runs pane".
    """
    summary = error.summary if isinstance(error, Fault) else _summary(error)
    try:
        older, newer = parts()
    except UserError:  # there is no state folder
        return f"internal error: {summary}"
    place = (subject, _place(error))
    heading = f"{time.strftime('%Y-%m-%d %H:%M:%S')} accelmon {__version__}: {subject} failed"
    with _changed:
        if place not in _recorded and len(_recorded) < _MAX_ENTRIES_PER_PROCESS:
            if not _recorded:  # one writer, so that a dead home costs one thread and one wait
                threading.Thread(target=_write_forever, daemon=True).start()
                atexit.register(flush)
            _recorded.add(place)
            _unwritten.append(lambda: _append(older, newer, heading, error))
            _changed.notify_all()
    return f"internal error, see {places.abbreviated(newer)}: {summary}"


def flush() -> None:
    """Wait briefly for what has been recorded to be written."""
    with _changed:
        _changed.wait_for(lambda: not _unwritten, _EXIT_WAIT_S)


def read() -> str:
    """Both parts, oldest first. On a dead home this blocks."""
    flush()
    content = b""
    for part in parts():
        with contextlib.suppress(OSError), part.open("rb") as file:
            content += file.read(MAX_PART_BYTES)
    return content.decode(errors="replace")


def _summary(error: BaseException) -> str:
    return shorten(f"{type(error).__name__}: {error}".removesuffix(": "), 200)


def _traceback(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))[-_MAX_ENTRY_CHARACTERS:]


def _place(error: BaseException | Fault) -> Hashable:
    if isinstance(error, Fault):
        return tuple(line for line in error.traceback.splitlines() if line.startswith("  File "))
    frames = traceback.walk_tb(error.__traceback__)
    return type(error).__name__, tuple((frame.f_code, line) for frame, line in frames)


def _write_forever() -> None:
    while True:
        with _changed:
            _changed.wait_for(lambda: _unwritten)
        _unwritten[0]()
        with _changed:
            _unwritten.popleft()
            _changed.notify_all()


def _append(older: Path, newer: Path, heading: str, error: BaseException | Fault) -> None:
    details = error.traceback if isinstance(error, Fault) else _traceback(error)
    lines = f"{heading}\n{details}\n".split("\n")
    entry = "\n".join(map(printable, lines)).encode()  # a message may quote a driver or a program
    with contextlib.suppress(OSError):
        newer.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if newer.exists() and newer.stat().st_size + len(entry) > MAX_PART_BYTES:
            newer.replace(older)
        with newer.open("ab") as file:
            file.write(entry)
