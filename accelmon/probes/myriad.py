"""Myriad sticks, through a resident child."""

import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from accelmon.probes.child import START_DEADLINE_S, Child, ChildError
from accelmon.probes.prober import Backoff, Reading, Rescan, next_tick
from accelmon.probes.sticks import Sighting, StickTracker

_LOOK_EVERY_S = 0.5  # whatever the refresh interval: plugging and booting are quick
_REPLY_DEADLINE_S = 4


@dataclass(frozen=True)
class _Reply:
    sticks: tuple[Sighting, ...] | None


class MyriadProber:
    name = "myriad"

    def __init__(self, rescan: Rescan) -> None:
        self._backoff = Backoff(rescan)
        self._child = Child("read_usb")
        self._tracker = StickTracker()

    async def readings(self) -> AsyncIterator[Reading]:
        while True:
            try:
                async with self._child.running() as child:
                    reply = await child.ask(_Reply, START_DEADLINE_S)
                    while reply.sticks is not None:
                        yield Reading(devices=self._tracker.update(reply.sticks, time.time()))
                        await next_tick(_LOOK_EVERY_S)
                        reply = await child.ask(_Reply, _REPLY_DEADLINE_S)
                yield Reading(state="absent", error="This machine has no USB bus.")
            except ChildError as error:
                yield Reading(
                    state="stale" if error.failure == "hung" else "failed",
                    error=f"The USB bus can't be read: {error}",
                )
            await self._backoff.wait()
