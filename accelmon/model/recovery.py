"""The ways to bring back a Myriad stick."""

from accelmon.model.base import model_class
from accelmon.model.device import Device


@model_class
class RecoveryStep:
    number: int
    title: str
    disconnects: str  # what else it takes off the bus
    command: str | None = None  # the same, by hand
    obstacle: str | None = None  # why accelmon can't do it now


@model_class
class Plan:
    device: Device
    steps: tuple[RecoveryStep, ...]  # mildest first
    refusal: str | None = None  # why no step may be taken now


@model_class
class Outcome:
    step: int
    recovered: bool
    message: str
