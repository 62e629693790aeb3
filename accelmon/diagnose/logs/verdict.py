"""Which matches bear on the failure: those of the fatal line's context, and what led up to it."""

import re
from dataclasses import replace
from itertools import product

from accelmon.diagnose.logs import roles, signals
from accelmon.diagnose.logs.catalogue import Signature
from accelmon.diagnose.logs.ending import LogEnding
from accelmon.diagnose.logs.passage import LogLine, around
from accelmon.diagnose.logs.roles import LineRole
from accelmon.diagnose.logs.scanning import Scanner, SignatureHits
from accelmon.text.log_prefix import without_prefix

# A program's own mistakes and the network's, which no device's trouble explains.
_UNRELATED = re.compile(
    r"\b(?:Key|Name|Attribute|Type|Syntax|Indentation|UnboundLocal|ZeroDivision|JSONDecode"
    r"|Connection|SSL|HTTP|Proxy|URL)Error: (?!.*NoneType)|No space left on device"
)
_ABOUT_DEVICES = re.compile(
    r"(?i)cuda|[gnt]pu|device|\bhip|rocm|nccl|dnn|blas|driver|kernel|provider"
)
_OFTEN_SURVIVED = ("version-mismatch", "wrong-build")  # as by a plugin that is not needed
_OPTIONAL_IMPORT = re.compile(r"(?:Import|OS)Error: |Cannot import")
_MAX_CHARACTERS = 5000  # that a rule reads
_MAX_NAME_CHARACTERS = 120


def relevant(
    everywhere: list[SignatureHits], ending: LogEnding, scanner: Scanner, tail: str
) -> list[SignatureHits]:
    if not ending.fatal_line:
        return [each for each in everywhere if not _was_shrugged_off(each, ending)]
    context = sorted({*ending.message, *ending.nearby})
    near = {each.key: each for each in scanner.scan_lines(context)}
    kept = []
    for hits in everywhere:
        if close := near.get(hits.key):
            same = {line.number for line in hits.lines} & {line.number for line in close.lines}
            hits = replace(hits, is_near=True, lines=hits.lines if same else close.lines)
        if _bears_on(hits, ending):
            kept.append(hits)
    ruled = _by_rule(kept, ending, scanner.catalogue.rules, tail)
    return [ruled, *kept] if ruled else kept


def _is_unrelated(ending: LogEnding) -> bool:
    return bool(ending.fatal_line and _UNRELATED.search(ending.fatal_line.text))


def _was_shrugged_off(hits: SignatureHits, ending: LogEnding) -> bool:
    """Nothing killed the program."""
    if hits.signature.only_in_errors:
        return True
    last = hits.lines[-1]
    is_minor = hits.signature.catch_all or hits.signature.id in _OFTEN_SURVIVED
    is_minor = is_minor or bool(_OPTIONAL_IMPORT.search(last.text))
    return is_minor and last.number <= ending.alive_at


def _bears_on(hits: SignatureHits, ending: LogEnding) -> bool:
    signature, line = hits.signature, hits.lines[-1]
    numbers = {each.number for each in hits.lines}
    in_message = any(each.number in numbers for each in ending.message)
    if signature.rank == "vague":
        is_guess = signature.only_in_errors or signature.catch_all
        is_close = in_message if is_guess else hits.is_near or not ending.is_explicit
        return is_close and not _is_unrelated(ending)
    if hits.is_near or not ending.is_explicit or signature.rank == "root":
        return True
    if signature.severity != "error" or _is_unrelated(ending):
        return signature.detail == "xid"  # running on the CPU, say, is not what killed it
    role, _, is_calm = roles.read(line.text, after_frames=False)
    is_recent = line.number > ending.alive_at
    if any(_ABOUT_DEVICES.search(each.text) for each in ending.message):
        return is_recent or role is not LineRole.RAISED  # an early warning may be the only clue
    return is_recent and not is_calm


def _by_rule(
    known: list[SignatureHits], ending: LogEnding, rules: list[Signature], tail: str
) -> SignatureHits | None:
    """The first that fits, of those that say more than the signatures have."""
    near = {each.signature.rank for each in known if each.is_near} - {"vague"}
    message, nearby = _Text(ending.message), _Text(ending.nearby)
    tries = [("cause", message, "root" not in near), ("symptom", message, not near)]
    tries += [("cause", nearby, near <= {"symptom"} and not _is_unrelated(ending))]
    is_open = all(each.signature.catch_all for each in known)
    tries += [("vague", message, is_open)]
    for rank, text, is_worth_it in tries:
        for rule in (each for each in rules if is_worth_it and each.rank == rank):
            if (hits := text.search(rule)) and all(re.search(p, tail) for p in rule.if_log_has):
                return hits
    return None


def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(" ", r"\s*"), re.IGNORECASE | re.MULTILINE)


def _fitted(name: str) -> str:
    """A path's end says most."""
    name = " ".join(name.split())
    return name if len(name) <= _MAX_NAME_CHARACTERS else "…" + name[-_MAX_NAME_CHARACTERS:]


class _Text:
    """Lines joined, both as if they were wrapped between words and as if within them."""

    def __init__(self, lines: tuple[LogLine, ...]) -> None:
        self._lines = lines
        # The first keeps its prefix, which may name a rank.
        self._parts = [signals.in_english(without_prefix(line.text)) for line in lines]
        self._parts[0] = lines[0].text.removesuffix(without_prefix(lines[0].text)) + self._parts[0]

    def search(self, rule: Signature) -> SignatureHits | None:
        for joint, written in product(("\n", ""), rule.match):
            if found := compiled(written).search(joint.join(self._parts), 0, _MAX_CHARACTERS):
                return self._hits(rule, found, len(joint))
        return None

    def _hits(self, rule: Signature, found: re.Match[str], joint_length: int) -> SignatureHits:
        lines, start = [], 0
        for line, part in zip(self._lines, self._parts, strict=True):
            if start < found.end() and found.start() < start + len(part):
                offset = len(line.text) - len(part) + max(0, found.start() - start)
                lines.append(LogLine(line.number, around(line.text, offset)))
            start += len(part) + joint_length
        names = {key: _fitted(value) for key, value in found.groupdict("").items()}
        return SignatureHits(rule, None, (0, 0), 1, lines, is_near=True, names=names)
