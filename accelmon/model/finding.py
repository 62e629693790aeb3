"""A problem, with what shows it and what to do about it."""

from collections.abc import Iterable
from typing import Literal, get_args

from accelmon.model.base import model_class

Severity = Literal["error", "warning", "info"]


@model_class
class Finding:
    id: str
    severity: Severity
    title: str
    evidence: tuple[str, ...] = ()
    fix: str | None = None
    subject: str | None = None  # the device id, ICD, probe or run that it is about
    path: str | None = None  # the device node or lock file that this user may not open


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity)))
