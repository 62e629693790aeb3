"""Following Myriad sticks from one scan of the bus to the next. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from accelmon.model.device import Device, MyriadState, StateChange, StickStory, UsbLink
from accelmon.text import units

REAPPEAR_S = 15  # how long the plugin waits for a stick after its upload
RESET_GAP_S = 3
ABANDONED_S = 30  # a booted stick's own watchdog should reset it after 12 s
MIN_FLAPPING_RECONNECTS = 3
FLAP_WINDOW_S = 60
_MAX_CHANGES = 20

_EITHER_GENERATION = "Myriad"
_BOOTED_BY_HOST = "f63b"
_BY_PRODUCT_ID: dict[str, tuple[str, MyriadState]] = {
    "2150": ("Myriad 2", "idle"),
    "2485": ("Myriad X", "idle"),
    _BOOTED_BY_HOST: (_EITHER_GENERATION, "booted"),
    "f63c": ("Myriad X", "bootloader"),
    "f63d": ("Myriad X", "booted"),
}


@dataclass(frozen=True, kw_only=True)
class KnownStick:
    name: str
    changes: tuple[StateChange, ...]
    node: str | None = None
    unclaimed_since: float | None = None  # while it is booted

    @property
    def state(self) -> MyriadState | None:
        return self.changes[-1].state if self.changes else None


Memory = dict[str, KnownStick]  # by port


def advance(memory: Memory, links: Mapping[str, UsbLink], booting: bool, now: float) -> Memory:
    """The known sticks after one scan. `booting` means that a process holds the boot mutex."""
    links = {port: link for port, link in links.items() if link.product_id in _BY_PRODUCT_ID}
    in_rom = [port for port, link in links.items() if _BY_PRODUCT_ID[link.product_id][1] == "idle"]
    after = {}
    for port in sorted({*memory, *links}, key=lambda p: [int(n) for n in re.findall(r"\d+", p)]):
        old = memory.get(port) or KnownStick(name=_EITHER_GENERATION, changes=())
        if link := links.get(port):
            chosen = link.claimed or len({*in_rom, *memory}) == 1
            after[port] = _present(old, link, booting and chosen, now)
        else:
            in_gap = booting and old.state in ("idle", "booting")
            if old.state == "booting" and old.node is None:
                in_gap = booting and now - old.changes[-1].time < 2 * REAPPEAR_S
            state: MyriadState = "booting" if in_gap else "missing"
            after[port] = _in_state(replace(old, node=None), state, now)
    return after


def describe(port: str, known: KnownStick, link: UsbLink | None, now: float) -> Device:
    state = known.state or "missing"
    since = known.changes[-1].time if known.changes else now
    reasons = {
        "missing": f"since {units.clock(since, '%H:%M' if now - since < 20 * 3600 else '%b %d')}",
        "wedged": "booted, but not open in any process, and not reset by its watchdog",
    }
    story = StickStory(
        changes=known.changes, flapping=_reconnects(known, now) >= MIN_FLAPPING_RECONNECTS
    )
    return Device(
        id=port,
        kind="myriad",
        name=known.name,
        state=state,
        reason=reasons.get(state),
        usb=link,
        story=story,
    )


def _present(old: KnownStick, link: UsbLink, being_booted: bool, now: float) -> KnownStick:
    name, state = _BY_PRODUCT_ID[link.product_id]
    unclaimed_since = None
    if state == "idle" and being_booted:
        state = "booting"
    elif link.product_id == _BOOTED_BY_HOST and not link.claimed:
        same_boot = old.node == link.node and old.unclaimed_since is not None
        unclaimed_since = old.unclaimed_since if same_boot else now
        if now - (unclaimed_since or 0) >= ABANDONED_S:
            state = "wedged"
    name = old.name if name == _EITHER_GENERATION else name
    known = replace(old, name=name, node=link.node, unclaimed_since=unclaimed_since)
    return _in_state(known, state, now)


def _in_state(known: KnownStick, state: MyriadState, now: float) -> KnownStick:
    if state == known.state:
        return known
    changes = (*known.changes, StateChange(time=now, state=state))
    return replace(known, changes=changes[-_MAX_CHANGES:])


def _reconnects(known: KnownStick, now: float) -> int:
    """Recent reconnects in the same state. A boot or a reset changes the state."""
    changes = known.changes
    return sum(
        gone.state == "missing" and before.state == back.state and now - back.time < FLAP_WINDOW_S
        for before, gone, back in zip(changes, changes[1:], changes[2:], strict=False)
    )
