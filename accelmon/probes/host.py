"""The host's CPU and memory."""

import asyncio
from collections.abc import AsyncIterator

import psutil

from accelmon.model.snapshot import System
from accelmon.probes.prober import Reading, next_tick

_FIRST_WINDOW_S = 0.2


class HostProber:
    name = "host"

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s

    async def readings(self) -> AsyncIterator[Reading]:
        _read()  # CPU load is the change between two readings
        await asyncio.sleep(_FIRST_WINDOW_S)
        while True:
            yield _read()
            await next_tick(self._interval_s)


def _read() -> Reading:
    try:
        memory = psutil.virtual_memory()
        system = System(
            cpu_percent=psutil.cpu_percent(),
            cpu_count=psutil.cpu_count(),
            memory_used_bytes=memory.total - memory.available,
            memory_total_bytes=memory.total,
        )
    except OSError as error:
        return Reading(state="failed", error=str(error))
    return Reading(system=system)
