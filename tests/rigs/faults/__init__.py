"""Faults at the edge of the operating system. sitecustomize.py explains the rules."""

import itertools
from pathlib import Path


class Faults:
    """Its methods return the rule, which ends when it is unlinked."""

    def __init__(self, machine):
        self._folder = machine.folder / "faults"
        self._folder.mkdir()
        self._numbers = itertools.count()
        machine.environment.update(
            FAKE_FAULTS=str(self._folder), PYTHONPATH=str(Path(__file__).parent)
        )

    def fail(self, pattern):
        """With an exception that no code expects."""
        return self._add("raise", pattern)

    def hang(self, pattern):
        return self._add("hang", pattern)

    def _add(self, action, pattern):
        rule = self._folder / str(next(self._numbers))
        rule.symlink_to(f"{action} {pattern}")  # which appears whole, unlike a file's content
        return rule
