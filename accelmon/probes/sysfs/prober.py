"""Every accelerator that the kernel knows of, through a resident child if any is to be read."""

from collections.abc import AsyncGenerator

from accelmon.model.device import Device
from accelmon.probes.isolation import gpu_reports
from accelmon.probes.isolation.child import START_DEADLINE_S, Child, ChildError
from accelmon.probes.linux.drm_clients import Census
from accelmon.probes.linux.inventory import Inventory, Site
from accelmon.probes.prober import Backoff, Reading, Rescan, next_tick
from accelmon.probes.sysfs.sysfs_gpu import SysfsGpu, has_readings
from accelmon.probes.sysroot import Sysroot


class SysfsProber:
    name = "sysfs"

    def __init__(self, interval_s: float, rescan: Rescan, root: Sysroot) -> None:
        self._interval_s = interval_s
        self._root = root
        self._backoff = Backoff(rescan)
        self.child = Child("sysfs.read_sysfs", root.argument)

    async def readings(self) -> AsyncGenerator[Reading, None]:
        known: tuple[Device, ...] = ()
        inventory, unread = Inventory(self._root), dict[Site, SysfsGpu]()
        while not any(map(has_readings, sites := inventory.sites())):
            unread = {s: unread.get(s) or SysfsGpu(self._root, s, Census) for s in sites}
            yield Reading(devices=tuple(gpu.read() for gpu in unread.values()))
            await next_tick(self._interval_s)
        while True:
            try:
                async with self.child.running() as child:
                    first = await child.ask(gpu_reports.Reply, START_DEADLINE_S)
                    async for reading in gpu_reports.follow(child, first, self._interval_s):
                        known = reading.devices
                        yield reading
            except ChildError as error:
                yield gpu_reports.without_child(error, f"sysfs can't be read: {error}", known)
            await self._backoff.wait()
