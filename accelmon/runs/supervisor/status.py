"""A run's status as it changes."""

import time
from dataclasses import replace
from typing import Any

from accelmon.model.finding import Finding, worst_first
from accelmon.model.run import Phase, Run


class Status:
    def __init__(self, run: Run, now_s: float) -> None:
        self.run = run
        self._phase_start_s = now_s

    def update(self, **changes: Any) -> None:
        if any(getattr(self.run, name) != value for name, value in changes.items()):
            self.run = replace(self.run, **changes)

    def add_finding(self, finding: Finding) -> None:
        """It takes the place of any other with its id."""
        if finding not in self.run.findings:
            self.drop_finding(finding.id)
            self.update(findings=worst_first([*self.run.findings, finding]))

    def drop_finding(self, finding_id: str) -> None:
        self.update(findings=tuple(f for f in self.run.findings if f.id != finding_id))

    def begin(self, now_s: float) -> None:
        """Start the current phase's clock. The time in a queue belongs to no phase."""
        self._phase_start_s = now_s
        self.update(phase_start_time=time.time())

    def enter(self, phase: Phase, now_s: float) -> None:
        durations_s = self.run.phase_durations_s
        spent_s = durations_s.get(self.run.phase, 0) + now_s - self._phase_start_s
        self.update(
            phase=phase, phase_durations_s=durations_s | {self.run.phase: round(spent_s, 4)}
        )
        self.begin(now_s)
