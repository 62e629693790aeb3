"""Passing a program's output on to the command that is following it."""

import asyncio
import os
import time

MOST_BUFFERED_BYTES = 4 * 2**20
PATIENCE_S = 5


class Echo:
    """A slow reader slows the program, as a pipe would. One that has stopped reading does not."""

    def __init__(self, pipe: int | None) -> None:
        self._pipe = pipe
        self._buffer = bytearray()
        self._skipped_bytes = 0
        self._taken_s = time.monotonic()
        if pipe is not None:
            os.set_blocking(pipe, False)

    @property
    def wants_pause(self) -> bool:
        return self._full and time.monotonic() - self._taken_s < PATIENCE_S

    def write(self, data: bytes) -> None:
        if self._pipe is None:
            return
        if self._full and not self.wants_pause:
            self._skipped_bytes += len(data)
            return
        if not self._buffer:
            self._taken_s = time.monotonic()
            asyncio.get_running_loop().add_writer(self._pipe, self._send)
        self._buffer += self._note_of_skipped() + data

    async def finish(self) -> None:
        self._buffer += self._note_of_skipped()
        while self._pipe is not None and self._buffer:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        self._close()

    @property
    def _full(self) -> bool:
        return len(self._buffer) >= MOST_BUFFERED_BYTES

    def _note_of_skipped(self) -> bytes:
        count, self._skipped_bytes = self._skipped_bytes, 0
        return f"\n[accelmon: {count} bytes skipped; nothing was reading]\n".encode() * bool(count)

    def _send(self) -> None:
        assert self._pipe is not None
        try:
            del self._buffer[: os.write(self._pipe, self._buffer[: 2**16])]
            self._taken_s = time.monotonic()
        except BlockingIOError:
            return
        except OSError:  # the follower has left, and the run goes on
            self._close()
            return
        if not self._buffer:
            self._buffer += self._note_of_skipped()
        if not self._buffer:
            asyncio.get_running_loop().remove_writer(self._pipe)

    def _close(self) -> None:
        if self._pipe is not None:
            asyncio.get_running_loop().remove_writer(self._pipe)
            os.close(self._pipe)
        self._pipe = None
        self._buffer.clear()
