"""Whether a signal might cut a stick's firmware upload short, which can wedge it."""

from collections.abc import Collection, Sequence

from accelmon.model.device import Device
from accelmon.model.job import ANY_STICK
from accelmon.probes.myriad.boot_mutex import BootMutex
from accelmon.probes.myriad.stick_states import REAPPEAR_S
from accelmon.runs.supervisor.stopper import Danger


def sticks_for(ports: Collection[str], sticks: Sequence[Device]) -> list[Device]:
    """Those that a run on these ports may use. A name that fits no stick could mean any."""
    named = [stick for stick in sticks if stick.id in ports]
    return named if named and ANY_STICK not in ports else list(sticks) if ports else []


class BootGuard:
    def __init__(self, ports: Collection[str], booted_by_others: Collection[str]) -> None:
        self._ports = ports
        self._booted_by_others = set(booted_by_others)
        self._left_unbooted_s: dict[str, float] = {}
        self.own_sticks: list[Device] = []
        self.used_ports: set[str] = set()  # at any time so far

    def danger(
        self, mutex: BootMutex, sticks: Sequence[Device], own_pids: set[int], now_s: float
    ) -> Danger:
        sticks = sticks_for(self._ports, sticks)
        self._booted_by_others &= {s.id for s in sticks if s.has_booted}
        self.own_sticks = [stick for stick in sticks if self._is_ours(stick, own_pids)]
        self.used_ports.update(stick.id for stick in self.own_sticks)
        for stick in sticks:
            if stick.state in ("idle", "booting", "bootloader"):
                self._left_unbooted_s[stick.id] = now_s
            elif stick.state != "missing":
                self._left_unbooted_s.pop(stick.id, None)

        if own_pids & (mutex.holders | mutex.waiters):  # whatever device it was said to use
            return "booting"
        if self._ports and mutex.holders:
            return "booting"  # /proc/locks names who took the lock, not who has it now
        if len(self.own_sticks) >= len(self._ports):
            return "none"
        bootable = any(now_s - seen_s < REAPPEAR_S for seen_s in self._left_unbooted_s.values())
        return "may-boot" if bootable else "none"

    def _is_ours(self, stick: Device, own_pids: set[int]) -> bool:
        holders = {process.pid for process in stick.processes or ()}
        if not stick.has_booted:
            return False
        return bool(holders & own_pids) if holders else stick.id not in self._booted_by_others
