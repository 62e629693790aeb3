"""Reading a benchmark worker's messages. No I/O, and the caller brings the clock."""

import contextlib
from dataclasses import dataclass, replace

from accelmon.diagnose import run as diagnose_run
from accelmon.model import codec
from accelmon.model.run import Latency, Phase, Run, Sample
from accelmon.runs.supervisor.status import Status
from accelmon.runs.supervisor.watchdog import Watchdog

# The last report of a run can follow the one before it too closely to give a fair rate.
_SHORTEST_SAMPLE_S = 0.25


@dataclass(frozen=True)
class _PhaseMessage:
    phase: Phase


@dataclass(frozen=True)
class _ProgressMessage:
    inferences: int
    measured_s: float
    latency_ms: Latency


@dataclass(frozen=True)
class _ErrorMessage:
    cause: str | None
    message: str
    fix: str | None


@dataclass(frozen=True)
class _StackMessage:
    lines: tuple[str, ...]


class BenchmarkReader:
    def __init__(self, status: Status, watchdog: Watchdog) -> None:
        self._status = status
        self._watchdog = watchdog
        self._partial = b""
        self.stack: tuple[str, ...] = ()
        self.stack_s = 0.0  # when it was sent

    def feed(self, data: bytes, now_s: float) -> list[Sample]:
        *lines, self._partial = (self._partial + data).split(b"\n")
        samples = []
        for line in lines:
            with contextlib.suppress(ValueError):  # a garbled message changes nothing
                samples += self._take(codec.parse(line), now_s)
        return samples

    def _take(self, message: object, now_s: float) -> list[Sample]:
        status = self._status
        match message:
            case {"kind": "phase"}:
                self._enter(codec.convert(message, _PhaseMessage).phase, now_s)
            case {"kind": "facts", **facts}:
                told = codec.convert(codec.parse(codec.to_json(status.run)) | facts, Run)
                status.run = replace(told, versions=status.run.versions | told.versions)
                status.drop_finding("device-fallback")
                if fallback := diagnose_run.fallback(status.run):
                    status.add_finding(fallback)
            case {"kind": "error"}:
                error = codec.convert(message, _ErrorMessage)
                status.add_finding(
                    diagnose_run.reported_failure(status.run, error.cause, error.message, error.fix)
                )
            case {"kind": "stack"}:
                self.stack, self.stack_s = codec.convert(message, _StackMessage).lines, now_s
            case {"kind": "progress"}:
                return self._count(codec.convert(message, _ProgressMessage))
        return []

    def _enter(self, phase: Phase, now_s: float) -> None:
        self._status.enter(phase, now_s)
        self._watchdog.enter(phase)
        if phase == "measure":  # until there is a report, judge by the first inference
            run = self._status.run
            first_s = run.phase_durations_s.get("first-inference", 0)
            self._watchdog.expect(first_s * min(run.requests or 1, 4))

    def _count(self, report: _ProgressMessage) -> list[Sample]:
        run = self._status.run
        batch = run.batch or 1
        new_inferences = report.inferences - (run.inferences or 0)
        window_s = report.measured_s - (run.measured_s or 0)
        if new_inferences <= 0 or window_s <= 0 or run.job.benchmark is None:
            raise ValueError("progress must move forward")
        # p90, because the slowest few may be those that sat through an earlier stall.
        self._watchdog.expect((report.latency_ms.p90 or 0) / 1000)
        self._status.update(
            inferences=report.inferences,
            measured_s=report.measured_s,
            latency_ms=report.latency_ms,
            throughput_fps=batch * report.inferences / report.measured_s,
            progress_percent=min(100.0, 100 * report.measured_s / run.job.benchmark.duration_s),
        )
        if window_s < _SHORTEST_SAMPLE_S and run.current_fps is not None:
            return []
        fps = batch * new_inferences / window_s
        self._status.update(current_fps=fps)
        return [Sample(measured_s=report.measured_s, fps=fps)]
