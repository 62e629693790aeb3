"""From a log's bytes to its fatal line and its causes. It reads no file but its signatures."""

from collections.abc import Iterable
from typing import NamedTuple

from accelmon.diagnose.logs import catalogue, cleaning, decoding, ending, ranking, verdict
from accelmon.diagnose.logs.scanning import Scanner
from accelmon.diagnose.logs.tail import Tail
from accelmon.model.finding import FatalLine, Finding


class Explanation(NamedTuple):
    fatal_line: FatalLine | None = None
    findings: tuple[Finding, ...] = ()  # likeliest cause first


def explain(chunks: Iterable[bytes], *, has_failed: bool = False) -> Explanation:
    r"""Raises UserError unless the log is text. `has_failed` is for a program known to have.

    >>> fatal_line, findings = explain([b"Starting\nclGetPlatformIDs error -1001"])
    >>> fatal_line.number, [finding.id for finding in findings]
    (2, ['opencl-no-platform'])
    """
    scanner, tail = Scanner(catalogue.load()), Tail()
    everywhere = scanner.scan(tail.watch(map(cleaning.clean, decoding.text_blocks(chunks))))
    end = ending.find(tail.lines(), scanner.is_harmless, has_failed)
    relevant = verdict.relevant(everywhere, end, scanner, tail.text)
    ranked = ranking.ranked(relevant, scanner.catalogue, end)
    return Explanation(ranking.fatal_line(ranked, end), ranking.findings(ranked))
