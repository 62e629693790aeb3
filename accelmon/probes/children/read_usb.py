"""List Myriad sticks on request, without sending a byte to any of them.

Only descriptors that the kernel has cached are read. A string such as the serial number would
be fetched from the stick, and could disturb a firmware upload.
"""

import os
import re
from pathlib import Path
from typing import Any

import usb.backend.libusb1
import usb.core

from accelmon.probes.children.channel import Channel, serve

_MOVIDIUS = 0x03E7
_DEVICES = Path("/sys/bus/usb/devices")
_LIBUSB_SPEEDS_MBPS = {1: 1.5, 2: 12, 3: 480, 4: 5000, 5: 10000, 6: 20000}

Links = dict[str, dict[str, Any]]  # by the kernel's name for the device, such as 4-1.2


def probe(channel: Channel) -> None:
    seen: Links | None = None
    links: Links = {}
    for _ in channel.requests():
        if not _DEVICES.is_dir():
            channel.send(sticks=None)
            return
        # Asking libusb costs a scan of the whole bus, so sysfs says when that is worthwhile.
        # It also stands in where libusb is not installed.
        if (now := _from_sysfs()) != seen:
            described = _from_libusb() if now else {}
            seen, links = now, {path: link | described.get(path, {}) for path, link in now.items()}
        channel.send(sticks=[{"port": _port(link), "link": link} for link in links.values()])


def _from_libusb() -> Links:
    shared = usb.backend.libusb1.get_backend()
    if shared is None:
        return {}
    links = {}
    try:
        # A context hears of changes only through udev. Without it, only a new one is current.
        fresh = type(shared)(shared.lib)
        for device in usb.core.find(find_all=True, backend=fresh, idVendor=_MOVIDIUS):
            path = f"{device.bus}-{'.'.join(map(str, device.port_numbers or ()))}"
            links[path] = {
                "product_id": f"{device.idProduct:04x}",
                "speed_mbps": _LIBUSB_SPEEDS_MBPS.get(device.speed),
                "node": _node(device.bus, device.address),
            }
    except usb.core.USBError:
        return {}
    return links


def _from_sysfs() -> Links:
    links = {}
    for path in sorted(os.listdir(_DEVICES)):
        if ":" in path or _attribute(path, "idVendor") != f"{_MOVIDIUS:04x}":
            continue
        product_id, speed, bus, address = (
            _attribute(path, name) for name in ("idProduct", "speed", "busnum", "devnum")
        )
        known_node = bus.isdecimal() and address.isdecimal()
        if product_id:  # else it left just now
            links[path] = {
                "path": path,
                "product_id": product_id,
                "speed_mbps": float(speed) if re.fullmatch(r"\d+(\.\d+)?", speed) else None,
                "node": _node(int(bus), int(address)) if known_node else None,
            }
    return links


def _port(link: dict[str, Any]) -> str:
    """A socket's name on the USB 2 bus, even after a boot moves the stick to its USB 3 twin."""
    path: str = link["path"]
    if (link["speed_mbps"] or 0) < 5000:
        return path
    try:
        peer = os.path.basename(os.readlink(_DEVICES / path / "port" / "peer"))
    except OSError:
        return path
    hub, _, number = peer.rpartition("-port")
    return f"{hub.removeprefix('usb')}-{number}" if hub.startswith("usb") else f"{hub}.{number}"


def _node(bus: int, address: int) -> str:
    return f"/dev/bus/usb/{bus:03}/{address:03}"


def _attribute(path: str, name: str) -> str:
    try:
        return (_DEVICES / path / name).read_text(errors="replace").strip()
    except OSError:
        return ""


if __name__ == "__main__":
    serve(probe)
