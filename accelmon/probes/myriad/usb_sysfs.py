"""The USB bus as sysfs shows it. These files come from the kernel's cache and never block."""

import re

from accelmon.model.device import UsbLink
from accelmon.probes.sysroot import LIVE, Sysroot

MOVIDIUS = 0x03E7
DEVICES = "/sys/bus/usb/devices"


def device_paths(root: Sysroot = LIVE) -> list[str]:
    """The kernel's names for all devices but the root hubs, such as 4-1.2."""
    return sorted(name for name in root.names(DEVICES) if re.fullmatch(r"\d+-[\d.]+", name))


def myriad_links(root: Sysroot = LIVE) -> dict[str, UsbLink]:
    """By port."""
    links = {}
    for path in device_paths(root):
        if attribute(path, "idVendor", root) != f"{MOVIDIUS:04x}":
            continue
        product_id, speed = (attribute(path, name, root) for name in ("idProduct", "speed"))
        bus, address = (root.integer(f"{DEVICES}/{path}/{name}") for name in ("busnum", "devnum"))
        if not re.fullmatch("[0-9a-f]{4}", product_id):  # it left just now
            continue
        link = UsbLink(
            path=path,
            product_id=product_id,
            speed_mbps=float(speed) if re.fullmatch(r"\d{1,6}(\.\d+)?", speed) else None,
            node=node(bus, address) if bus and address else None,
            claimed=root.link_name(f"{DEVICES}/{path}/{path}:1.0/driver") == "usbfs",
        )
        links[_port(link, root)] = link
    return links


def node(bus: int, address: int) -> str:
    return f"/dev/bus/usb/{bus:03}/{address:03}"


def attribute(path: str, name: str, root: Sysroot = LIVE) -> str:
    return root.text(f"{DEVICES}/{path}/{name}")


def peer_of(port_folder: str, root: Sysroot = LIVE) -> str | None:
    """The same socket on the companion bus: USB 2 and USB 3 each have their own."""
    if not (peer := root.link_name(f"{port_folder}/peer")):
        return None
    hub, _, number = peer.rpartition("-port")
    return f"{hub.removeprefix('usb')}-{number}" if hub.startswith("usb") else f"{hub}.{number}"


def _port(link: UsbLink, root: Sysroot) -> str:
    """A socket's name on the USB 2 bus, even after a boot moves the stick to USB 3."""
    moved = (link.speed_mbps or 0) >= 5000
    return (peer_of(f"{DEVICES}/{link.path}/port", root) if moved else None) or link.path
