"""Folding a worker's messages into its run's status. No I/O, and the caller brings the clock."""

from dataclasses import dataclass, replace
from typing import Any

from accelmon.diagnose import run as diagnose_run
from accelmon.model import codec
from accelmon.model.finding import Finding, worst_first
from accelmon.model.run import Latency, Phase, Run, Sample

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


class Progress:
    def __init__(self, run: Run, now_s: float) -> None:
        self.run = run
        self._phase_start_s = now_s

    def update(self, **changes: Any) -> None:
        self.run = replace(self.run, **changes)

    def add_finding(self, finding: Finding) -> None:
        self.drop_finding(finding.id)
        self.update(findings=worst_first([*self.run.findings, finding]))

    def drop_finding(self, finding_id: str) -> None:
        self.update(findings=tuple(f for f in self.run.findings if f.id != finding_id))

    def enter(self, phase: Phase, now_s: float) -> None:
        spent = {self.run.phase: round(now_s - self._phase_start_s, 4)}
        self.update(phase=phase, phase_durations_s=self.run.phase_durations_s | spent)
        self._phase_start_s = now_s

    def take(self, line: bytes, now_s: float) -> Sample | None:
        """Apply one message. Raises ValueError, and changes nothing, if it is garbled."""
        message = codec.parse(line)
        match message:
            case {"kind": "phase"}:
                self.enter(codec.convert(message, _PhaseMessage).phase, now_s)
            case {"kind": "facts"}:
                told = codec.convert(codec.parse(codec.to_json(self.run)) | message, Run)
                self.run = replace(told, versions=self.run.versions | told.versions)
                self.drop_finding("device-fallback")
                if fallback := diagnose_run.fallback(self.run):
                    self.add_finding(fallback)
            case {"kind": "error"}:
                error = codec.convert(message, _ErrorMessage)
                self.add_finding(
                    diagnose_run.reported_failure(self.run, error.cause, error.message, error.fix)
                )
            case {"kind": "progress"}:
                return self._count(codec.convert(message, _ProgressMessage))
        return None

    def _count(self, report: _ProgressMessage) -> Sample | None:
        batch = self.run.batch or 1
        new_inferences = report.inferences - (self.run.inferences or 0)
        window_s = report.measured_s - (self.run.measured_s or 0)
        if new_inferences <= 0 or window_s <= 0:
            raise ValueError("progress must move forward")
        self.update(
            inferences=report.inferences,
            measured_s=report.measured_s,
            latency_ms=report.latency_ms,
            throughput_fps=batch * report.inferences / report.measured_s,
        )
        if window_s < _SHORTEST_SAMPLE_S and self.run.current_fps is not None:
            return None
        fps = batch * new_inferences / window_s
        self.update(current_fps=fps)
        return Sample(measured_s=round(report.measured_s, 3), fps=float(f"{fps:.6g}"))
