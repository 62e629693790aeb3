"""Text from drivers, files and other programs must never act on a terminal."""

import re
import unicodedata

from accelmon.model.codec import TERMINAL_CONTROLS

# Surrogates stand for bytes that were not UTF-8.
_UNSAFE = re.compile(f"[\x00-\x1f{TERMINAL_CONTROLS}\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def without_escapes(text: str) -> str:
    """Drop the colours and cursor moves that a program meant for its terminal."""
    return _ESCAPE_SEQUENCE.sub("", text)


def printable(text: str) -> str:
    r"""One line in which control characters are spelled out.

    >>> print(printable("a\x1b[2Jb\n"))
    a\x1b[2Jb\n
    """
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, max_characters: int) -> str:
    return text if len(text) <= max_characters else text[: max_characters - 1] + "…"


def cell_width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
