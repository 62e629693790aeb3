"""The processes on an NVIDIA GPU, from any driver since the list was first offered."""

import ctypes
import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from accelmon.model.device import DeviceProcess
from accelmon.model.gpu import EngineLoad
from accelmon.probes.nvidia.nvml_binding import nvml
from accelmon.probes.nvidia.nvml_calls import Calls, exported

_LISTS = ("Graphics", "Compute", "MPSCompute")
_NO_VALUE = 2**64 - 1
_LOAD_WINDOW_S = 2  # the driver takes a sample about once a second
_MAX_PROCESSES = 100_000


def listed(calls: Calls, handle: Any, mig_index: int | None = None) -> list[DeviceProcess] | None:
    lists = [calls.value(lister, handle) for lister in map(_lister, _LISTS) if lister]
    if all(entries is None for entries in lists):
        return None
    memory_by_pid: dict[int, int | None] = {}
    for pid, used in (entry for entries in lists for entry in entries or ()):
        # One that both draws and computes is in two lists, with the same memory.
        memory_by_pid[pid] = memory_by_pid.get(pid) if used == _NO_VALUE else used
    return [
        DeviceProcess(pid=pid, memory_bytes=used, mig_index=mig_index)
        for pid, used in sorted(memory_by_pid.items())
    ]


def with_load(calls: Calls, handle: Any, processes: Sequence[DeviceProcess]) -> list[DeviceProcess]:
    since_us = int((time.time() - _LOAD_WINDOW_S) * 1e6)
    samples = calls.value(nvml.nvmlDeviceGetProcessUtilization, handle, since_us, none_found=[])
    if samples is None:
        return list(processes)
    newest = {s.pid: s for s in sorted(samples, key=lambda s: s.timeStamp) if s.pid}
    if newest and not any(process.pid in newest for process in processes):
        # In a container, some drivers list its own ids but sample under the host's.
        if len(newest) != 1 or len(processes) != 1:
            return list(processes)
        newest = {processes[0].pid: next(iter(newest.values()))}
    return [_loaded(process, newest.get(process.pid)) for process in processes]


def _loaded(process: DeviceProcess, sample: Any) -> DeviceProcess:
    if sample is None:  # idle ones are left out
        return replace(process, util_percent=0)
    loads = {"compute": sample.smUtil, "encoder": sample.encUtil, "decoder": sample.decUtil}
    return replace(
        process,
        util_percent=sample.smUtil if sample.smUtil <= 100 else None,
        engines=tuple(EngineLoad(name=n, util_percent=p) for n, p in loads.items() if 0 < p <= 100),
    )


@functools.cache
def _lister(kind: str) -> Callable[[Any], list[tuple[int, int]]] | None:
    """pynvml knows only the newest version of these calls, and only one size of entry."""
    stem = f"nvmlDeviceGet{kind}RunningProcesses"
    version = next((suffix for suffix in ("_v3", "_v2", "") if exported(stem + suffix)), None)
    if version is None:
        return None
    # An entry is a row of 64-bit words: the pid, its memory, then what later versions added.
    words = {"": 2, "_v2": 3, "_v3": 4 if _has_long_entries() else 3}[version]

    def fetch(handle: Any) -> list[tuple[int, int]]:
        capacity = 32
        while True:
            count, rows = ctypes.c_uint(capacity), (ctypes.c_uint64 * words * capacity)()
            status = exported(stem + version)(handle, ctypes.byref(count), rows)
            if status == nvml.NVML_SUCCESS:
                return [(row[0] & 0xFFFFFFFF, row[1]) for row in rows[: count.value]]
            if status != nvml.NVML_ERROR_INSUFFICIENT_SIZE or capacity > _MAX_PROCESSES:
                raise nvml.NVMLError(status)
            capacity = 2 * min(max(capacity, count.value), _MAX_PROCESSES)

    fetch.__name__ = stem
    return fetch


def _has_long_entries() -> bool:
    """For a few releases each entry had a field more, under the same function name."""
    added_with_it = exported("nvmlDeviceGetConfComputeMemSizeInfo")
    return bool(added_with_it and not exported("nvmlDeviceGetRunningProcessDetailList"))
