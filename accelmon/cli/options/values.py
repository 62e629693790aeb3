"""Argument types that refuse bad values in plain words."""

from argparse import ArgumentTypeError
from collections.abc import Callable


def seconds(least: float, most: float, what: str = "seconds") -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if least <= (value := float(text)) <= most:
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"give {what} from {least:g} to {most:.0f}, not {text!r}")

    return parse


def count(most: int, least: int = 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if text.isascii() and text.isdecimal() and len(text) < 20 and least <= int(text) <= most:
            return int(text)
        raise ArgumentTypeError(f"give a whole number from {least} to {most}, not {text!r}")

    return parse
