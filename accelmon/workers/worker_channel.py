"""A worker's line to its supervisor: JSON lines out, stop requests in."""

from __future__ import annotations

import contextlib
import json
import os
import signal


class JobError(Exception):
    """The job can't be done. `cause` is a finding id, or None where the cause is not known."""

    def __init__(self, cause: str | None, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.fix = fix


class StopRequestedError(Exception):
    """The supervisor asked for a stop before there was anything to measure."""


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.stop_requested = False
        os.set_inheritable(descriptor, False)
        # A handler that only sets a flag never cuts a driver call short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._request_stop)

    def send(self, kind: str, **fields: object) -> None:
        line = json.dumps({"kind": kind, **fields}).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError):  # outlive the supervisor: we may hold a device
            while line:
                line = line[os.write(self._descriptor, line) :]

    def enter(self, phase: str) -> None:
        if self.stop_requested and phase != "shutdown":
            raise StopRequestedError
        self.send("phase", phase=phase)

    def _request_stop(self, *_: object) -> None:
        self.stop_requested = True
