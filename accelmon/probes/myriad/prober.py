"""Myriad sticks, through a long-lived child once there is any to watch."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from accelmon.model.device import Device
from accelmon.model.snapshot import STATE_UNREADABLE
from accelmon.probes.isolation.child import START_DEADLINE_S, Child, ChildError
from accelmon.probes.myriad import usb_sysfs
from accelmon.probes.myriad.stick_watch import StickWatch
from accelmon.probes.prober import Backoff, MachineProber, Reading, next_tick

_SCAN_EVERY_S = 0.5  # whatever the refresh interval: plugging and booting are quick
_REPLY_DEADLINE_S = 4
_NO_BUS = Reading(state="absent", error="This machine has no USB bus.")


@dataclass(frozen=True)
class _Reply:
    sticks: tuple[Device, ...]
    has_bus: bool
    error: str | None


class MyriadProber(MachineProber):
    def __post_init__(self) -> None:
        self._watch = StickWatch(self.root)
        self._backoff = Backoff(self.rescan)
        self._child = Child("myriad.read_usb", self.root.argument)

    async def readings(self) -> AsyncIterator[Reading]:
        while not await self._watch.has_work():
            has_bus = self.root.exists(usb_sysfs.DEVICES)
            state_error = self._watch.error
            yield _reading((), state_error) if has_bus or state_error else _NO_BUS
            await next_tick(_SCAN_EVERY_S if has_bus else 10 * _SCAN_EVERY_S)
        while True:
            try:
                async with self._child.running() as child:
                    reply = await child.ask(_Reply, START_DEADLINE_S)
                    while reply.has_bus or reply.sticks:
                        yield _reading(reply.sticks, reply.error)
                        await next_tick(_SCAN_EVERY_S)
                        reply = await child.ask(_Reply, _REPLY_DEADLINE_S)
                yield _NO_BUS
            except ChildError as error:
                yield Reading(state=error.probe_state, error=f"The USB bus can't be read: {error}")
            await self._backoff.wait()


def _reading(sticks: tuple[Device, ...], error: str | None) -> Reading:
    if error is None:
        return Reading(devices=sticks)
    error = f"Sticks that disconnected earlier can't be listed: {error}"
    return Reading(state="stale", error=error, error_code=STATE_UNREADABLE, devices=sticks)
