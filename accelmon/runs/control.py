"""Starting and stopping runs, for the commands and the dashboard alike."""

import os
import re
import socket
import stat
import subprocess
import sys
import time
from dataclasses import replace

from accelmon.model.errors import UserError
from accelmon.model.job import Job
from accelmon.model.run import Run
from accelmon.runs.store import RunStore

STOP = b"s"
_DEVICE_NAME = re.compile(r"[\w.,:()-]{1,200}", re.ASCII)
_MOST_SHAPE_CHARACTERS = 4096


def checked(job: Job) -> Job:
    """The job with its model path made absolute. Raises UserError if it can't be run."""
    if not _DEVICE_NAME.fullmatch(job.device):
        raise UserError(f"{job.device[:40]!r} is not a device name, such as CPU or AUTO:GPU,CPU")
    if len(job.shape or "") > _MOST_SHAPE_CHARACTERS:
        raise UserError(f"the shape is longer than {_MOST_SHAPE_CHARACTERS} characters")
    # OpenVINO's device names are upper case, but the ids of its Myriad sticks are not.
    job = replace(job, device=re.sub(r"(?<![\w.-])[a-z]+", lambda m: m[0].upper(), job.device))
    return job if job.model is None else replace(job, model=_readable_model(job.model))


def start(store: RunStore, job: Job) -> Run:
    """Make a run's folder and hand it to a detached supervisor."""
    job = checked(job)
    try:
        run, pipe = store.create(lambda run_id: _new_run(run_id, job))
    except OSError as error:
        raise UserError(
            f"can't store a run in {store.root}: {error.strerror}. "
            "Set XDG_STATE_HOME to use another folder."
        ) from None
    try:
        # Not asyncio's subprocesses, which it kills when its loop closes. This returns as soon
        # as the supervisor has forked away.
        subprocess.run(
            [sys.executable, "-P", "-m", "accelmon.runs.detach", store.root, run.id, str(pipe)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[pipe],
            start_new_session=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(f"can't start a supervisor for run {run.id}: {error}") from None
    finally:
        os.close(pipe)
    return run


def request_stop(store: RunStore, run_id: str) -> None:
    """Ask a run to stop, without waiting for it. A run that has ended is left as it is."""
    store.read(run_id)
    if not store.tell(run_id, STOP) and (run := store.read(run_id)).active:
        raise UserError(f"run {run_id} is on {run.host}; stop it there")


def _new_run(run_id: str, job: Job) -> Run:
    now = time.time()
    return Run(
        id=run_id,
        name=job.name,
        state="running",
        host=socket.gethostname(),
        job=job,
        synthetic=job.model is None,
        device=job.device,
        start_time=now,
        update_time=now,
    )


def _readable_model(given: str) -> str:
    try:
        path = os.path.abspath(os.path.expanduser(given))
        path.encode()
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise UserError(f"{given} is not a file; give an IR .xml or an .onnx file")
        os.close(os.open(path, os.O_RDONLY))
    except OSError as error:
        raise UserError(f"can't read the model {given}: {error.strerror}") from None
    except ValueError:
        raise UserError(f"OpenVINO can't open {given}: its path is not valid UTF-8") from None
    return path
