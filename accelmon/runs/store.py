"""All of one user's runs: a folder each under `runs/`, and a pipe under `live/` while active.

A supervisor holds its pipe open for life. That makes the pipe both its mailbox and the proof
that it is alive, with no process id to be reused or to belong to another namespace.
"""

import errno
import os
import re
import shutil
import socket
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from accelmon.diagnose import run as diagnose_run
from accelmon.model.errors import UserError
from accelmon.model.finding import Finding
from accelmon.model.run import Run
from accelmon.runs.folder import RunFolder, UnreadableRunError

_RUN_ID = re.compile(r"[1-9][0-9]{0,17}")
# A pipe reaches only its own host. A run elsewhere on a shared home is judged by its last write.
_OTHER_HOST_SILENCE_S = 60


@dataclass(frozen=True)
class Listing:
    runs: tuple[Run, ...] = ()
    findings: tuple[Finding, ...] = ()  # one for each folder that could not be read


def default_root() -> Path:
    state_home = os.environ.get("XDG_STATE_HOME", "")
    base = state_home if os.path.isabs(state_home) else os.path.expanduser("~/.local/state")
    return Path(base).absolute() / "accelmon"


class RunStore:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or default_root()
        self._runs = self.root / "runs"
        self._live = self.root / "live"

    def folder(self, run_id: str) -> RunFolder:
        return RunFolder(self._runs / run_id)

    def ids(self) -> list[str]:
        """Newest first."""
        return _numbered_entries(self._runs)

    def live_ids(self) -> list[str]:
        return [run_id for run_id in _numbered_entries(self._live) if self.tell(run_id, b"")]

    def read(self, run_id: str) -> Run:
        if not _RUN_ID.fullmatch(run_id) or not os.path.lexists(self.folder(run_id).path):
            raise UserError(f"there is no run {run_id!r}; `accelmon runs` lists them")
        run = self.folder(run_id).read_status()
        if run.active and not self._supervised(run):
            run = self.folder(run_id).read_status()  # it may have ended just now
            if run.active:
                findings = (diagnose_run.lost_supervisor(run), *run.findings)
                run = replace(run, state="lost", current_fps=None, findings=findings)
        return run

    def read_all(self, run_ids: Iterable[str]) -> Listing:
        runs, findings = [], []
        for run_id in run_ids:
            try:
                runs.append(self.read(run_id))
            except UnreadableRunError as error:
                findings.append(diagnose_run.unreadable_folder(run_id, str(error)))
            except UserError:  # deleted meanwhile
                continue
        return Listing(tuple(runs), tuple(findings))

    def recent(self, most_ended: int) -> Listing:
        """The newest runs, and every active one however old."""
        ids, live_ids = self.ids(), set(self.live_ids())
        return self.read_all(ids[:most_ended] + [i for i in ids[most_ended:] if i in live_ids])

    def create(self, describe: Callable[[str], Run]) -> tuple[Run, int]:
        """Make the next run's folder. Returns the run and the reading end of its pipe."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._runs.mkdir(exist_ok=True)
        self._live.mkdir(exist_ok=True)
        run_id = self._claim_id()
        draft = RunFolder(self._runs / f".{run_id}")
        # Read-write, so that the reader never sees end-of-file between writers.
        pipe = os.open(self._live / run_id, os.O_RDWR | os.O_NONBLOCK)
        try:
            run = describe(run_id)
            draft.path.mkdir(exist_ok=True)
            draft.write_status(run)
            draft.path.rename(self.folder(run_id).path)
        except OSError:
            os.close(pipe)
            shutil.rmtree(draft.path, ignore_errors=True)
            self.retire(run_id)
            raise
        return run, pipe

    def tell(self, run_id: str, message: bytes) -> bool:
        """Send a message to a run's supervisor. False if there is none."""
        try:
            pipe = os.open(self._live / run_id, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return False
        try:
            os.write(pipe, message)
        except OSError as error:
            return error.errno == errno.EAGAIN  # alive, but not reading
        finally:
            os.close(pipe)
        return True

    def retire(self, run_id: str) -> None:
        (self._live / run_id).unlink(missing_ok=True)

    def _claim_id(self) -> str:
        number = int(next(iter(self.ids()), 0))
        while True:
            number += 1
            try:
                os.mkfifo(self._live / str(number), 0o600)
            except FileExistsError:
                continue
            if not os.path.lexists(self.folder(str(number)).path):
                return str(number)
            self.retire(str(number))

    def _supervised(self, run: Run) -> bool:
        if self.tell(run.id, b""):
            return True
        elsewhere = run.host != socket.gethostname()
        return elsewhere and time.time() - run.update_time < _OTHER_HOST_SILENCE_S


def _numbered_entries(folder: Path) -> list[str]:
    try:
        names = os.listdir(folder)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UserError(f"can't read {folder}: {error.strerror}") from None
    return sorted(filter(_RUN_ID.fullmatch, names), key=int, reverse=True)
