"""What `accelmon run` costs a program: its output's speed beside script(1)'s, and an idle run."""

import argparse
import contextlib
import os
import random
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.cost import busy_gpus
from tests.rigs.machine import Machine, new_machine

TARGET_RATIO = 0.8
PAIRS = 5
_BAR = "\r{0:3d}%|#####     | {1}/{2} [00:01<00:09, 4{0}.50it/s, loss=0.{1}]"
_PRINT_EACH = """
import os, sys
line, count = sys.argv[1], int(sys.argv[2])
for step in range(count):
    os.write(1, line.format(100 * step // count, step, count).encode())
"""


def programs(folder: Path) -> dict[str, tuple[list[str], float, str]]:
    """Each with how much it writes, and in what unit."""
    noise, lines = random.Random(1), 500_000
    library = b"".join(path.read_bytes() for path in sorted(Path(os.__file__).parent.glob("*.py")))
    contents = {
        "text": (library * 100)[: 200 * 10**6],
        "binary": noise.randbytes(10**7) * 20,
        "bars": "".join(_BAR.format(n % 100, n, 4 * lines) for n in range(4 * lines)).encode(),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    each = [sys.executable, "-c", _PRINT_EACH]
    return {
        "Text, by cat": (["cat", "text"], 200, "MB/s"),
        "Random bytes, by cat": (["cat", "binary"], 200, "MB/s"),
        "A progress bar, a write each": ([*each, _BAR, str(lines)], lines, "lines/s"),
        "FPS lines, a write each": (
            [*each, "frame {1}: 3{0}.5 FPS\n", str(lines)],
            lines,
            "lines/s",
        ),
        "A progress bar, by cat": (["cat", "bars"], 4 * lines, "lines/s"),
    }


def passing_s(machine: Machine, command: list[str]) -> float:
    """From the first byte that its reader gets to the last."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=machine.environment, cwd=machine.home, **options) as tool:
        os.read(tool.stdout.fileno(), 2**20)
        first_s = last_s = time.monotonic()
        while os.read(tool.stdout.fileno(), 2**20):
            last_s = time.monotonic()
        assert tool.wait() == 0
    return last_s - first_s


def output() -> list[bool]:
    met = []
    with new_machine() as machine:
        for name, (program, amount, unit) in programs(machine.home).items():
            tools = (
                [*machine.command, "run", "--", *program],
                ["script", "-qec", shlex.join(program), os.devnull],
            )
            pairs = [[amount / passing_s(machine, tool) for tool in tools] for _ in range(PAIRS)]
            ratios = sorted(ours / peer for ours, peer in pairs)
            ours, peer = map(statistics.median, zip(*pairs, strict=True))
            print(
                f"{name}: {ours:,.0f} {unit} against {peer:,.0f}, "
                f"{statistics.median(ratios):.2f}× ({ratios[0]:.2f}–{ratios[-1]:.2f})",
                flush=True,
            )
            met.append(statistics.median(ratios) >= TARGET_RATIO)
    return met


def cpu_s(processes: list[psutil.Process]) -> float:
    """To the nanosecond: the usual counters move in steps of 10 ms."""
    threads = (path for p in processes for path in Path(f"/proc/{p.pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def idle(peer_command: str | None) -> list[bool]:
    """`run -- sleep`, with its command and its probes: before it reads `stalled`, and after."""
    commands = {"this": None} | ({"peer": peer_command} if peer_command else {})
    met = []
    for gpus in (False, True):
        with contextlib.ExitStack() as stack:
            machines = {name: stack.enter_context(new_machine()) for name in commands}
            for name, machine in machines.items():
                if gpus:
                    stack.enter_context(busy_gpus(machine))
                machine.command = [commands[name]] if commands[name] else machine.command
                machine.terminal("run", "--", "sleep", 600)
            for stage, wait_s in (("running", 8), ("stalled", 12)):
                time.sleep(wait_s)
                own = {name: machine.processes("accelmon") for name, machine in machines.items()}
                before = {name: cpu_s(own[name]) for name in own}
                time.sleep(20)
                share = {name: (cpu_s(own[name]) - before[name]) / 20 for name in own}
                memory_mb = sum(p.memory_full_info().pss for p in own["this"]) / 1e6
                line = f"{'8 GPUs' if gpus else 'No GPU'}, {stage}: {share['this']:.2%} of a core"
                if peer_command:
                    line += f" against {share['peer']:.2%}, {share['this'] / share['peer']:.2f}×"
                    met.append(share["this"] <= share["peer"] / 2)
                print(f"{line}; {memory_mb:.0f} MB PSS", flush=True)
    return met


def main() -> None:
    parts = {"output": output, "idle": lambda: idle(options.peer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--peer", metavar="COMMAND", help="another accelmon, to idle beside")
    options = parser.parse_args()
    met = [each for name, part in parts.items() if options.only in (None, name) for each in part()]
    sys.exit(None if all(met) else "A target is missed.")


if __name__ == "__main__":
    main()
