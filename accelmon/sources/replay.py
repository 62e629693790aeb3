"""A recording as a source, with a player's controls. Answers come from the snapshots alone."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator
from typing import Any

from accelmon.model import sweep
from accelmon.model.errors import UserError
from accelmon.model.run import Run, Sample
from accelmon.model.snapshot import Snapshot
from accelmon.sources import methods
from accelmon.sources.recording import Recording
from accelmon.sources.source import wait_at_most
from accelmon.threads import in_thread

REFUSAL = "this is a replay: requests and actions need a live machine"
SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
_MAX_GAP_INTERVALS = 3  # a pause in the recording is not waited out
_MAX_RUNS = 1000
_GRAPH_SAMPLES = 600


class ReplaySource(methods.Forwarding):
    readonly = True

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.interval_s = recording.interval_s
        self.speed: float = 1
        self.paused = self.seeking = self.ended = False
        self._changed = asyncio.Event()  # set by the controls
        self._runs: dict[str, tuple[Run, deque[Sample]]] = {}  # oldest first

    async def snapshots(self) -> AsyncGenerator[Snapshot, None]:
        """Every snapshot, at any speed. The last comes twice: once more when it has `ended`."""
        shown, shown_s = self.recording.first, time.monotonic()
        while True:
            self._remember(shown)
            yield shown
            if (following := await in_thread(self.recording.next)) is None:
                break
            gap_s = min(max(0, following.time - shown.time), _MAX_GAP_INTERVALS * self.interval_s)
            shown, shown_s = following, await self._wait_for_gap(gap_s, shown_s)
        self.ended, self.seeking = True, False
        yield shown
        await asyncio.Future()

    def toggle_pause(self) -> None:
        self.paused, self.seeking = self.seeking or not self.paused, False
        self._changed.set()

    def change_speed(self, steps: int) -> None:
        self.speed = SPEEDS[max(0, min(SPEEDS.index(self.speed) + steps, len(SPEEDS) - 1))]
        self._changed.set()

    def seek(self) -> None:
        """Go on without waiting, until paused."""
        self.seeking = not self.ended
        self._changed.set()

    def rescan(self) -> None:
        """There is no probe to ask."""

    async def forward(self, method: str, arguments: dict[str, Any]) -> Any:
        raise UserError(REFUSAL)

    async def history(self, most: int | None) -> tuple[Run, ...]:
        return tuple(run for run, _ in reversed(self._runs.values()))[:most]

    async def samples(self, run_id: str) -> tuple[Sample, ...]:
        return tuple(self._runs[run_id][1]) if run_id in self._runs else ()

    async def output(self, run_id: str, most_lines: int) -> tuple[str, ...]:
        return ("(A recording holds no output.)",)

    async def run(self, run_id: str) -> Run:
        if run_id not in self._runs:
            raise UserError(f"run {run_id} is not in this part of the recording")
        return self._runs[run_id][0]

    async def sweep(self, run_id: str) -> sweep.SweepResult:
        """From those of its runs that the recording has shown so far."""
        if (plan := (await self.run(run_id)).job.sweep) is None:
            raise UserError(f"run {run_id} is not part of a sweep")
        runs = (run for run, _ in self._runs.values())
        return sweep.result([run for run in runs if run.job.sweep and run.job.sweep.id == plan.id])

    async def _wait_for_gap(self, gap_s: float, since_s: float) -> float:
        """Returns when the gap was due to end, so that delays do not add up."""
        while not self.seeking:
            self._changed.clear()
            due_s = since_s + gap_s / self.speed
            if not self.paused and time.monotonic() >= due_s:
                return max(due_s, time.monotonic() - 0.1)
            await wait_at_most(self._changed, None if self.paused else due_s - time.monotonic())
        return time.monotonic()

    def _remember(self, snapshot: Snapshot) -> None:
        for run in reversed(snapshot.runs):
            known, samples = self._runs.get(run.id, (None, deque[Sample]()))
            if known is None or known.start_time != run.start_time:
                samples = deque(maxlen=_GRAPH_SAMPLES)
            self._runs[run.id] = (run, samples)
            fps = run.current_fps if samples and run.active else run.throughput_fps
            reached_s = run.measured_s or 0
            if fps is not None and reached_s > (samples[-1].measured_s if samples else 0):
                samples.append(Sample(measured_s=reached_s, fps=fps))
        while len(self._runs) > _MAX_RUNS:
            del self._runs[next(iter(self._runs))]
