"""Following Myriad sticks from one look at the bus to the next. No I/O."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from accelmon.model.device import Device, MyriadState, UsbLink
from accelmon.text import units

_EITHER_GENERATION = "Myriad"
_BY_PRODUCT_ID: dict[str, tuple[str, MyriadState]] = {
    "2150": ("Myriad 2", "idle"),
    "2485": ("Myriad X", "idle"),
    "f63b": (_EITHER_GENERATION, "booted"),
    "f63c": ("Myriad X", "bootloader"),
    "f63d": ("Myriad X", "booted"),
}


@dataclass(frozen=True)
class Sighting:
    port: str
    link: UsbLink


class StickTracker:
    def __init__(self) -> None:
        self._sticks: dict[str, Device] = {}

    def update(self, sightings: Iterable[Sighting], unix_s: float) -> tuple[Device, ...]:
        present = {s.port: s.link for s in sightings if s.link.product_id in _BY_PRODUCT_ID}
        for port, link in present.items():
            name, state = _BY_PRODUCT_ID[link.product_id]
            if name == _EITHER_GENERATION and port in self._sticks:
                name = self._sticks[port].name or name
            self._sticks[port] = Device(id=port, kind="myriad", name=name, state=state, usb=link)
        for port, stick in self._sticks.items():
            if port not in present and stick.state != "missing":
                reason = f"since {units.clock(unix_s)}"
                self._sticks[port] = replace(stick, state="missing", reason=reason, usb=None)
        return tuple(self._sticks[port] for port in sorted(self._sticks, key=_numbers))


def _numbers(port: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", port)]
