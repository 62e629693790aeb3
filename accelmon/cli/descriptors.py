"""The open files that this command was started with."""

import contextlib
import os
import sys

STDIN, STDOUT, STDERR = 0, 1, 2


def open_closed_streams() -> None:
    """After `>&-`, the next file to be opened would be taken for standard output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)  # the lowest that is free, which is this
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, closefd=False))


def flush_or_discard() -> None:
    """Python would try a failed write again as it exits, and replace the exit code with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def inherited() -> tuple[int, ...]:
    """Those of `3>file` and `<(...)`. What Python opens itself is never inheritable."""
    found = []
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # that of the listing itself
            if descriptor > STDERR and os.get_inheritable(descriptor):
                found.append(descriptor)
    return tuple(found)
