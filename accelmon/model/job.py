"""What a run is asked to do."""

import os
from dataclasses import dataclass
from typing import Literal, get_args

from accelmon.model.errors import UserError

Hint = Literal["throughput", "latency", "cumulative_throughput", "none"]
HINTS: tuple[Hint, ...] = get_args(Hint)

BUILT_IN_MODEL = "squeezenet1.1 (synthetic)"
MODEL_SUFFIXES = (".xml", ".onnx")
MIN_DURATION_S = 0.1
MAX_DURATION_S = 30 * 24 * 3600


@dataclass(frozen=True, kw_only=True)
class Job:
    device: str = "CPU"
    model: str | None = None  # a path; None is the built-in model
    hint: Hint = "throughput"
    duration_s: float = 30.0
    batch: int | None = None
    shape: str | None = None

    @property
    def name(self) -> str:
        return os.path.basename(self.model) if self.model else BUILT_IN_MODEL


def parse_duration_s(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        raise UserError(f"the duration must be a number of seconds, not {text!r}") from None
    if not MIN_DURATION_S <= seconds <= MAX_DURATION_S:
        raise UserError(f"the duration must be between {MIN_DURATION_S} s and 30 days")
    return seconds
