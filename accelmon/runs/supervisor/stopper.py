"""Which signal to send a run that is to stop, and when. A pure state machine."""

import signal

from accelmon.runs.boot_safety import Danger

BOOT_GRACE_S = 60  # a booted but mute stick holds the plugin for over 45 s
_GIVE_UP_S = 10


class Stopper:
    def __init__(self, first_signal: int, grace_s: float, now_s: float) -> None:
        self._to_send = list(dict.fromkeys([first_signal, signal.SIGTERM, signal.SIGKILL]))
        self._grace_s = grace_s
        self._asked_s = now_s
        self._sent_s: float | None = None
        self.forced = False
        self.held_s: float | None = None  # while a boot holds it back: for how much longer at most

    def step(self, now_s: float, danger: Danger) -> int | None:
        """The signal that is due, if any."""
        self.held_s = None
        if self._sent_s is not None and self._to_send and now_s - self._sent_s < self._grace_s:
            return None
        # A program that has been told to stop lets go of its stick; that is not a boot to come.
        in_danger = danger == "booting" or (danger == "may-boot" and self._sent_s is None)
        left_s = BOOT_GRACE_S - (now_s - self._asked_s)
        if in_danger and not self.forced and left_s > 0:
            self.held_s = left_s
            return None
        if not self._to_send:
            return signal.SIGKILL  # again, for anything that it forked meanwhile
        self._sent_s = now_s
        return self._to_send.pop(0)

    def survived_sigkill(self, now_s: float) -> bool:
        """It has outlived SIGKILL, so it is stuck in the kernel."""
        killed = not self._to_send and self.held_s is None and self._sent_s is not None
        return killed and now_s - (self._sent_s or 0) > _GIVE_UP_S
