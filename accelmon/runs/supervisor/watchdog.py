"""When is a run stalled? A pure state machine: the caller brings the time and the signs of life."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal, NamedTuple

from accelmon.model.run import Phase

MIN_LIMIT_S = 1.8  # with polling and drawing, under 3 s from the last result to the screen
_TIMES_THE_USUAL = 5
_STEADY_AFTER_GAPS = 4
_STEADY_AFTER_S = 0.5
_MAX_TICK_S = 1.0
_MAX_WAKING_S = 5.0


class Deadline(NamedTuple):
    idle_s: float  # without any work or output
    busy_s: float  # in all, however hard it works


BENCHMARK_DEADLINES: dict[Phase, Deadline] = {
    "start": Deadline(15, 120),
    "load": Deadline(20, 600),
    "boot": Deadline(30, 45),
    "compile": Deadline(60, 3600),
    "first-inference": Deadline(60, 900),
    "measure": Deadline(math.inf, math.inf),  # the run's own pace rules here
    "shutdown": Deadline(15, 60),
}


def program_deadlines(stall_after_s: float) -> dict[Phase, Deadline]:
    anything = dict.fromkeys(BENCHMARK_DEADLINES, Deadline(stall_after_s, math.inf))
    return anything | {"boot": BENCHMARK_DEADLINES["boot"]}


@dataclass(frozen=True, kw_only=True)
class Activity:
    """What the worker's processes have done since the last tick."""

    cpu_s: float = 0.0
    worked: bool = False  # on the CPU, on a device or on files
    runnable: bool = False
    stopped: bool = False
    excused: bool = False  # it is waiting its turn, or for us


class Alarm(NamedTuple):
    rule: Literal["pace", "idle", "deadline", "stopped"]
    silent_s: float
    limit_s: float


class Watchdog:
    def __init__(self, deadlines: dict[Phase, Deadline], longest_pause_s: float | None) -> None:
        self._deadlines = deadlines
        self._floor_s = max(longest_pause_s or 0, MIN_LIMIT_S)
        self._deadline = deadlines["start"]
        self._gaps_s: deque[float] = deque(maxlen=50)
        self._pacing = False
        self._waking_s = 0.0
        self.usual_s: float | None = None  # between results, once that is known
        self.alarm: Alarm | None = None
        self.silent_s = 0.0  # since the last progress or change of phase
        self._charged_s = 0.0  # the part of that which counts against it
        self.idle_s = 0.0  # since its last work or output
        self._stopped_s = 0.0

    @property
    def is_pacing(self) -> bool:
        """More progress is due."""
        return self._pacing or self.usual_s is not None

    @property
    def seconds_to_alarm(self) -> float:
        """At the soonest. Infinite during one."""
        left_s = (
            self._pace_limit_s - self._charged_s,
            self._floor_s - self._stopped_s if self._stopped_s else math.inf,
            self._deadline.idle_s - self.idle_s,
            self._deadline.busy_s - self._charged_s,
        )
        return math.inf if self.alarm else min(left_s)

    @property
    def _pace_limit_s(self) -> float:
        if self.usual_s is None:
            return math.inf
        # The half second is a worker's reporting interval.
        return max(self._floor_s, 0.5 + _TIMES_THE_USUAL * self.usual_s)

    def enter(self, phase: Phase) -> None:
        self._deadline = self._deadlines[phase]
        self.lose_pace()

    def expect(self, usual_s: float) -> None:
        """Progress from a worker that knows how long its results take."""
        self.usual_s = usual_s
        self._restart()

    def progressed(self) -> None:
        """Progress from a program, whose pace has to be learnt."""
        if self._pacing and self.alarm is None and self.silent_s > 0:
            self._gaps_s.append(self.silent_s)
        self._pacing = True
        if len(self._gaps_s) >= _STEADY_AFTER_GAPS and sum(self._gaps_s) >= _STEADY_AFTER_S:
            self.usual_s = max(self._gaps_s)
        self._restart()

    def lose_pace(self) -> None:
        """What was making progress is complete, so no more is due."""
        self._gaps_s.clear()
        self._pacing = False
        self.usual_s = None
        self._restart()

    def saw_output(self) -> None:
        self.idle_s = 0.0

    def tick(self, elapsed_s: float, signs: Activity) -> None:
        if elapsed_s > _MAX_TICK_S:
            # We stood still ourselves: a suspend, a paused VM, a frozen container. That time is
            # not the worker's fault, and its device may need a moment to wake.
            self._waking_s = min(elapsed_s, _MAX_WAKING_S)
            return
        if self._waking_s > 0:
            self._waking_s -= elapsed_s
            return
        if signs.excused:
            self._restart()
            return
        self.silent_s += elapsed_s
        # Time that it spends in line for a CPU is the machine's overload, not a hang.
        self._charged_s += min(elapsed_s, signs.cpu_s) if signs.runnable else elapsed_s
        self.idle_s = 0.0 if signs.worked else self.idle_s + elapsed_s * (not signs.runnable)
        self._stopped_s = self._stopped_s + elapsed_s if signs.stopped and not signs.cpu_s else 0.0
        self.alarm = self._judge()

    def _judge(self) -> Alarm | None:
        if self._charged_s >= self._pace_limit_s:
            return Alarm("pace", self.silent_s, self._pace_limit_s)
        if self._stopped_s >= self._floor_s:
            return Alarm("stopped", self._stopped_s, self._floor_s)
        if self.idle_s >= self._deadline.idle_s:
            return Alarm("idle", self.idle_s, self._deadline.idle_s)
        if self._charged_s >= self._deadline.busy_s:
            return Alarm("deadline", self.silent_s, self._deadline.busy_s)
        return None

    def _restart(self) -> None:
        self.silent_s = self._charged_s = self.idle_s = self._stopped_s = 0.0
        self.alarm = None
