"""Processes and threads, from /proc. One that is gone or hidden gives None or nothing."""

import contextlib
import functools
import os
import signal
from collections.abc import Iterator
from dataclasses import dataclass

PROC = "/proc"
_TICKS_PER_S = os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Task:
    """A process, or one of its threads."""

    pid: int
    name: str
    state: str  # R runnable, S sleeping, D in the kernel, T or t stopped, Z ended
    parent: int
    session: int
    cpu_s: float  # with that of the children which it has waited for
    threads: int
    start_ticks: int

    @property
    def ended(self) -> bool:
        return self.state in "ZX" and self.threads <= 1


def pids() -> set[int]:
    return {int(name) for name in _list(PROC) if name.isdecimal()}


def read(pid: int) -> Task | None:
    return parse_stat(_read(f"{pid}/stat"))


def threads(pid: int) -> list[Task]:
    found = (parse_stat(_read(f"{pid}/task/{tid}/stat")) for tid in _list(f"{PROC}/{pid}/task"))
    return [thread for thread in found if thread]


def parse_stat(line: str) -> Task | None:
    # The name may itself hold spaces and brackets.
    head, _, tail = line.rpartition(") ")
    pid, _, name = head.partition(" (")
    fields = tail.split()
    try:
        return Task(
            pid=int(pid),
            name=name,
            state=fields[0],
            parent=int(fields[1]),
            session=int(fields[3]),
            cpu_s=sum(map(int, fields[11:15])) / _TICKS_PER_S,
            threads=int(fields[17]),
            start_ticks=int(fields[19]),
        )
    except (ValueError, IndexError):
        return None


def wait_channel(thread_id: int) -> str | None:
    """The kernel function in which a thread sleeps."""
    name = _read(f"{thread_id}/wchan")
    return None if name in ("", "0") else name


def variable(pid: int, name: str) -> str | None:
    _, found, rest = ("\0" + _read(f"{pid}/environ")).partition(f"\0{name}=")
    return rest.partition("\0")[0] if found else None


def transferred_bytes(pid: int) -> int:
    counters = dict(line.split(": ", 1) for line in _read(f"{pid}/io").splitlines())
    return sum(int(counters.get(name, 0)) for name in ("rchar", "wchar", "read_bytes"))


def open_files(pid: int) -> Iterator[tuple[str, str]]:
    """Each descriptor, with the path that it has open."""
    for descriptor in _list(f"{PROC}/{pid}/fd"):
        with contextlib.suppress(OSError):
            yield descriptor, os.readlink(f"{PROC}/{pid}/fd/{descriptor}")


def engine_use(pid: int) -> int:
    """A count that grows while a GPU or NPU with a DRM driver works for this process."""
    nodes = (fd for fd, path in open_files(pid) if path.startswith(("/dev/dri/", "/dev/accel/")))
    return sum(parse_engine_use(_read(f"{pid}/fdinfo/{fd}")) for fd in nodes)


def parse_engine_use(fdinfo: str) -> int:
    total = 0
    for key, *value in map(str.split, filter(str.strip, fdinfo.splitlines())):
        counts = key.startswith(("drm-engine-", "drm-cycles-")) and "-capacity-" not in key
        if counts and value and value[0].isdecimal():
            total += int(value[0])
    return total


@functools.cache
def boot_id() -> str:
    return _read("sys/kernel/random/boot_id").strip()


def lives(pid: int, start_ticks: int) -> bool:
    task = read(pid)
    return task is not None and task.start_ticks == start_ticks and not task.ended


def send_signal(task: Task, number: int) -> None:
    """Signal that very process, and never a later one with its id."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        try:
            handle = os.pidfd_open(task.pid)  # pins it, so that the check below stays true
        except (OSError, AttributeError):  # before Linux 5.3
            if lives(task.pid, task.start_ticks):
                os.kill(task.pid, number)
            return
        try:
            if lives(task.pid, task.start_ticks):
                signal.pidfd_send_signal(handle, number)
        finally:
            os.close(handle)


def _read(path: str) -> str:
    try:
        with open(f"{PROC}/{path}", "rb", buffering=0) as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def _list(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
