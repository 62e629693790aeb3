"""A worker process, from its supervisor's side."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from accelmon.model import codec
from accelmon.model.job import Job

_SCRIPTS = Path(__file__).parent.parent / "workers"


class Worker:
    def __init__(self, job: Job) -> None:
        self.messages, their_messages = os.pipe()
        self.output, their_output = os.pipe()
        script = _SCRIPTS / "bench_openvino.py"
        environment = dict(os.environ)
        environment.pop("PYTHONSAFEPATH", None)  # the script imports its neighbours
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-u", script, str(their_messages), codec.to_json(job)],
                stdin=subprocess.DEVNULL,
                stdout=their_output,
                stderr=their_output,
                pass_fds=[their_messages],
                start_new_session=True,
                env=environment,
            )
        finally:
            os.close(their_messages)
            os.close(their_output)
        os.set_blocking(self.messages, False)
        os.set_blocking(self.output, False)
        self.pid = self._process.pid

    def poll(self) -> int | None:
        """The exit code, or minus the signal that ended it; None while it lives."""
        return self._process.poll()

    def send_signal(self, number: int) -> None:
        if self._process.returncode is None:  # until it is reaped, its id can't be reused
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)
