"""Output that waits to be read for progress. Reading is rationed, so that it never slows a run."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass

from accelmon.runs.supervisor.program_reader import ProgramReader
from accelmon.runs.supervisor.recorder import Recorder

_MAX_BYTES = 4 * 2**20  # beyond this, the oldest goes unread
_PIECE_BYTES = 2**15
_GATHER_S = 0.02
_TIME_SHARE = 0.2
_LATE_S = 0.5


@dataclass
class _Piece:
    stream: int
    data: bytes
    arrived_s: float


class Backlog:
    def __init__(self, reader: ProgramReader, recorder: Recorder) -> None:
        self._reader = reader
        self._recorder = recorder
        self._pieces: deque[_Piece] = deque()
        self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_behind(self) -> bool:
        late = self._pieces and time.monotonic() - self._pieces[0].arrived_s > _LATE_S
        return bool(late) or self._bytes > _MAX_BYTES / 2

    def add(self, stream: int, data: bytes, now_s: float) -> None:
        last = self._pieces[-1] if self._pieces else None
        if last and last.stream == stream and len(last.data) < _PIECE_BYTES:
            last.data += data
            last.arrived_s = now_s
        else:
            self._pieces.append(_Piece(stream, data, now_s))
        self._bytes += len(data)
        while self._bytes > _MAX_BYTES:
            self._reader.skip(self._take().stream)
        if self._timer is None:
            self._read_after(_GATHER_S)

    def finish(self) -> None:
        if self._timer:
            self._timer.cancel()
        for stream in (0, 1):  # a last line may lack its end
            self._pieces.append(_Piece(stream, b"\n", time.monotonic()))
        while self._pieces:
            self._read_one()

    def _read_after(self, delay_s: float) -> None:
        self._timer = asyncio.get_running_loop().call_later(delay_s, self._read_some)

    def _read_some(self) -> None:
        self._timer, start_s = None, time.thread_time()
        while self._pieces and time.thread_time() - start_s < _GATHER_S * _TIME_SHARE:
            self._read_one()
        if self._pieces:
            self._read_after((time.thread_time() - start_s) * (1 / _TIME_SHARE - 1))

    def _read_one(self) -> None:
        piece = self._take()
        self._recorder.keep_samples(self._reader.feed(piece.stream, piece.data, piece.arrived_s))

    def _take(self) -> _Piece:
        piece = self._pieces.popleft()
        self._bytes -= len(piece.data)
        return piece
