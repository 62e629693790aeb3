"""Read GPUs and NPUs from /sys and /proc on request. Usage: read_sysfs FD PARENT_PID SYSROOT"""

import sys
from dataclasses import replace

from accelmon.probes.isolation.channel import Channel, serve
from accelmon.probes.isolation.gpu_threads import BackgroundCall, GpuThread, read_all
from accelmon.probes.linux import inventory
from accelmon.probes.linux.drm_clients import ClientSearch, OpenHandles
from accelmon.probes.linux.process_facts import ProcessFacts
from accelmon.probes.sysfs.gauges import DevicePaths
from accelmon.probes.sysfs.sysfs_gpu import SysfsGpu, has_readings
from accelmon.probes.sysroot import Sysroot

_FIRST_SEARCH_TIMEOUT_S = 5
_SEARCH_TIMEOUT_S = 0.2


class Accelerators:
    def __init__(self, root: Sysroot) -> None:
        self._root = root
        self._search = BackgroundCall(ClientSearch(root).open_handles)
        self._open_handles = OpenHandles()
        self._inventory = inventory.Inventory(root)
        self.threads: dict[DevicePaths, GpuThread] = {}

    def refresh(self) -> None:
        self._recount()
        if any(map(has_readings, self.threads)):
            first = self._search.result is None
            if self._search.begin():
                self._search.idle.wait(_FIRST_SEARCH_TIMEOUT_S if first else _SEARCH_TIMEOUT_S)
            nodes = frozenset(node for site in self.threads for node in site.device.nodes)
            self._open_handles = replace(self._search.result or OpenHandles(), nodes=nodes)

    def _recount(self) -> None:
        before, self.threads = self.threads, {}
        for site in self._inventory.sites():
            self.threads[site] = before.pop(site) if site in before else self._new_thread(site)
        for thread in before.values():
            thread.dismiss()

    def _new_thread(self, site: DevicePaths) -> GpuThread:
        return GpuThread(SysfsGpu(self._root, site, lambda: self._open_handles))


def probe(channel: Channel) -> None:
    root = Sysroot(sys.argv[3])
    accelerators, facts = Accelerators(root), ProcessFacts(root)
    for _ in channel.requests():
        accelerators.refresh()
        channel.send(gpus=read_all(accelerators.threads.values(), facts))


if __name__ == "__main__":
    serve(probe)
