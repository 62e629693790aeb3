"""A run's status. Times are Unix seconds."""

from dataclasses import dataclass, field
from typing import Literal

from accelmon.model.finding import Finding
from accelmon.model.job import Job

RunState = Literal[
    "queued", "running", "stalled", "stopping", "finished", "stopped", "failed", "killed", "lost"
]
ACTIVE_STATES = ("queued", "running", "stalled", "stopping")
Phase = Literal["start", "load", "boot", "compile", "first-inference", "measure", "shutdown"]


@dataclass(frozen=True, kw_only=True)
class Latency:
    p50: float | None = None
    p90: float | None = None
    p99: float | None = None
    min: float | None = None
    mean: float | None = None
    max: float | None = None


@dataclass(frozen=True, kw_only=True)
class Sample:
    """The mean throughput from the previous sample up to `measured_s`."""

    measured_s: float
    fps: float


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    name: str
    state: RunState
    phase: Phase = "start"
    pid: int | None = None
    host: str
    job: Job
    synthetic: bool = False
    device: str

    start_time: float
    update_time: float
    end_time: float | None = None
    phase_durations_s: dict[str, float] = field(default_factory=dict)

    execution_devices: tuple[str, ...] | None = None
    device_name: str | None = None
    precision: str | None = None
    inputs: tuple[str, ...] = ()
    batch: int | None = None
    streams: int | None = None
    requests: int | None = None
    versions: dict[str, str] = field(default_factory=dict)

    inferences: int | None = None
    measured_s: float | None = None
    throughput_fps: float | None = None
    current_fps: float | None = None
    latency_ms: Latency = Latency()
    stalls: tuple[()] = ()

    exit_code: int | None = None
    signal: str | None = None
    findings: tuple[Finding, ...] = ()

    @property
    def active(self) -> bool:
        return self.state in ACTIVE_STATES

    @property
    def fraction_done(self) -> float:
        return min(1.0, (self.measured_s or 0.0) / self.job.duration_s)
