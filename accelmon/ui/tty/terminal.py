"""Leaving the terminal as it was found, even when it has stopped listening or is gone."""

import contextlib
import os
import termios
import threading

_TERMINAL = 0
_TIMEOUT_S = 0.8
_UNDO_MODES = (
    b"\x1b[?1000l\x1b[?1003l\x1b[?1015l\x1b[?1006l"  # mouse reports
    b"\x1b[?1004l\x1b[?2004l\x1b[?2048l\x1b[<u"  # focus, paste, resize and key reports
    b"\x1b[?7h\x1b[?1049l\x1b[?25h"  # line wrap, the main screen, the cursor
)


class Terminal:
    def __init__(self) -> None:
        self._settings = termios.tcgetattr(_TERMINAL) if os.isatty(_TERMINAL) else None
        self._deadline: threading.Timer | None = None

    @property
    def gone(self) -> bool:
        """Hung up. Without this check, a missed SIGHUP would leave Textual spinning."""
        return self._settings is not None and not os.isatty(_TERMINAL)

    def force_exit_soon(self, code: int) -> None:
        """Textual waits for its last bytes to be taken, which on a dead link is for ever."""
        if self._settings is not None and self._deadline is None:
            self._deadline = threading.Timer(_TIMEOUT_S, self._exit, [code])
            self._deadline.daemon = True
            self._deadline.start()

    def released(self) -> None:
        if self._deadline:
            self._deadline.cancel()

    def _exit(self, code: int) -> None:
        assert self._settings is not None
        with contextlib.suppress(termios.error, OSError):
            termios.tcsetattr(_TERMINAL, termios.TCSANOW, self._settings)
            # A descriptor of our own, so that the shell's is not left non-blocking.
            terminal = os.open(os.ttyname(_TERMINAL), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
            os.write(terminal, _UNDO_MODES)
        os._exit(code)  # the probes die with this process
