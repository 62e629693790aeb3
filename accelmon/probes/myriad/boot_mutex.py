"""Who is booting a Myriad. OpenVINO's plugin holds a file lock for that; we never take it."""

import os
import re
from dataclasses import dataclass

from accelmon.probes.linux import processes
from accelmon.settings import places

_LOCK = re.compile(r"^\d+: +(-> +)?FLOCK +\w+ +\w+ +(-?\d+) +(\w+):(\w+):(\d+) ", re.MULTILINE)


@dataclass(frozen=True)
class BootMutex:
    holders: frozenset[int] = frozenset()
    waiters: frozenset[int] = frozenset()


def read() -> BootMutex:
    path = places.myriad_boot_mutex()
    try:
        mutex = path.stat()
        with open("/proc/locks") as file:
            table = file.read()
    except OSError:
        return BootMutex()
    holders: set[int] = set()
    waiters: set[int] = set()
    for waits, pid, major, minor, inode in _LOCK.findall(table):
        if int(inode) != mutex.st_ino:
            continue
        # On btrfs and overlayfs, stat and /proc/locks name different devices.
        same_device = os.makedev(int(major, 16), int(minor, 16)) == mutex.st_dev
        if same_device or has_open(int(pid)) is not False:
            (waiters if waits else holders).add(int(pid))
    return BootMutex(frozenset(holders), frozenset(waiters))


def has_open(pid: int) -> bool | None:
    return processes.holds(pid, places.myriad_boot_mutex().name)
