"""Waiting for a run's turn on its device."""

import contextlib
import fcntl
import os
from collections.abc import Sequence

from accelmon.model.device import Device
from accelmon.model.job import ANY_STICK, Job
from accelmon.model.run import Run
from accelmon.probes.myriad import boot_mutex
from accelmon.runs.supervisor.boot_guard import sticks_for
from accelmon.settings import places

_GONE_FOR_GOOD_S = 3  # a stick is off the bus for about half a second as it resets


def compete(job: Job, other: Job) -> bool:
    either_roams = job.myriads and other.myriads and ANY_STICK in job.myriads | other.myriads
    if either_roams or job.myriads & other.myriads:
        return True
    mine, theirs = ({d for d in j.devices if not d.startswith("MYRIAD")} for j in (job, other))
    return bool(mine & theirs) or (bool(mine and theirs) and "AUTO" in mine | theirs)


class Turn:
    """One user's runs go in the order of their ids. Locks keep users apart on a Myriad."""

    def __init__(self, run: Run, now_s: float) -> None:
        self._run = run
        self._stick_seen_s = now_s
        self.locks: list[int] = []

    def obstacle(self, others: Sequence[Run], sticks: Sequence[Device], now_s: float) -> str | None:
        """Why it can't start yet. Raises OSError if a lock can't be had at all."""
        job = self._run.job
        for other in others:  # newest first
            ahead = int(other.id) < int(self._run.id) and compete(job, other.job)
            if ahead and (not job.share or (job.myriads and other.job.myriads)):
                lost = " (lost, but its worker lives)" if other.worker_alive else ""
                return f"behind run {other.id} on {other.device}{lost}"
        if not job.myriads:
            return None
        if not self.locks and not self._lock():
            return "for another run to let go of the stick"
        return self._stick_obstacle(sticks_for(job.myriads, sticks), now_s)

    def release(self) -> None:
        for lock in self.locks:
            fcntl.flock(lock, fcntl.LOCK_UN)  # also for whatever inherited it and lives on
            os.close(lock)
        self.locks = []

    def _stick_obstacle(self, sticks: Sequence[Device], now_s: float) -> str | None:
        if holders := boot_mutex.read().holders:
            return f"for process {min(holders)} to boot its stick"
        present = [stick for stick in sticks if stick.state != "missing"]
        if not present:
            return (
                "for a stick to appear" if now_s - self._stick_seen_s < _GONE_FOR_GOOD_S else None
            )
        self._stick_seen_s = now_s
        busy = [stick for stick in present if not stick.ready_to_boot]
        if busy and (busy == present or ANY_STICK not in self._run.job.myriads):
            return f"until stick {busy[0].id} is idle; it is {busy[0].state}"
        return None

    def _lock(self) -> bool:
        ports = self._run.job.myriads
        # Where the plugin chooses, any stick may be taken, so that run needs them all.
        wanted = {"myriad": fcntl.LOCK_EX if ANY_STICK in ports else fcntl.LOCK_SH}
        wanted |= {f"myriad-{port}": fcntl.LOCK_EX for port in sorted(ports - {ANY_STICK})}
        for name, mode in wanted.items():
            self.locks.append(_open_for_everyone(f"accelmon-{name}.lock"))
            try:
                fcntl.flock(self.locks[-1], mode | fcntl.LOCK_NB)
            except BlockingIOError:
                self.release()
                return False
        return True


def _open_for_everyone(name: str) -> int:
    path = places.shared_lock_folder() / name
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    # O_CREAT on another user's file in a sticky folder is refused, so create only what is absent.
    with contextlib.suppress(FileExistsError):
        mask = os.umask(0)
        try:
            return os.open(path, flags | os.O_CREAT | os.O_EXCL, 0o444)
        finally:
            os.umask(mask)
    return os.open(path, flags)
