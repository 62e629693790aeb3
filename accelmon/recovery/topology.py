"""Where a port sits on the bus, found from its name alone: the stick's own folder may be gone."""

import os
import re
from dataclasses import dataclass

from accelmon.probes.myriad import usb_sysfs
from accelmon.probes.myriad.usb_sysfs import DEVICES
from accelmon.probes.sysroot import LIVE

_PCI_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_CLASSES = {"02": "network", "03": "keyboard or mouse", "08": "disk", "09": "hub", "0a": "network"}


@dataclass(frozen=True)
class UsbPort:
    port: str

    @property
    def hub(self) -> str:
        """As uhubctl names it: 4 for a root hub, 4-1 for one that is plugged in."""
        return re.split(r"[-.](?=\d+$)", self.port)[0]

    @property
    def number(self) -> str:
        return self.port[len(self.hub) + 1 :]

    @property
    def folder(self) -> str:
        if "-" in self.hub:
            return f"{DEVICES}/{self.hub}/{self.hub}:1.0/{self.hub}-port{self.number}"
        return f"{DEVICES}/usb{self.hub}/{self.hub}-0:1.0/usb{self.hub}-port{self.number}"

    @property
    def peers(self) -> list["UsbPort"]:
        """This and, if there is one, the same physical port on the companion bus."""
        peer = usb_sysfs.peer_of(self.folder)
        return [self, UsbPort(peer)] if peer else [self]

    @property
    def controller(self) -> str | None:
        """The PCI address of the host controller, unless that is part of a system-on-chip."""
        root_hub = LIVE.link(f"{DEVICES}/usb{self.port.partition('-')[0]}") or ""
        parent = os.path.basename(os.path.dirname(root_hub))
        return parent if _PCI_ADDRESS.fullmatch(parent) else None

    def others_on_hub(self) -> list[str]:
        hubs = tuple(peer.port.removesuffix(peer.number) for peer in self.peers)
        return [_name(path) for path in self._others() if path.startswith(hubs)]

    def others_on_controller(self) -> list[str]:
        return [_name(p) for p in self._others() if UsbPort(p).controller == self.controller]

    def _others(self) -> list[str]:
        own = {peer.port for peer in self.peers}
        return [path for path in usb_sysfs.device_paths() if path not in own]


def _name(path: str) -> str:
    """By ids and class: reading a device's name can block when its hub is failing."""
    ids = ":".join(usb_sysfs.attribute(path, name) for name in ("idVendor", "idProduct"))
    kind = _CLASSES.get(usb_sysfs.attribute(f"{path}/{path}:1.0", "bInterfaceClass"))
    if ids.startswith(f"{usb_sysfs.MOVIDIUS:04x}"):
        kind = "Myriad"
    return f"{path} ({kind}, {ids})" if kind else f"{path} ({ids})"
