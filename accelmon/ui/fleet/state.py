"""One host among many."""

import time
from dataclasses import replace
from typing import Protocol

from accelmon.model.finding import Finding
from accelmon.model.host import LINK_PROBE, UNREACHABLE
from accelmon.model.run import Run
from accelmon.model.snapshot import Probe, Snapshot
from accelmon.sources.source import Source
from accelmon.text import units
from accelmon.ui.history import AlignedHistory
from accelmon.ui.state import State


class HostSource(Source, Protocol):
    def set_brief(self, brief: bool) -> None:
        """Leave out of snapshots what only the host's own dashboard shows."""


class HostState(State):
    def __init__(self, target: str, source: HostSource) -> None:
        super().__init__(source.interval_s, readonly=source.readonly)
        self.history = AlignedHistory(source.interval_s, time.monotonic)
        self.target = target
        self.source = source
        source.set_brief(True)
        self.outdated = self.never_connected = True
        self.opened = False  # until then, nothing is spent on its graphs and events

    def take(self, snapshot: Snapshot) -> None:
        self.snapshot = replace(snapshot, host=self.target)  # the name that the user knows
        self.outdated = self.link.state != "ok"
        self.never_connected = self.link.age_s is None
        if self.opened:
            super().take(self.snapshot)

    @property
    def link(self) -> Probe:
        return self.snapshot.probe(LINK_PROBE)

    @property
    def link_status(self) -> str:
        """Why the numbers are old, and how old."""
        link = self.link
        age = "" if link.age_s is None else f" for {units.duration(round(link.age_s))}"
        if link.state == "failed":
            return f"unreachable{age}: {link.error}"
        return "connecting…" if link.state == "starting" else f"no data{age}"

    @property
    def alarming_runs(self) -> list[Run]:
        return [] if self.outdated else super().alarming_runs

    @property
    def findings(self) -> tuple[Finding, ...]:
        """For a host that sends no data, only the connection's finding is current."""
        if not self.outdated:
            return super().findings
        faults = self.faults.values()
        if self.link.state == "failed":
            return (replace(self.snapshot.findings[0], title=self.link_status), *faults)
        if self.link.state == "stale":
            return (Finding(id=UNREACHABLE, severity="warning", title=self.link_status), *faults)
        return tuple(faults)
