"""Regenerate screenshots/ from the running program. `make screenshots` runs this."""

import math
import random
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from scripts.terminal_picture import DARK, LIGHT, Scheme, paint
from tests.rigs.drivers import MIB
from tests.rigs.machine import Machine
from tests.rigs.terminal import Terminal

FOLDER = Path(__file__).parent.parent / "screenshots"
WIDE = (160, 48)


@contextmanager
def new_machine() -> Iterator[Machine]:
    with tempfile.TemporaryDirectory() as folder, closing(Machine(Path(folder))) as machine:
        machine.icds.add_pocl()
        yield machine


@contextmanager
def moving_load(machine: Machine) -> Iterator[None]:
    done = threading.Event()

    def move() -> None:
        noise = random.Random(1)
        while not done.wait(0.2):
            now_s = time.monotonic()
            wave = 62 + 30 * math.sin(now_s / 3) * math.sin(now_s / 7)
            machine.nvidia.set(0, util=round(wave + noise.uniform(-6, 6)))
            machine.nvidia.set(1, util=noise.randint(88, 99) if now_s % 9 < 6 else 12)

    thread = threading.Thread(target=move)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def save(terminal: Terminal, name: str, scheme: Scheme = DARK) -> None:
    time.sleep(0.1)  # let a frame that has begun arrive whole
    terminal.pump()
    paint(terminal.screen, scheme, FOLDER / f"{name}.png")
    print(f"screenshots/{name}.png")


def without_accelerators() -> None:
    with new_machine() as machine:
        terminal = machine.terminal()
        terminal.wait_for("no problems")
        terminal.press("b")
        terminal.wait_for("18/30 s")
        save(terminal, "cpu-only-80x24")
        terminal.press("n")
        terminal.wait_for("Next run")
        save(terminal, "change-80x24")


def with_stand_ins() -> None:
    with new_machine() as machine:
        machine.nvidia.add(processes=f"4242:{9000 * MIB}")
        memory = f"{31200 * MIB} {500 * MIB} {81920 * MIB}"
        machine.nvidia.add(name="NVIDIA A100-SXM4-80GB", memory=memory, limit_mw=400000)
        machine.nvidia.set(1, power_mw=311000, temp_c=72, processes=f"5150:{31000 * MIB}")
        machine.icds.add_stand_in("standin")
        machine.usb.plug("rom", port=1)
        second = machine.usb.plug("rom", port=2)
        machine.run("bench", "-t", 3, "-hint", "latency")
        machine.run("bench", "-t", 3, "-d", "AUTO")
        with moving_load(machine):
            terminal = machine.terminal("--interval", 0.25, size=WIDE)
            terminal.wait_for("no problems")
            machine.usb.unplug(second)
            machine.usb.plug("booted", port=2, bus=5)
            for _ in range(200):  # fill the GPUs' graphs
                time.sleep(0.1)
                terminal.pump()
            terminal.press("b")
            terminal.wait_for("24/30 s")
            save(terminal, "dashboard-160x48")
            save(terminal, "dashboard-160x48-light", LIGHT)
            terminal.resize(80, 24)
            terminal.wait_for("26/30 s")
            save(terminal, "dashboard-80x24")
        machine.nvidia.set(1, block="util")
        machine.icds.add_stand_in("vendor", "CRASH")
        terminal.wait_for("(?s)unresponsive.*vendor.icd crashes")
        save(terminal, "faults-80x24")
        terminal.press("f")
        terminal.wait_for("Evidence")
        save(terminal, "findings-80x24-light", LIGHT)


if __name__ == "__main__":
    without_accelerators()
    with_stand_ins()
