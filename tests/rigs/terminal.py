"""A real pty with a terminal emulator on its far end."""

import contextlib
import fcntl
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import termios

import pyte

from tests.rigs.waiting import until

KEYS = {
    "enter": "\r",
    "tab": "\t",
    "esc": "\x1b",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    "shift+tab": "\x1b[Z",
    "backspace": "\x7f",
    "focus-in": "\x1b[I",
    "focus-out": "\x1b[O",
    "f5": "\x1b[15~",
    "ctrl+c": "\x03",
    "ctrl+s": "\x13",
    "ctrl+u": "\x15",
    "ctrl+z": "\x1a",
}
_KEYBOARD_PROTOCOL = re.compile(rb"\x1b\[[<>]\d*u")  # pyte would print these


def click_at(x, y, button=0):
    return f"\x1b[<{button};{x + 1};{y + 1}M\x1b[<{button};{x + 1};{y + 1}m"


class Terminal:
    def __init__(self, command, environment, size=(80, 24), cwd=None, controlling=True):
        self.raw = b""
        self._drawn_bytes = 0
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self._master, self._slave = pty.openpty()
        self.resize(*size)
        self.settings_before = self.settings()
        self.process = subprocess.Popen(
            [shutil.which("setsid"), *(["--ctty"] if controlling else []), *command],
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=environment,
            cwd=cwd,
        )

    def settings(self):
        return termios.tcgetattr(self._slave)

    def fileno(self):
        return self._master

    def resize(self, columns, rows, emulated=True):
        if emulated:
            self.screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def press(self, *keys):
        for key in keys:
            os.write(self._master, KEYS.get(key, key).encode())

    def write_some(self, data):
        """Returns how many bytes it took. It never blocks on a program that has stopped reading."""
        self.drain()
        is_ready = select.select([], [self._master], [], 0.05)[1]
        return os.write(self._master, data[:256]) if is_ready else 0

    def forget_output(self, keep_bytes=0):
        """Without drawing it, which takes the emulator far longer than the program."""
        self.drain()
        self.raw = self.raw[max(0, len(self.raw) - keep_bytes) :]
        self._drawn_bytes = len(self.raw)

    def click(self, words):
        lines = self.wait_for(re.escape(words)).string.splitlines()
        y = next(y for y, line in enumerate(lines) if words in line)
        self.press(click_at(lines[y].index(words), y))

    def drain(self):
        """Take its output without drawing it yet."""
        while select.select([self._master], [], [], 0)[0]:
            self.raw += os.read(self._master, 2**16)

    def pump(self):
        self.drain()
        self._stream.feed(_KEYBOARD_PROTOCOL.sub(b"", self.raw[self._drawn_bytes :]))
        self._drawn_bytes = len(self.raw)

    def text(self):
        self.pump()
        return self.shown()

    def shown(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return "\n".join("".join(row[x].data for x in range(self.screen.columns)) for row in rows)

    def bells(self):
        """The same byte also ends an operating system command."""
        self.pump()
        return re.sub(rb"\x1b\].*?\a", b"", self.raw).count(b"\a")

    def wait_for(self, pattern):
        return until(lambda: re.search(pattern, self.text()), lambda: f"{pattern}\n{self.text()}")

    def wait_until_gone(self, pattern):
        until(lambda: not re.search(pattern, self.text()), lambda: f"{pattern}\n{self.text()}")

    def wait_for_exit(self):
        until(lambda: self.pump() or self.process.poll() is not None, self.text)
        self.pump()
        return self.process.returncode

    def stop_reading(self):
        """From now on every write to the terminal blocks, as on a dead SSH link."""
        termios.tcflow(self._slave, termios.TCOOFF)

    def resume_reading(self):
        termios.tcflow(self._slave, termios.TCOON)

    def answer_questions(self):
        """As a real terminal does, but only when it draws what has been sent."""
        self.screen.write_process_input = self.press

    def draw_only(self, max_bytes):
        """The rest waits in a buffer without end, as it does in sshd."""
        self.drain()
        piece = self.raw[self._drawn_bytes : self._drawn_bytes + max_bytes]
        self._stream.feed(_KEYBOARD_PROTOCOL.sub(b"", piece))
        self._drawn_bytes += len(piece)
        return len(self.raw) - self._drawn_bytes

    def hang_up(self):
        os.close(self._master)
        self._master = None

    def close(self):
        self.process.kill()
        self.process.wait()
        for descriptor in (self._master, self._slave):
            with contextlib.suppress(TypeError):
                os.close(descriptor)
