"""How long 10,000 stored runs take to open, beside merely reading their status files."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable

from tests.rigs.machine import new_machine

RUNS = 10_000
REPEATS = 5


def median_s(work: Callable[[], object], reset: Callable[[], object] = lambda: None) -> float:
    times_s = []
    for _ in range(REPEATS):
        start_s = time.monotonic()
        work()
        times_s.append(time.monotonic() - start_s)
        reset()
    return statistics.median(times_s)


def main() -> None:
    with new_machine() as machine:
        machine.run("bench", "-t", 1)
        runs = machine.state / "runs"
        status = (runs / "1/status.json").read_text()
        for run_id in range(2, RUNS + 1):
            (runs / str(run_id)).mkdir()
            copy = status.replace('"id":"1"', f'"id":"{run_id}"')
            (runs / str(run_id) / "status.json").write_text(copy)
        os.sync()
        terminal = machine.terminal()
        terminal.wait_for("no problems")

        def press_h(until: str) -> Callable[[], object]:
            return lambda: (terminal.press("h"), terminal.wait_for(until))

        def go_back() -> None:
            terminal.wait_for(f"of {RUNS}")
            terminal.press("esc")
            terminal.wait_for("4 Runs")

        cat = ["sh", "-c", "cat */status.json"]
        floor_s = median_s(lambda: subprocess.run(cat, cwd=runs, capture_output=True))
        print(f"cat of every status: {floor_s:.2f} s")
        for name, took_s in (
            ("h, first rows", median_s(press_h(f"(?s)History.*▸{RUNS}"), go_back)),
            ("h, all runs", median_s(press_h(f"of {RUNS}"), go_back)),
            ("runs", median_s(lambda: machine.run("runs"))),
            ("runs --json", median_s(lambda: machine.run("runs", "--json"))),
        ):
            print(f"{name}: {took_s:.2f} s, {took_s / floor_s:.1f}× cat")


if __name__ == "__main__":
    main()
