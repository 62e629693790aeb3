"""Names for PCI ids, from the list that lspci uses."""

import functools
import re

from accelmon.model.device import Device
from accelmon.probes.sysroot import Sysroot

_LISTS = ("/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids")
_MAX_LIST_BYTES = 16 * 2**20


def name_of(root: Sysroot, device: Device) -> str:
    """The device's marketing name, or else its vendor and id."""
    model = _model(root, device.pci_id) if device.pci_id else None
    return " ".join(filter(None, (device.vendor, model))) if model else plain_name(device)


def plain_name(device: Device) -> str:
    known = (device.vendor, device.kind.upper(), device.pci_id or device.driver)
    return " ".join(filter(None, known))


@functools.cache
def _model(root: Sysroot, pci_id: str) -> str | None:
    listing = next(filter(None, (root.read(path, _MAX_LIST_BYTES) for path in _LISTS)), b"")
    vendor, _, product = pci_id.encode().partition(b":")
    section = re.search(rb"^%b  .*\n((?:[\t#].*\n)*)" % vendor, listing, re.MULTILINE)
    entry = re.search(rb"^\t%b  (.+)" % product, section[1], re.MULTILINE) if section else None
    if entry is None:
        return None
    chip, _, marketing_name = entry[1].decode(errors="replace").strip().partition(" [")
    return marketing_name.removesuffix("]") or chip
