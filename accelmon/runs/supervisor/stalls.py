"""Writing the watchdog's alarms into a run's status, with the evidence of the moment."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from accelmon.diagnose import stall as diagnose_stall
from accelmon.diagnose.stall import StallContext, Thread
from accelmon.model.run import Stall
from accelmon.probes.linux import processes
from accelmon.probes.linux.processes import Task
from accelmon.runs.supervisor.status import Status
from accelmon.runs.supervisor.watchdog import Alarm

_MAX_STALLS = 1000
_STALLS_WITH_EVIDENCE = 20  # the first ones; the latest has it too
_MAX_THREADS_READ = 2000
_MAX_UPDATE_GAP_S = 5


def threads_of(members: Sequence[Task]) -> tuple[Thread, ...]:
    tasks = [thread for member in members for thread in processes.threads(member.pid)]
    return tuple(
        Thread(task.name, task.state, processes.wait_channel(task.pid))
        for task in tasks[:_MAX_THREADS_READ]
    )


class StallLog:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._alarm_s: float | None = None
        self._silent_at_alarm_s = 0.0

    def follow(
        self, alarm: Alarm | None, scene: Callable[[Alarm], StallContext], now_s: float
    ) -> float | None:
        """Returns for how long the run has read `stalled`, if it does."""
        if alarm is None:
            if self._alarm_s is not None:
                self._update(now_s, resumed=True)
                self._status.update(state="running")
                self._status.add_finding(diagnose_stall.past(self._status.run))
                self._alarm_s = None
            return None
        if self._alarm_s is None:
            self._alarm_s, self._silent_at_alarm_s = now_s, alarm.silent_s
            self._begin(alarm, scene(alarm))
            self._status.add_finding(diagnose_stall.ongoing(self._status.run))
        told_s = self._status.run.stalls[-1].duration_s
        if self._duration_s(now_s) - told_s >= min(max(0.5, told_s / 20), _MAX_UPDATE_GAP_S):
            self._update(now_s)
            self._status.add_finding(diagnose_stall.ongoing(self._status.run))
        return now_s - self._alarm_s

    def finish(self, now_s: float) -> None:
        """The run is ending, so a stall gets its final length."""
        if self._alarm_s is not None:
            self._update(now_s)
            self._alarm_s = None

    def _begin(self, alarm: Alarm, scene: StallContext) -> None:
        stalls = list(self._status.run.stalls[-_MAX_STALLS + 1 :])
        if len(stalls) > _STALLS_WITH_EVIDENCE:
            stalls[-1] = replace(stalls[-1], evidence=())
        stall = Stall(
            start_time=time.time() - alarm.silent_s,
            duration_s=round(alarm.silent_s, 1),
            phase=self._status.run.phase,
            verdict=diagnose_stall.verdict(scene),
            evidence=diagnose_stall.evidence(scene),
        )
        self._status.update(state="stalled", current_fps=None, stalls=(*stalls, stall))

    def _update(self, now_s: float, *, resumed: bool = False) -> None:
        *earlier, stall = self._status.run.stalls
        stall = replace(stall, duration_s=round(self._duration_s(now_s), 1), resumed=resumed)
        self._status.update(stalls=(*earlier, stall))

    def _duration_s(self, now_s: float) -> float:
        return self._silent_at_alarm_s + now_s - (self._alarm_s or now_s)
