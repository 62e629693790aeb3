"""A Myriad look-alike on the guest's dummy USB controller. It swallows firmware and counts it.

It does not speak XLink, and it can't tell how real silicon takes half an image.
"""

import os
import struct
import subprocess
import threading
import time
from pathlib import Path

_GADGET = Path("/sys/kernel/config/usb_gadget/myriad")
_ENDPOINTS = Path("/run/ffs")
_IDENTITY_FILES = ("idProduct", "max_speed", "strings/0x409/product", "strings/0x409/serialnumber")
_IDENTITIES = {
    "rom": ("0x2485", "high-speed", "Movidius MyriadX", "03e72485"),
    "booted": ("0xf63b", "super-speed", "VSC Loopback Device", "0123456789ABCD"),
}
_READ_BYTES = 16384
_PAUSE_PER_READ_S = 0.008  # stretches an upload over a second or two


def _interface(packet_bytes: int) -> bytes:
    companion = bytes([6, 0x30, 0, 0, 0, 0]) if packet_bytes == 1024 else b""
    return bytes([9, 4, 0, 0, 2, 0xFF, 0x11, 0xFF, 0]) + b"".join(
        struct.pack("<BBBBHB", 7, 5, address, 2, packet_bytes, 0) + companion
        for address in (0x81, 0x01)
    )


class Gadget:
    def __init__(self) -> None:
        self.received_bytes = 0
        for folder in ("strings/0x409", "configs/c.1", "functions/ffs.m", _ENDPOINTS):
            (_GADGET / folder).mkdir(parents=True)
        (_GADGET / "idVendor").write_text("0x03e7")
        (_GADGET / "strings/0x409/manufacturer").write_text("Movidius Ltd.")
        (_GADGET / "configs/c.1/f").symlink_to(_GADGET / "functions/ffs.m")
        subprocess.run(["mount", "-t", "functionfs", "m", _ENDPOINTS], check=True)
        control = os.open(_ENDPOINTS / "ep0", os.O_RDWR)
        # FunctionFS takes descriptors for three speeds, then an empty table of strings.
        body = struct.pack("<4I", 7, 3, 3, 5) + b"".join(map(_interface, (64, 512, 1024)))
        os.write(control, struct.pack("<2I", 3, 8 + len(body)) + body)
        os.write(control, struct.pack("<4I", 2, 16, 0, 0))
        threading.Thread(target=self._swallow, daemon=True).start()

    def come_back(self, identity: str) -> None:
        if (_GADGET / "UDC").read_text().strip():
            (_GADGET / "UDC").write_text("\n")
        time.sleep(0.5)
        for name, value in zip(_IDENTITY_FILES, _IDENTITIES[identity], strict=True):
            (_GADGET / name).write_text(value)
        (_GADGET / "UDC").write_text("dummy_udc.0")

    def _swallow(self) -> None:
        endpoint = os.open(_ENDPOINTS / "ep2", os.O_RDWR)
        while True:
            try:
                self.received_bytes += len(os.read(endpoint, _READ_BYTES))
            except OSError:  # off the bus
                time.sleep(0.05)
            time.sleep(_PAUSE_PER_READ_S)
