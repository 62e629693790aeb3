"""Argument types that refuse bad values in plain words."""

from argparse import ArgumentTypeError
from collections.abc import Callable


def seconds(least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if least <= (value := float(text)) <= most:
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"give seconds from {least:g} to {most:.0f}, not {text!r}")

    return parse


def count(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if text.isascii() and text.isdecimal() and len(text) < 20 and 1 <= int(text) <= most:
            return int(text)
        raise ArgumentTypeError(f"give a whole number from 1 to {most}, not {text!r}")

    return parse
