"""Waiting for conditions. The limit is only there to end a failing test."""

import os
import time

TIMEOUT_S = float(os.environ.get("TEST_TIMEOUT_S", 40))


def until(condition, describe=lambda: ""):
    """The first true value of `condition()`."""
    deadline_s = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"still waiting after {TIMEOUT_S} s\n{describe()}"
        time.sleep(0.02)
    return value
