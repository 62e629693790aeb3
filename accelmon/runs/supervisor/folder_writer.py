"""The thread that writes a run's folder, so that a slow or dead disk never holds up the run."""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import TypeVar

from accelmon import debug_log
from accelmon.model.run import Readings, Run, Sample
from accelmon.runs import output
from accelmon.runs.store import RunStore

T = TypeVar("T")

_REST_S = 0.1  # between two rounds, so that a flood is written in large pieces
_MAX_WAITING_SAMPLES = 10_000
_MAX_WAITING_READINGS = 100
_RESERVE_BYTES = 128 * 2**10
_RETRY_LOGS_S = 60
_DELETION_S = 1  # `rm -r` would fail if the folder came back while it works


class FolderWriter:
    def __init__(self, store: RunStore, run: Run, control_pipe: int) -> None:
        self._store = store
        self._control_pipe = control_pipe
        self._folder = store.folder(run.id)
        # Held open, it tells this folder from a later one, and keeps its id from other runs.
        self.descriptor = os.open(self._folder.path, os.O_RDONLY)
        self.output = output.OutputWriter(self._folder.path)
        self.samples: deque[Sample] = deque(maxlen=_MAX_WAITING_SAMPLES)
        self.readings: deque[Readings] = deque(maxlen=_MAX_WAITING_READINGS)
        self.run = run
        self.error: str | None = None
        self.owns_folder, self.was_deleted = True, False
        self._written = run
        self._logs_resume_s: float | None = 0.0  # None while the reserve is held
        self._waiters: deque[threading.Event] = deque()
        self._wanted, self._urgent = threading.Event(), threading.Event()
        threading.Thread(target=self._loop, name="folder", daemon=True).start()

    def wake(self, *, urgent: bool = False) -> None:
        if urgent:
            self._urgent.set()
        if not self._wanted.is_set():
            self._wanted.set()

    def flush(self, timeout_s: float | None) -> bool:
        """False if the disk has not answered in time."""
        self._waiters.append(done := threading.Event())
        self.wake(urgent=True)
        return done.wait(timeout_s)

    def _loop(self) -> None:
        while self._wanted.wait():
            self._urgent.clear()
            self._wanted.clear()
            waiters = _drained(self._waiters)
            try:
                self._write()
            except Exception as error:  # ours, and the next status may still be written
                self.error = debug_log.record("writing a run's folder", error)
            for waiter in waiters:
                waiter.set()
            self._urgent.wait(_REST_S)

    def _write(self) -> None:
        run, samples, readings = self.run, _drained(self.samples), _drained(self.readings)
        try:
            self.owns_folder = self._find_folder(run)
        except OSError as error:
            self.owns_folder, self.error = False, f"{self._folder.path}: {error.strerror}"
        if not self.owns_folder:
            return
        if self._may_log():
            with self._surviving_errors():
                self.output.flush()
                self._folder.append_samples(samples)
                self._folder.append_readings(readings)
        if not run.active:
            self._free_reserve()
        if run is not self._written:
            self._written = run
            with self._surviving_errors():
                self._folder.write_status(run, durable=not run.active)

    def _find_folder(self, run: Run) -> bool:
        if not self._store.is_whole(run.id):
            time.sleep(_DELETION_S)
        if self._store.restore(run, self._control_pipe):
            os.dup2(anew := os.open(self._folder.path, os.O_RDONLY), self.descriptor, False)
            os.close(anew)
            self.was_deleted = True
            self._logs_resume_s = 0.0
        if os.path.samestat(os.fstat(self.descriptor), os.stat(self._folder.path)):
            return True
        self.error = f"{self._folder.path} has become another run's folder"
        return False

    def _may_log(self) -> bool:
        """Only while a reserve is held, which is given back so that the result always fits."""
        if self._logs_resume_s is not None and time.monotonic() > self._logs_resume_s:
            self._logs_resume_s = None
            with self._surviving_errors():
                (self._folder.path / "reserve").write_bytes(b"\xff" * _RESERVE_BYTES)
        return self._logs_resume_s is None

    def _free_reserve(self) -> None:
        with contextlib.suppress(OSError):
            (self._folder.path / "reserve").unlink()

    @contextlib.contextmanager
    def _surviving_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._logs_resume_s = time.monotonic() + _RETRY_LOGS_S
            self._free_reserve()
            self.error = f"{self._folder.path}: {error.strerror}"


def _drained(queue: deque[T]) -> list[T]:
    """Safe while another thread adds to it."""
    return [queue.popleft() for _ in range(len(queue))]
