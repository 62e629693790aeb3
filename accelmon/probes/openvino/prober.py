"""The devices that OpenVINO offers, from a fresh process each time."""

import itertools
from collections.abc import AsyncIterator
from dataclasses import dataclass

from accelmon.model.device import OpenVinoDevice
from accelmon.probes.isolation.child import START_DEADLINE_S, Child, ChildError
from accelmon.probes.opencl.icd_files import DriverWatch
from accelmon.probes.opencl.prober import DRIVER_DEADLINE_S
from accelmon.probes.prober import MachineProber, Reading


@dataclass(frozen=True)
class _Reply:
    devices: tuple[OpenVinoDevice, ...] = ()
    complete: bool = False


class OpenVinoProber(MachineProber):
    def __post_init__(self) -> None:
        self._watch = DriverWatch(self.rescan)
        self._child = Child("openvino.read_openvino", loads_opencl=True)

    async def readings(self) -> AsyncIterator[Reading]:
        for attempt in itertools.count():
            await self._watch.mark()
            reply = _Reply()
            try:
                async with self._child.running() as child:
                    deadline_s = START_DEADLINE_S
                    while not reply.complete:
                        reply = await child.receive(_Reply, deadline_s)
                        deadline_s = DRIVER_DEADLINE_S
                        if reply.complete or attempt == 0:  # later, the old list is the better one
                            yield Reading(openvino_devices=reply.devices, settled=reply.complete)
            except ChildError as error:
                yield Reading(
                    state="failed",
                    error=f"OpenVINO could not list all its devices: {error}",
                    openvino_devices=reply.devices,
                )
            await self._watch.changed()
