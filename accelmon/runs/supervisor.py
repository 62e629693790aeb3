"""The detached process that owns one run: it starts the worker and alone writes the folder."""

import contextlib
import os
import select
import signal
import time

from accelmon import __version__
from accelmon.diagnose import run as diagnose_run
from accelmon.model.run import RunState
from accelmon.runs import output
from accelmon.runs.control import STOP
from accelmon.runs.progress import Progress
from accelmon.runs.store import RunStore
from accelmon.runs.worker import Worker
from accelmon.text import units

_TICK_S = 0.1
_HEARTBEAT_S = 10  # how other hosts on a shared home tell that the run is alive
_STOP_GRACE_S = 3
_READ_BYTES = 2**16  # a pipe's capacity, so one read empties it


class Supervisor:
    def __init__(self, store: RunStore, run_id: str, control_pipe: int) -> None:
        self._store = store
        self._folder = store.folder(run_id)
        self._control_pipe = control_pipe
        self._output = output.OutputWriter(self._folder.path)
        self._progress = Progress(self._folder.read_status(), time.monotonic())
        self._saved = self._progress.run
        self._partial_message = b""
        self._stop_wanted = False
        self._stop_sent_s: float | None = None

    def supervise(self) -> None:
        signal.signal(signal.SIGTERM, self._want_stop)
        self._progress.update(versions={"accelmon": __version__})
        try:
            worker = Worker(self._progress.run.job)
        except OSError as error:
            self._keep_output(f"can't start the worker: {error}\n".encode())
            self._finish(127)
            return
        self._progress.update(pid=worker.pid)
        sources = [worker.messages, worker.output, self._control_pipe]
        while True:
            status = worker.poll()  # before reading, so that its last words are not missed
            ready, _, _ = select.select(sources, [], [], _TICK_S if status is None else 0)
            for source in ready:
                if not self._read(source, worker):
                    sources.remove(source)
            if status is not None:
                self._finish(status)
                return
            self._advance_stop(worker)
            self._save()

    def _read(self, source: int, worker: Worker) -> bool:
        data = os.read(source, _READ_BYTES)
        if source == worker.output:
            self._keep_output(data)
        elif source == worker.messages:
            self._take_messages(data)
        elif STOP in data:
            self._want_stop()
        return bool(data)

    def _keep_output(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            self._output.write(data)

    def _take_messages(self, data: bytes) -> None:
        *lines, self._partial_message = (self._partial_message + data).split(b"\n")
        for line in lines:
            with contextlib.suppress(ValueError, OSError):
                if sample := self._progress.take(line, time.monotonic()):
                    self._folder.append_sample(sample)

    def _want_stop(self, *_: object) -> None:
        self._stop_wanted = True

    def _advance_stop(self, worker: Worker) -> None:
        if not self._stop_wanted:
            return
        if self._stop_sent_s is None:
            self._stop_sent_s = time.monotonic()
            self._progress.update(state="stopping")
            worker.send_signal(signal.SIGTERM)
            worker.send_signal(signal.SIGCONT)  # a stopped process would never see the first
        elif time.monotonic() - self._stop_sent_s > _STOP_GRACE_S:
            worker.send_signal(signal.SIGKILL)

    def _finish(self, status: int) -> None:
        state: RunState = "finished" if status == 0 else "failed"
        if self._stop_sent_s is not None:
            state = "stopped"
        self._progress.enter(self._progress.run.phase, time.monotonic())
        self._progress.update(
            state=state,
            end_time=time.time(),
            current_fps=None,
            exit_code=status if status >= 0 else 128 - status,
            signal=units.signal_name(-status) if status < 0 else None,
        )
        run = self._progress.run
        if state == "failed" and not any(f.severity == "error" for f in run.findings):
            last_output = output.last_lines(self._folder.path, 8)
            self._progress.add_finding(diagnose_run.unexplained_failure(run, last_output))
        self._save()
        self._store.retire(run.id)

    def _save(self) -> None:
        now = time.time()
        if self._progress.run == self._saved and now - self._saved.update_time < _HEARTBEAT_S:
            return
        self._progress.update(update_time=now)
        with contextlib.suppress(OSError):  # a full disk must not end the run
            self._folder.write_status(self._progress.run, durable=not self._progress.run.active)
            self._saved = self._progress.run
