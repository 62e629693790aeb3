"""From what matched to findings: one for each id, causes above their consequences."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple, get_args

from accelmon.diagnose.live import xid
from accelmon.diagnose.logs import roles
from accelmon.diagnose.logs.catalogue import Catalogue, Rank, Signature
from accelmon.diagnose.logs.ending import LogEnding
from accelmon.diagnose.logs.scanning import SignatureHits
from accelmon.model.finding import FatalLine, Finding, Severity

_MAX_EVIDENCE_LINES = 6
_COMMON_CONSEQUENCE = "device-not-available"  # most other faults end in it
_XID_RANKS: dict[Severity, Rank] = {"error": "cause", "warning": "symptom", "info": "vague"}


class _Candidate(NamedTuple):
    rank: Rank
    finding: Finding
    hits: SignatureHits
    urgency: int = 0  # of an Xid


def ranked(
    all_hits: list[SignatureHits], catalogue: Catalogue, ending: LogEnding
) -> list[_Candidate]:
    found = filter(None, (_candidate(hits, catalogue) for hits in all_hits))
    candidates = sorted(
        (_as_survived(each, ending) for each in found),
        key=lambda each: (
            get_args(Rank).index(each.rank),
            each.hits.signature.catch_all,
            each.finding.id == _COMMON_CONSEQUENCE,
            not each.hits.is_near,
            each.hits.names is None,
            each.hits.position,
        ),
    )
    # A vague line is a guess, worth making only where nothing says more.
    return [each for each in candidates if each.rank != "vague"] or candidates


def findings(candidates: list[_Candidate]) -> tuple[Finding, ...]:
    by_id: dict[str, list[_Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_id[candidate.finding.id].append(candidate)
    found = {each: _merge(group) for each, group in by_id.items()}
    listed: dict[str, Finding] = {}
    for finding_id, group in by_id.items():
        for each in (finding_id, *group[0].hits.signature.also):
            listed.setdefault(each, replace(found[finding_id], id=each))
    return tuple(listed.values())


def fatal_line(candidates: list[_Candidate], ending: LogEnding) -> FatalLine | None:
    """A line that gives a known cause needs no mark of an error, and says more than a bare one."""
    if ending.is_explicit or not candidates:
        return ending.fatal_line
    best = candidates[0]
    line = best.hits.lines[0]
    is_known = best.rank != "vague" and best.finding.severity == "error"
    role, _, is_calm = roles.read(line.text, after_frames=False)
    says_less = ending.fatal_line and (is_calm or role is roles.LineRole.WRAPPER)
    if not is_known or says_less or line.number <= ending.alive_at:
        return ending.fatal_line
    if ending.fatal_line and ending.fatal_line.number == line.number:
        return replace(ending.fatal_line, text=line.text)
    return FatalLine(number=line.number, text=line.text)


def _candidate(hits: SignatureHits, catalogue: Catalogue) -> _Candidate | None:
    signature, detail = hits.signature, hits.detail or ""
    rank, finding = signature.rank, _finding(signature)
    if hits.names is not None:
        finding = _filled(finding, hits.names)
        rank = "vague" if rank == "vague" else "cause"  # it is about the fatal line itself
    match signature.detail:
        case "xid":
            meaning, kind = xid.describe(xid.Code(*detail.split()))
            title = signature.title.replace("{xid}", meaning)
            finding = Finding(id=kind.finding_id, severity=kind.severity, title=title, fix=kind.fix)
            is_root = finding.id in ("gpu-lost", "gpu-ecc-error")
            rank = "root" if is_root else _XID_RANKS[kind.severity]
            return _Candidate(rank, finding, hits, xid.urgency(kind))
        case "library" | "ldd":
            title = signature.title.replace("{library}", detail)
            finding = replace(
                finding, title=title, fix=catalogue.library_fix(detail), subject=detail
            )
        case "cuda-code" | "opencl-code" | "nvml-code" | "mvnc-code":
            if detail not in catalogue.by_code:
                return None
            finding = _finding(catalogue.by_code[detail])
            hits = replace(hits, signature=catalogue.by_code[detail])
    return _Candidate(rank, finding, hits)


def _as_survived(candidate: _Candidate, ending: LogEnding) -> _Candidate:
    """A fault of the machine stays one, whatever a program does next."""
    finding, hits = candidate.finding, candidate.hits
    is_old = ending.is_well and hits.lines[-1].number < ending.alive_at
    if not is_old or finding.severity != "error" or candidate.rank == "root" or candidate.urgency:
        return candidate
    title = f"{finding.title}; later lines show work going on"
    return candidate._replace(finding=replace(finding, severity="warning", title=title))


def _finding(signature: Signature) -> Finding:
    return Finding(
        id=signature.id,
        severity=signature.severity,
        title=signature.title,
        fix=signature.fix,
        subject=signature.subject,
        confidence="low" if signature.rank == "vague" else "high",
    )


def _filled(finding: Finding, names: dict[str, str]) -> Finding:
    return replace(
        finding,
        title=finding.title.format_map(names),
        fix=finding.fix and finding.fix.format_map(names),
        subject=finding.subject and finding.subject.format_map(names),
    )


def _merge(group: list[_Candidate]) -> Finding:
    best = max(group, key=lambda each: each.urgency) if group[0].urgency else group[0]
    equals = [e for e in group if (e.rank, e.hits.is_near) == (best.rank, best.hits.is_near)]
    if named := [each for each in equals if each.finding.subject]:
        # In a chain of loader errors, the last library is the missing one.
        best = [each for each in named if each.hits.signature is named[0].hits.signature][-1]
    lines: dict[int, str] = {}
    for candidate in (best, *group):
        for number, text in candidate.hits.lines:
            lines.setdefault(number, text)
    shown = sorted(list(lines.items())[:_MAX_EVIDENCE_LINES])
    return replace(best.finding, evidence=tuple(f"line {n}: {text}" for n, text in shown))
