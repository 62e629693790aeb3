"""What `doctor` finds: for each device, the chain from its hardware to a runtime."""

from typing import Literal

from accelmon.model.base import model_class
from accelmon.model.binary import Binary
from accelmon.model.finding import Finding
from accelmon.model.setup import Setup

LINKS = ("hardware", "kernel driver", "node", "library", "ICD", "runtime")
LinkState = Literal["ok", "doubtful", "broken", "unneeded", "unknown", "unreached"]


@model_class
class ChainLink:
    name: str
    state: LinkState
    detail: str | None = None
    finding_id: str | None = None


@model_class
class Chain:
    device_id: str
    label: str
    name: str | None = None
    links: tuple[ChainLink, ...] = ()


@model_class
class Checkup:
    host: str
    findings: tuple[Finding, ...]
    chains: tuple[Chain, ...]
    setup: Setup
    binary: Binary | None = None

    @property
    def has_error(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)
