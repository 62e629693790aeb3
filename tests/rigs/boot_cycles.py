"""Start a program that boots a stick, and stop it at a random moment, again and again."""

import random
import signal
import subprocess
import time

from tests.rigs.waiting import TIMEOUT_S, until

WAYS = ("stop", "Ctrl-C", "SIGTERM", "hang-up", "watchdog")
_LATEST_STOP_S = 0.5  # the stand-in's boot takes about 0.4 s


def _start(command, machine):
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        command, env=machine.environment, stdout=subprocess.PIPE, start_new_session=True, **quiet
    )
    assert process.stdout.readline() == b"started\n"
    return process


def supervised(machine, stick, cycles, seed):
    chance = random.Random(seed)
    for run_id in range(1, cycles + 1):
        way = WAYS[run_id % len(WAYS)]
        flags, delay_s = [], chance.uniform(0, 0.2)
        if way == "watchdog":  # silent for longer than it may be, just before its boot
            flags, delay_s = ["--stall-after", "0.5", "--kill-after", "0"], chance.uniform(0.7, 1)
        command = [*machine.command, "run", "--device", "MYRIAD", *flags, "--"]
        with _start([*command, *stick.program(delay_s)], machine) as follower:
            time.sleep(chance.uniform(0, _LATEST_STOP_S))
            number = {"Ctrl-C": signal.SIGINT, "SIGTERM": signal.SIGTERM, "hang-up": signal.SIGHUP}
            if way in number:
                follower.send_signal(number[way])
            if way == "watchdog":
                machine.wait_for_run(run_id, lambda run: run["stalls"] or run["inferences"])
            if way not in ("Ctrl-C", "SIGTERM"):
                machine.json("stop", run_id)
            follower.communicate(timeout=TIMEOUT_S)
        assert machine.status(run_id)["state"] in ("stopped", "killed"), machine.status(run_id)


def bare(machine, stick, cycles, seed):
    chance = random.Random(seed)
    for _ in range(cycles):
        with _start(stick.program(chance.uniform(0, 0.2)), machine) as program:
            time.sleep(chance.uniform(0, _LATEST_STOP_S))
            program.send_signal(signal.SIGINT)
        until(lambda: not stick.uploading.is_set() and (machine.usb.listing / "4-1").exists())
