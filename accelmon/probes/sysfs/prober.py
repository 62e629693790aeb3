"""Every accelerator that the kernel knows of, through a long-lived child if any is to be read."""

import contextlib
from collections.abc import AsyncGenerator

from accelmon.probes.isolation.gpu_reports import GpuProber
from accelmon.probes.linux.drm_clients import OpenHandles
from accelmon.probes.linux.inventory import Inventory
from accelmon.probes.prober import Reading, next_tick
from accelmon.probes.sysfs.gauges import DevicePaths
from accelmon.probes.sysfs.sysfs_gpu import SysfsGpu, has_readings


class SysfsProber(GpuProber):
    CHILD = "sysfs.read_sysfs"
    ERROR_PREFIX = "sysfs can't be read"

    async def readings(self) -> AsyncGenerator[Reading, None]:
        inventory, unread = Inventory(self.root), dict[DevicePaths, SysfsGpu]()
        while not any(map(has_readings, sites := inventory.sites())):
            unread = {s: unread.get(s) or SysfsGpu(self.root, s, OpenHandles) for s in sites}
            yield Reading(devices=tuple(gpu.read() for gpu in unread.values()))
            await next_tick(self.interval_s)
        async with contextlib.aclosing(super().readings()) as readings:
            async for reading in readings:
                yield reading
