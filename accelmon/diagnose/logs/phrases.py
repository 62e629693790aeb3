"""The phrases that signatures are written in, and an index that finds thousands at once.

A phrase is literal text, with `(a|b)` for a choice and `~`, `*` or `**` for a gap. Gaps are
bounded and take the nearest fit, so nothing backtracks.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

from accelmon.diagnose.logs.passage import Passage, TextSpan, squash

_GAP_LETTERS = {"~": 24, "*": 80, "**": 400}
_SYNTAX = re.compile(r"([(|)])")
_GAP = re.compile(r"(~|\*\*?)")
_MANY_TRIES = 32
_WORD_BYTES = 8
_STRIDE_BYTES = 4
_MIN_INDEXED_LETTERS = _WORD_BYTES + _STRIDE_BYTES - 1


class Phrase:
    """One wording, with its choices made."""

    def __init__(self, wording: str) -> None:
        parts = _GAP.split(wording)
        self._pieces = [squash(part) for part in parts[::2]]
        self._gaps = [_GAP_LETTERS[part] for part in parts[1::2]]
        self.anchor = max(self._pieces, key=len)

    def spans(self, passage: Passage) -> Iterator[TextSpan]:
        start = passage.squashed.find(self.anchor)
        tries = 0
        while start >= 0:
            pieces = self._pieces_around(passage.squashed, start)
            tries += 1
            # A common anchor is not worth following if another piece is nowhere to be found.
            if tries == _MANY_TRIES and any(each not in passage.squashed for each in self._pieces):
                return
            if pieces and not any(_cuts_a_number(passage, piece) for piece in pieces):
                yield TextSpan(pieces[0].start, pieces[-1].end)
            start = passage.squashed.find(self.anchor, start + len(self.anchor))

    def _pieces_around(self, squashed: bytes, anchor_start: int) -> list[TextSpan]:
        found = [TextSpan(anchor_start, anchor_start + len(self.anchor))]
        middle = self._pieces.index(self.anchor)
        for index in reversed(range(middle)):
            piece, end = self._pieces[index], found[0].start
            start = squashed.rfind(piece, max(0, end - self._gaps[index] - len(piece)), end)
            if start < 0:
                return []
            found.insert(0, TextSpan(start, start + len(piece)))
        for piece, gap in zip(self._pieces[middle + 1 :], self._gaps[middle:], strict=True):
            start = squashed.find(piece, found[-1].end, found[-1].end + gap + len(piece))
            if start < 0:
                return []
            found.append(TextSpan(start, start + len(piece)))
        return found


def parse(written: str) -> list[Phrase]:
    """
    >>> [phrase.anchor for phrase in parse("GPU (is|was) lost * reboot")]
    [b'gpuislost', b'gpuwaslost']
    """
    return [Phrase(wording) for wording in wordings(written)]


def wordings(written: str) -> list[str]:
    """Every way to make a phrase's choices, which may be nested."""
    choices: list[list[str]] = [[]]  # for each open bracket, its finished alternatives
    heads: list[list[str]] = []  # and the wordings that lead up to it
    current = [""]
    for token in _SYNTAX.split(written):
        if token == "(":
            heads.append(current)
            choices.append([])
            current = [""]
        elif token == "|":
            choices[-1] += current
            current = [""]
        elif token == ")":
            current = list(map("".join, product(heads.pop(), choices.pop() + current)))
        else:
            current = [wording + token for wording in current]
    if heads:
        raise ValueError(f"a bracket is left open in {written!r}")
    return choices[0] + current


class Index:
    """Says which phrases may be in a passage, at a cost that does not grow with their number.

    The passage is read as 8-byte words, one every 4 bytes. Wherever an anchor starts, one of its
    first four words and one of its last four are among those.
    """

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._by_anchor: dict[bytes, list[Phrase]] = defaultdict(list)
        for phrase in phrases:
            self._by_anchor[phrase.anchor].append(phrase)
        self.unindexed = {key for key in self._by_anchor if len(key) < _MIN_INDEXED_LETTERS}
        indexed = self._by_anchor.keys() - self.unindexed
        self._by_head = _by_word(indexed, slice(_MIN_INDEXED_LETTERS))
        self._by_tail = _by_word(indexed, slice(-_MIN_INDEXED_LETTERS, None))
        self._words = self._by_head.keys() | self._by_tail.keys()

    def candidates(self, passage: Passage) -> set[Phrase]:
        found: set[int] = set()
        for offset in range(0, _WORD_BYTES, _STRIDE_BYTES):
            view = memoryview(passage.squashed)[offset:]
            found |= self._words.intersection(view[: len(view) - len(view) % _WORD_BYTES].cast("Q"))
        heads = {anchor for word in found for anchor in self._by_head.get(word, ())}
        tails = {anchor for word in found for anchor in self._by_tail.get(word, ())}
        return {
            phrase
            for anchor in (heads & tails) | self.unindexed
            if anchor in passage.squashed
            for phrase in self._by_anchor[anchor]
        }


def _by_word(anchors: Iterable[bytes], part: slice) -> dict[int, list[bytes]]:
    by_word = defaultdict(list)
    for anchor in anchors:
        letters = anchor[part]
        for start in range(_STRIDE_BYTES):
            word = int.from_bytes(letters[start : start + _WORD_BYTES], sys.byteorder)
            by_word[word].append(anchor)
    return by_word


def _cuts_a_number(passage: Passage, piece: TextSpan) -> bool:
    """Error 35 is not error 350."""
    before = passage.squashed[max(0, piece.start - 1) : piece.start + 1].isdigit()
    after = passage.squashed[piece.end - 1 : piece.end + 1].isdigit()
    if not (before or after):
        return False
    start, end = passage.as_written(piece)
    text = passage.text
    return (before and text[start - 1 : start].isdigit()) or (
        after and text[end : end + 1].isdigit()
    )
