"""What many hosts cost the machine that watches them, and what one costs its link.

Every host is reached through a real sshd, and one runs a real accelmon. A small machine can't run
50 of those, so each of the others plays what that one sent while it was out of sight, at the same
pace. The dashboard and its ssh clients are counted.
"""

import contextlib
import random
import shlex
import sys
import time
from collections.abc import Callable

import psutil

from benchmarks.scale import cpu_s, nvidia, watch
from tests.rigs.machine import Machine, new_machine
from tests.rigs.sshd import Sshd, command_for
from tests.rigs.terminal import Terminal

HOSTS = 50
GPUS, PROCESSES, PAST_RUNS = 8, 24, 19
WINDOW_S = 20
MAX_CPU_PERCENT = 15
MAX_KBIT_PER_S = 64
_RECORDING_S = 2 * WINDOW_S + 30
_REPORTER = "while sleep 0.25; do echo FPS: $((400 + RANDOM % 50)).$RANDOM; done"
_PLAYER = """
import json, sys, time
shift_s = None
for line in filter(str.strip, open(sys.argv[1])):
    taken_s = json.loads(line)["taken_s"]
    shift_s = shift_s or time.monotonic() - taken_s
    time.sleep(max(0, taken_s + shift_s - time.monotonic()))
    print(end=line, flush=True)
"""


def keep_busy(far: Machine, terminal: Terminal, seconds: int) -> None:
    """Readings that never changed would cost next to nothing."""
    for _ in range(seconds):
        for gpu in range(GPUS):
            far.nvidia.set(
                gpu,
                util=random.randint(40, 100),
                temp_c=random.randint(60, 70),
                power_mw=random.randint(150_000, 300_000),
            )
        watch(terminal, 1)


def rates(far: Machine, terminal: Terminal, *counters: Callable[[], float]) -> list[float]:
    start_s, before = time.monotonic(), [counter() for counter in counters]
    keep_busy(far, terminal, WINDOW_S)
    elapsed_s = time.monotonic() - start_s
    return [(counter() - then) / elapsed_s for counter, then in zip(counters, before, strict=True)]


def record(here: Machine, far: Machine, sshd: Sshd) -> None:
    teed = f'{command_for(far)} "$@" | tee ~/recording'
    terminal = here.terminal("--host=real", *sshd.flags(shlex.join(["sh", "-c", teed, "sh"])))
    terminal.wait_for("FPS")
    keep_busy(far, terminal, _RECORDING_S)
    terminal.press("q")
    terminal.wait_for_exit()


def watch_many(here: Machine, far: Machine, sshd: Sshd) -> bool:
    """Returns whether it kept to its budgets."""
    sshd.add_host("real", SetEnv="LC_HOST=real")
    player = shlex.join([sys.executable, "-S", "-c", _PLAYER, str(sshd.folder / "recording")])
    either = f'[ "$LC_HOST" = real ] || exec {player}; exec {command_for(far)}'
    hosts = ["--host=real", *(f"--host=edge-{number:02}" for number in range(1, HOSTS))]
    terminal = here.terminal(*hosts, *sshd.flags(either), size=(160, 48))
    terminal.wait_for(f"{HOSTS} ok")
    clients = psutil.Process(terminal.process.pid).children()
    real = next(client for client in clients if "real" in client.cmdline())
    kept = True
    for screen, key, sign in (("the overview", "k", "FPS"), ("one host", "enter", "no problems")):
        terminal.press(key)
        terminal.wait_for(sign)
        keep_busy(far, terminal, 2)
        percent, kbit_per_s = rates(
            far,
            terminal,
            lambda: 100 * cpu_s(terminal),
            lambda: real.io_counters().read_chars / 125,
        )
        print(
            f"{HOSTS} hosts, showing {screen}: {percent:.1f}% of a core; "
            f"{kbit_per_s:.1f} kbit/s from the real one",
            flush=True,
        )
        kept &= percent <= MAX_CPU_PERCENT and kbit_per_s <= MAX_KBIT_PER_S
    assert sum(client.is_running() for client in clients) == HOSTS, "a host dropped out"
    return kept


def main() -> None:
    random.seed(0)
    with new_machine() as here, new_machine() as far, contextlib.ExitStack() as stack:
        sshd = Sshd(here.folder / "sshd")
        stack.callback(sshd.stop)
        nvidia(far, GPUS, PROCESSES)
        for _ in range(PAST_RUNS):
            far.run("run", "--", "true")
        far.detach("bash", "-c", _REPORTER)
        record(here, far, sshd)
        kept = watch_many(here, far, sshd)
    sys.exit(None if kept else "That is over the budget.")


if __name__ == "__main__":
    main()
