"""Which files a sleeping thread waits to read, from the system call that /proc shows."""

import os
import platform
import re
import select
import struct

from accelmon.probes.sysroot import LIVE

_MAX_DESCRIPTORS = 1024
_GENERIC = {"read": (63, 65), "select": (72,), "poll": (73,), "epoll": (22, 441)}
_NUMBERS = {
    "x86_64": {"read": (0, 19), "select": (23, 270), "poll": (7, 271), "epoll": (232, 281, 441)},
    "aarch64": _GENERIC,
    "riscv64": _GENERIC,
}.get(platform.machine(), {})
_KINDS = {number: kind for kind, numbers in _NUMBERS.items() for number in numbers}


def awaited_files(pid: int, thread_id: int) -> list[str] | None:
    """None if that can't be known: it takes the right to trace the process."""
    try:
        with open(f"/proc/{pid}/task/{thread_id}/syscall", "rb", buffering=0) as file:
            number, *arguments = file.read(256).split()
        if not _KINDS:
            return None
        kind = _KINDS.get(int(number)) if arguments else None  # or it is running
        descriptors = _descriptors(pid, kind, *(int(a, 16) for a in arguments[:2])) if kind else []
    except PermissionError:
        return None
    except (OSError, ValueError, OverflowError, struct.error):  # it has ended, or moved on
        return []
    return [LIVE.link(f"/proc/{pid}/fd/{descriptor}") or "" for descriptor in descriptors]


def _descriptors(pid: int, kind: str, first: int, second: int) -> list[int]:
    if kind == "read":
        return [first]
    if kind == "epoll":
        watched = re.findall(r"^tfd: +(\d+)", LIVE.text(f"/proc/{pid}/fdinfo/{first}"), re.M)
        return [int(descriptor) for descriptor in watched[:_MAX_DESCRIPTORS]]
    if kind == "poll":
        entries = struct.iter_unpack("ihh", _memory(pid, first, 8 * min(second, _MAX_DESCRIPTORS)))
        return [descriptor for descriptor, events, _ in entries if events & select.POLLIN]
    count = min(first, _MAX_DESCRIPTORS) if second else 0
    bits = int.from_bytes(_memory(pid, second, (count + 7) // 8), "little")
    return [descriptor for descriptor in range(count) if bits >> descriptor & 1]


def _memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
        return os.pread(file.fileno(), size, address)
