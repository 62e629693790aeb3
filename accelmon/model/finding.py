"""A problem, with what shows it and what to do about it."""

from collections.abc import Iterable
from typing import Literal, get_args

from accelmon.model.base import model_class
from accelmon.model.why import Frame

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
    confidence: Literal["high", "low"] = "high"  # low for a guess


@model_class
class FatalLine:
    """The line of a program's output that says what killed it."""

    number: int
    text: str
    own_frame: Frame | None = None  # the innermost one in the user's code, if Python raised it

    @property
    def in_a_run(self) -> tuple[str, ...]:
        """As a run tells it, where a bare "line 21" would be taken for a line of source code."""
        place = [f"at {self.own_frame.described}"] if self.own_frame else []
        return (f"output line {self.number}: {self.text}", *place)


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity)))


def without_aliases(findings: Iterable[Finding]) -> list[Finding]:
    """For people. Scripts get a cause a second time under the broader id that it used to have."""
    first_ids: dict[object, str] = {}
    return [f for f in findings if first_ids.setdefault((f.title, f.subject), f.id) == f.id]
