"""A child's report on one GPU: its last reading, and any call that it is waiting for."""

from dataclasses import dataclass, replace

from accelmon.debug_log import Fault
from accelmon.model.device import Device

UNRESPONSIVE_AFTER_S = 2.5


@dataclass(frozen=True, kw_only=True, slots=True)
class GpuReport:
    device: Device
    ever_read: bool
    late_s: float | None
    call: str | None
    call_s: float
    fault: Fault | None = None  # what its last reading raised

    @property
    def blocked(self) -> bool:
        return self.call_s >= UNRESPONSIVE_AFTER_S

    def current_device(self) -> Device:
        if not self.blocked:
            return replace(self.device, late_s=self.late_s) if self.late_s else self.device
        reason = f"{self.call} has not returned for {self.call_s:.0f} s"
        return self.device.without_readings("unresponsive", reason)
