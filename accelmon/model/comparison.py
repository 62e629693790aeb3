"""Two runs, or two groups of runs, side by side."""

from dataclasses import dataclass
from typing import Literal

from accelmon.model.run import Latency

ComparisonVerdict = Literal["faster", "slower", "no clear difference", "too short to tell"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Side:
    run_ids: tuple[str, ...]
    name: str
    throughput_fps: float
    latency_ms: Latency  # of its middle run
    noise_percent: float | None = None  # how far another such side may be expected to stray


@dataclass(frozen=True, kw_only=True, slots=True)
class Difference:
    name: str
    a: str | None
    b: str | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Comparison:
    """The verdict and the change are B's, against A."""

    a: Side
    b: Side
    throughput_unit: str
    verdict: ComparisonVerdict
    ratio: float
    change_percent: float
    change_low_percent: float | None = None
    change_high_percent: float | None = None
    differences: tuple[Difference, ...] = ()
    warnings: tuple[str, ...] = ()
