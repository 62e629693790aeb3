"""The USB bus as sysfs shows it. These files come from the kernel's cache and never block."""

import os
import re
from pathlib import Path

from accelmon.model.device import UsbLink

MOVIDIUS = 0x03E7
DEVICES = Path("/sys/bus/usb/devices")


def device_paths() -> list[str]:
    """The kernel's names for all devices but the root hubs, such as 4-1.2."""
    try:
        return sorted(name for name in os.listdir(DEVICES) if re.fullmatch(r"\d+-[\d.]+", name))
    except OSError:
        return []


def myriad_links() -> dict[str, UsbLink]:
    """By port."""
    links = {}
    for path in device_paths():
        if attribute(path, "idVendor") != f"{MOVIDIUS:04x}":
            continue
        product_id, speed, bus, address = (
            attribute(path, name) for name in ("idProduct", "speed", "busnum", "devnum")
        )
        if not product_id:  # it left just now
            continue
        link = UsbLink(
            path=path,
            product_id=product_id,
            speed_mbps=float(speed) if re.fullmatch(r"\d{1,6}(\.\d+)?", speed) else None,
            node=node(int(bus), int(address)) if bus.isdecimal() and address.isdecimal() else None,
            claimed=link_target(DEVICES / path / f"{path}:1.0" / "driver") == "usbfs",
        )
        links[_port(link)] = link
    return links


def node(bus: int, address: int) -> str:
    return f"/dev/bus/usb/{bus:03}/{address:03}"


def attribute(path: str, name: str) -> str:
    try:
        return (DEVICES / path / name).read_text(errors="replace").strip()
    except OSError:
        return ""


def link_target(path: Path) -> str | None:
    try:
        return os.path.basename(os.readlink(path))
    except OSError:
        return None


def peer_of(port_folder: Path) -> str | None:
    """The same socket on the companion bus: USB 2 and USB 3 each have their own."""
    if not (peer := link_target(port_folder / "peer")):
        return None
    hub, _, number = peer.rpartition("-port")
    return f"{hub.removeprefix('usb')}-{number}" if hub.startswith("usb") else f"{hub}.{number}"


def _port(link: UsbLink) -> str:
    """A socket's name on the USB 2 bus, even after a boot moves the stick to USB 3."""
    moved = (link.speed_mbps or 0) >= 5000
    return (peer_of(DEVICES / link.path / "port") if moved else None) or link.path
