"""How long the real dashboard, in a pty, takes to show a change in the stand-in hardware."""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from tests.rigs.machine import Machine, new_machine

ROUNDS = 8
TARGETS_S = {"plug": 2, "unplug": 2, "GPU unresponsive": 5, "quit with a GPU blocked": 1}
_delays_s: dict[str, list[float]] = defaultdict(list)
_phase = random.Random(0)


@contextmanager
def timed(name: str) -> Iterator[None]:
    time.sleep(_phase.random())  # meet the pollers at any point of their cycle
    start_s = time.monotonic()
    yield
    _delays_s[name].append(time.monotonic() - start_s)


def one_round(machine: Machine) -> None:
    bus = machine.usb
    machine.nvidia.add()
    machine.nvidia.add()
    terminal = machine.terminal()
    terminal.wait_for("no problems")
    with timed("plug"):
        stick = bus.plug("rom")
        terminal.wait_for("Myriad X +idle")
    with timed("unplug"):
        bus.unplug(stick)
        terminal.wait_for("Myriad X +missing")
    with timed("GPU unresponsive"):
        machine.nvidia.set(1, block="any")
        terminal.wait_for("✖ unresponsive")
    with timed("quit with a GPU blocked"):
        terminal.press("q")
        terminal.wait_for_exit()


def main() -> None:
    for _ in range(ROUNDS):
        with new_machine() as machine:
            one_round(machine)
    for name, delays_s in _delays_s.items():
        print(
            f"{name}: median {statistics.median(delays_s):.2f} s, worst {max(delays_s):.2f} s"
            f" (target {TARGETS_S[name]} s)"
        )


if __name__ == "__main__":
    main()
