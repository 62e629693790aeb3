"""One GPU or NPU, read from its driver's files and from its clients' counters."""

import time
from collections.abc import Callable
from dataclasses import replace

from accelmon.model.device import Device
from accelmon.probes.linux import pci_names, sleep
from accelmon.probes.linux.drm_clients import ClientMeter, Handle, OpenHandles, Usage, busiest
from accelmon.probes.records import KernelDriver
from accelmon.probes.registry import DRIVERS, LIBRARIES
from accelmon.probes.sysfs import soc
from accelmon.probes.sysfs.gauges import DevicePaths, Gauges
from accelmon.probes.sysroot import Sysroot

_NOT_READ = {
    **{
        each.kernel_driver: f"{each.label} gives no readings for this device"
        for each in LIBRARIES.values()
    },
    "vfio-pci": "reserved for passthrough to a virtual machine (vfio-pci)",
    "pci-stub": "reserved for passthrough to a virtual machine (pci-stub)",
}
_HIDDEN = "Other users' or containers' processes are hidden"


class SysfsGpu:
    def __init__(
        self, root: Sysroot, site: DevicePaths, open_handles: Callable[[], OpenHandles]
    ) -> None:
        self.site = site
        name = site.device.name or pci_names.name_of(root, site.device)
        self.identity = replace(site.device, name=name)
        self.call: tuple[str, float] | None = None
        self._root = root
        self._open_handles = open_handles
        self._driver = DRIVERS.get(site.device.driver or "", KernelDriver())
        self._gauges = Gauges(root, site, self._note_call)
        self._meter = ClientMeter(root, site.device.id, site.device.driver or "")
        self._idle_pause = sleep.IdlePause()
        self._seen_handles: set[Handle] = set()

    def read(self) -> Device:
        try:
            return self._read()
        finally:
            self.call = None

    def _read(self) -> Device:
        device, open_handles, now_s = self.identity, self._open_handles(), time.monotonic()
        if device.driver is None and self.site.class_folder is None:
            return device.without_readings("no-driver", "no kernel driver is bound to the device")
        if sleep.is_asleep(self._root, self.site.folder):
            self._idle_pause.observe(False, now_s)
            self._gauges.forget_counters()
            return device.without_readings("asleep", sleep.ASLEEP)
        if device.driver in _NOT_READ:
            return device.without_readings("unknown", _NOT_READ[device.driver])

        handles = {handle for node in device.nodes for handle in open_handles.handles.get(node, ())}
        if handles - self._seen_handles:
            self._idle_pause.cancel()
        self._seen_handles = handles
        if self._idle_pause.is_due(now_s) and sleep.has_suspended(self._root, self.site.folder):
            return device.without_readings("ok", sleep.PAUSED)
        device = self._measure(handles, open_handles)
        self._idle_pause.observe(sleep.is_idle(device), now_s)
        return device

    def _measure(self, handles: set[Handle], open_handles: OpenHandles) -> Device:
        fields = (self._driver.read or soc.other)(self._gauges)
        known = {name: value for name, value in fields.items() if value is not None}
        device = replace(self.identity, state="ok", **known)
        self.identity = replace(self.identity, name=device.name, memory_shared=device.memory_shared)

        self._note_call("the clients' fdinfo")
        usage = self._meter.read(handles, self._unplaced(open_handles), shared=device.memory_shared)
        return _with_usage(device, usage, self._driver, complete=open_handles.complete)

    def _unplaced(self, open_handles: OpenHandles) -> list[Handle]:
        """Handles whose device is unknown, which happens only in a partial sysroot."""
        if self._root.live:
            return []
        unknown_nodes = open_handles.handles.keys() - open_handles.nodes
        return [handle for node in unknown_nodes for handle in open_handles.handles[node]]

    def _note_call(self, path: str) -> None:
        self.call = (f"reading {path.rpartition('/')[2]}", time.monotonic())


def has_readings(site: DevicePaths) -> bool:
    """Reading any other touches only the kernel's cache, and so never blocks."""
    driver = site.device.driver
    return driver not in _NOT_READ and (driver is not None or site.class_folder is not None)


def _with_usage(device: Device, usage: Usage, driver: KernelDriver, *, complete: bool) -> Device:
    summed = usage.engines if complete else (replace(e, util_bound="lower") for e in usage.engines)
    device = replace(
        device,
        processes=usage.processes if complete or usage.processes else None,
        engines=device.engines or tuple(summed),
        clock_mhz=usage.clock_mhz if device.clock_mhz is None else device.clock_mhz,
    )
    if device.util_percent is not None or driver.gives_load:
        return device if complete else _with_note(device, f"{_HIDDEN}.")

    seen_percent, awake_percent = busiest(usage.engines), device.awake_percent
    if complete and seen_percent is not None:
        return replace(device, util_percent=seen_percent)
    if seen_percent is not None and (seen_percent >= 1 or awake_percent is None):
        device = replace(device, util_percent=seen_percent, util_bound="lower")
        return _with_note(device, f"{_HIDDEN}, so the load is at least this.")
    if awake_percent is not None:
        why = "No client reports its work" if complete else _HIDDEN
        device = replace(device, util_percent=awake_percent, util_bound="upper")
        return _with_note(device, f"{why}, so this is the time awake: the load is at most this.")
    if complete and not usage.processes and device.nodes:
        return replace(device, util_percent=0)
    return device if complete else _with_note(device, f"{_HIDDEN}.")


def _with_note(device: Device, note: str) -> Device:
    return replace(device, notes=(*device.notes, note))
