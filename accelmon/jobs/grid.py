"""A sweep's grid, from lists as people type them."""

from accelmon.model.errors import UserError
from accelmon.model.job import HINTS, SHORT_HINTS, Hint, Sweep


def parse(*, devices: str, batches: str, hints: str, streams: str, repeat: int) -> Sweep:
    return Sweep(
        devices=_listed(devices),
        batches=tuple(count("a batch", word) for word in _listed(batches)),
        hints=tuple(map(_hint, _listed(hints))),
        streams=_listed(streams),
        repeat=repeat,
    )


def count(what: str, word: str) -> int:
    if not (word.isascii() and word.isdecimal() and len(word) < 10 and int(word) > 0):
        raise UserError(f"{what} is a whole number from 1 up, not {word[:40]!r}")
    return int(word)


def _listed(text: str) -> tuple[str, ...]:
    """Spaces and commas part them, but from its colon on `AUTO:GPU,CPU` is one value."""
    values = []
    for word in text.split():
        head, colon, tail = word.partition(":")
        *own, last = head.split(",")
        is_virtual = last.upper() in ("AUTO", "MULTI", "HETERO")
        values += [*own, last + colon + tail] if is_virtual else word.split(",")
    return tuple(dict.fromkeys(filter(None, values)))


def _hint(word: str) -> Hint:
    for hint in HINTS:
        if hint == SHORT_HINTS.get(word.lower(), word.lower()):
            return hint
    raise UserError(f"{word[:40]!r} is not a hint; there are: {', '.join(HINTS)}")
