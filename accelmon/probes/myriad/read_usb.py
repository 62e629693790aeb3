"""List Myriad sticks on request, without sending a byte to any of them.

Only descriptors that the kernel has cached are read. A string such as the serial number would
be fetched from the stick, and could disturb a firmware upload.
"""

import sys
from dataclasses import replace
from typing import Any

import usb.backend.libusb1
import usb.core

from accelmon.probes.isolation.channel import Channel, serve
from accelmon.probes.linux.process_facts import ProcessFacts
from accelmon.probes.myriad import usb_sysfs
from accelmon.probes.myriad.stick_watch import StickWatch
from accelmon.probes.sysroot import Sysroot

_LIBUSB_SPEEDS_MBPS = {1: 1.5, 2: 12, 3: 480, 4: 5000, 5: 10000, 6: 20000}


def probe(channel: Channel) -> None:
    root = Sysroot(sys.argv[3])
    watch, facts = StickWatch(root), ProcessFacts(root)
    seen: list[str | None] = []
    described: dict[str | None, dict[str, Any]] = {}
    for _ in channel.requests():
        sticks = watch.look()
        # Asking libusb costs a scan of the whole bus, so do it only when sysfs shows a change.
        # sysfs is also the fallback where libusb is not installed.
        if (nodes := [stick.usb.node for stick in sticks if stick.usb]) != seen:
            seen, described = nodes, from_libusb() if nodes and root.live else {}
        sticks = tuple(
            replace(s, usb=replace(s.usb, **described.get(s.usb.node, {}))) if s.usb else s
            for s in sticks
        )
        has_bus = root.exists(usb_sysfs.DEVICES)
        channel.send(sticks=facts.add_to(sticks), has_bus=has_bus, error=watch.error)


def from_libusb() -> dict[str | None, dict[str, Any]]:
    """Each stick's link, by its device node."""
    shared = usb.backend.libusb1.get_backend()
    if shared is None:
        return {}
    try:
        # A libusb context learns of changes only from udev. Without it, only a new one is current.
        fresh = type(shared)(shared.lib)
        return {
            usb_sysfs.node(device.bus, device.address): {
                "path": f"{device.bus}-{'.'.join(map(str, device.port_numbers or ()))}",
                "product_id": f"{device.idProduct:04x}",
                "speed_mbps": _LIBUSB_SPEEDS_MBPS.get(device.speed),
            }
            for device in usb.core.find(find_all=True, backend=fresh, idVendor=usb_sysfs.MOVIDIUS)
        }
    except usb.core.USBError:
        return {}


if __name__ == "__main__":
    serve(probe)
