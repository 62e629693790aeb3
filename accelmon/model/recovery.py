"""The ways to bring back a Myriad stick."""

from dataclasses import dataclass

from accelmon.model.device import Device


@dataclass(frozen=True, kw_only=True, slots=True)
class RecoveryStep:
    number: int
    title: str
    disconnects: str  # what else it takes off the bus
    command: str | None = None  # the same, by hand
    obstacle: str | None = None  # why accelmon can't do it now


@dataclass(frozen=True, kw_only=True, slots=True)
class Plan:
    device: Device
    steps: tuple[RecoveryStep, ...]  # mildest first
    refusal: str | None = None  # why no step may be taken now


@dataclass(frozen=True, kw_only=True, slots=True)
class Outcome:
    step: int
    recovered: bool
    message: str
