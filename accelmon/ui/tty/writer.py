"""Writing to the terminal from a thread that sends only the newest frame, and only when it can."""

import contextlib
import os
import select
import termios
import threading
import time
from collections.abc import Sequence

from accelmon.ui.tty.cells import CellWriter, Row

# sshd takes megabytes without blocking, so only the terminal's answer shows how far behind it is.
_CURSOR_QUERY = b"\x1b[6n"
_ASK_EVERY_BYTES = 2048
_MAX_UNANSWERED = 2
_ASK_AGAIN_S = 5
_STALLED_AFTER_S = 2


class TerminalWriter:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = _reopened(descriptor)
        self._cells = CellWriter()
        self._lock = threading.Condition()
        self._controls: list[str] = []
        self._frame: Sequence[Row] | None = None
        self._is_new = False
        self._closing = False
        self._answers = False  # many terminals in tests never do
        self._unanswered = 0
        self._unasked_bytes = _ASK_EVERY_BYTES
        self.sync_sequences = ("", "")  # sequences that make a frame appear at once
        self._thread = threading.Thread(target=self._run, name="terminal", daemon=True)
        self._thread.start()

    def control(self, sequence: str) -> None:
        with self._lock:
            self._controls.append(sequence)
            self._lock.notify_all()

    def show(self, frame: Sequence[Row] | None) -> None:
        """The frame replaces any that has not been sent yet."""
        with self._lock:
            self._frame, self._is_new = frame, frame is not None
            self._lock.notify_all()

    def answered(self) -> None:
        with self._lock:
            self._answers, self._unanswered = True, max(0, self._unanswered - 1)
            self._lock.notify_all()

    def await_answers(self, timeout_s: float) -> None:
        """A cursor report that came after we had left would be typed into the shell."""
        with self._lock:
            self._lock.wait_for(lambda: not (self._answers and self._unanswered), timeout_s)

    def close(self) -> None:
        with self._lock:
            self._closing = True
            self._lock.notify_all()
        self._thread.join()
        os.close(self._descriptor)

    def _run(self) -> None:
        with contextlib.suppress(OSError, termios.error):  # it has hung up
            while self._send_next():
                pass

    def _send_next(self) -> bool:
        with self._lock:
            while not (self._controls or self._closing or (self._is_new and not self._is_behind())):
                if not self._lock.wait(_ASK_AGAIN_S if self._is_new else None) and self._is_new:
                    self._controls.append(_CURSOR_QUERY.decode())  # the answer may have been lost
            controls, self._controls = "".join(self._controls), []
            frame = self._frame if self._is_new and not self._is_behind() else None
            self._is_new &= frame is None
        self._write(controls.encode(), may_drop=False)
        if frame is not None and (changes := self._cells.update(frame)):
            self._send_frame(changes)
        return bool(controls) or not self._closing

    def _is_behind(self) -> bool:
        return self._answers and self._unanswered >= _MAX_UNANSWERED

    def _send_frame(self, changes: str) -> None:
        data = changes.encode(errors="replace")
        self._unasked_bytes += len(data)
        if len(data) > _ASK_EVERY_BYTES:
            data = self.sync_sequences[0].encode() + data + self.sync_sequences[1].encode()
        if self._unasked_bytes >= _ASK_EVERY_BYTES:
            with self._lock:
                self._unasked_bytes, self._unanswered = 0, self._unanswered + 1
            data += _CURSOR_QUERY
        if not self._write(data, may_drop=True):
            # Take back what the kernel still holds, or it would be played when the link returns.
            termios.tcflush(self._descriptor, termios.TCOFLUSH)
            self._cells.forget()
            with self._lock:
                self._is_new, self._unanswered = self._frame is not None, 0

    def _write(self, data: bytes, *, may_drop: bool) -> bool:
        progress_s = time.monotonic()
        while data:
            try:
                data, progress_s = data[os.write(self._descriptor, data) :], time.monotonic()
            except BlockingIOError:
                if may_drop and time.monotonic() - progress_s >= _STALLED_AFTER_S:
                    return False
                select.select([], [self._descriptor], [], _STALLED_AFTER_S)
        return True


def _reopened(descriptor: int) -> int:
    """A new descriptor, so that the shell's stays blocking. After `su`, only /dev/tty opens."""
    for path in (f"/proc/self/fd/{descriptor}", "/dev/tty"):
        with contextlib.suppress(OSError):
            return os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    return os.dup(descriptor)
