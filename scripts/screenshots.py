"""Regenerate screenshots/ from the running program. `make screenshots` runs this."""

import math
import os
import random
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from scripts.terminal_picture import DARK, LIGHT, Scheme, paint
from tests.rigs import server_pages
from tests.rigs.background import repeating
from tests.rigs.drivers import MIB
from tests.rigs.machine import Machine, new_machine
from tests.rigs.servers import StandIn, WedgeableLlama, name_servers, send
from tests.rigs.sysfs import ACCELERATOR, growing
from tests.rigs.terminal import Terminal

FOLDER = Path(__file__).parent.parent / "screenshots"
WIDE = (160, 48)
SIZES = (WIDE, (120, 35), (80, 24))
STUCK_RANK = """\
import os, queue, subprocess, sys, time

def next_batch():
    return queue.Queue().get()

def wait_for_all_ranks():
    os.read(os.pipe()[0], 1)

if "RANK" not in os.environ:
    command = ["python", *sys.argv]
    ranks = [subprocess.Popen(command, env=os.environ | {"RANK": str(n)}) for n in range(4)]
    ranks[0].wait()
elif os.environ["RANK"] == "1":
    time.sleep(4)
    next_batch()
else:
    for step in range(1, 41) if os.environ["RANK"] == "0" else ():
        print(f"step {step}/900")
        time.sleep(0.1)
    wait_for_all_ranks()
"""


@contextmanager
def moving_load(machine: Machine, gpus: int = 2) -> Iterator[None]:
    noise = random.Random(1)

    def move() -> None:
        now_s = time.monotonic()
        wave = 62 + 30 * math.sin(now_s / 3) * math.sin(now_s / 7)
        machine.nvidia.set(0, util=round(wave + noise.uniform(-6, 6)))
        for index in range(1, gpus):
            is_busy = (now_s + 2 * index) % 9 < 6
            machine.nvidia.set(index, util=noise.randint(88, 99) if is_busy else 12)

    with repeating(move, 0.2):
        yield


def save(terminal: Terminal, **schemes: Scheme) -> None:
    """One frame, under each name. An underscore in a name becomes a hyphen."""
    time.sleep(0.1)  # let a frame that has begun arrive whole
    terminal.pump()
    for name, scheme in schemes.items():
        paint(terminal.screen, scheme, FOLDER / f"{name.replace('_', '-')}.png")


def without_accelerators() -> None:
    with new_machine() as machine:
        machine.icds.add_pocl()
        terminal = machine.terminal()
        terminal.wait_for("no problems")
        terminal.press("b")
        terminal.wait_for("18/30 s")
        save(terminal, cpu_only_80x24=DARK)
        terminal.press("n")
        terminal.wait_for("Next run")
        save(terminal, change_80x24=DARK)
        terminal.press("esc")
        os.kill(machine.status(1)["pid"], signal.SIGSTOP)
        terminal.wait_for("stalled for [45]")
        save(terminal, stalled_80x24=DARK)


def start_stuck_ranks(machine: Machine, *flags: object) -> str:
    (machine.home / "finetune.py").write_text(STUCK_RANK)
    machine.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return machine.detach("python", "finetune.py", flags=flags)


def why() -> None:
    with new_machine() as machine:
        start_stuck_ranks(machine, "--stall-after", 2)
        terminal = machine.terminal()
        terminal.wait_for("STALLED")
        terminal.press("w")
        terminal.wait_for("Verdict")
        save(terminal, why_80x24=DARK)


def sweep() -> None:
    with new_machine() as machine:
        terminal = machine.terminal()
        machine.json("sweep", "-d", "CPU,GPU", "-b", "1,2,4", "-t", 2.5, "--detach")
        terminal.wait_for("run 5 started")
        save(terminal, sweep_80x24=DARK)


def start_jobs(machine: Machine, *jobs: str) -> list[int]:
    """Processes that only sleep, under the names of real work."""
    for job in jobs:
        (machine.home / job.split()[0]).write_text("import time; time.sleep(600)")
    return [
        machine.spawn("python3", *job.split(), cwd=machine.home, executable=sys.executable).pid
        for job in jobs
    ]


def add_intel_graphics_and_npu(machine: Machine) -> None:
    card = {"gt_act_freq_mhz": 650, "gt/gt0/rc6_residency_ms": growing(770)}
    machine.sysfs.pci("0000:00:02.0", "8086:7d55", "i915", card=card)
    asleep = {"power/runtime_status": "suspended"}
    machine.sysfs.pci("0000:00:0b.0", "8086:7d1d", "intel_vpu", ACCELERATOR, asleep)


def let_graphs_fill(terminal: Terminal, seconds: float) -> None:
    end_s = time.monotonic() + seconds
    while time.monotonic() < end_s:
        time.sleep(0.1)
        terminal.pump()


def save_every_size(terminal: Terminal, name: str) -> None:
    for columns, rows in SIZES:
        terminal.resize(columns, rows)
        let_graphs_fill(terminal, 2)
        save(terminal, **{f"{name}_{columns}x{rows}": DARK})


def gpu_server() -> None:
    with new_machine() as machine:
        machine.icds.add_pocl()
        for index in range(8):
            jobs = (f"train.py --rank {index}", f"serve.py --port {8000 + index}")
            trainer, server = start_jobs(machine, *jobs)
            machine.nvidia.add(
                name="NVIDIA H100 80GB HBM3",
                memory=f"{(52000 + 900 * index) * MIB} {500 * MIB} {81559 * MIB}",
                power_mw=480000 + 17000 * index,
                limit_mw=700000,
                processes=f"{trainer}:{(42000 + 900 * index) * MIB} {server}:{9400 * MIB}",
                process_loads=f"{trainer}:{80 - index} {server}:{4 + index}",
            )
        with moving_load(machine, gpus=8):
            terminal = machine.terminal("--interval", 0.25, size=WIDE)
            terminal.wait_for("serve.py")
            let_graphs_fill(terminal, 15)
            save_every_size(terminal, "server")


def inference_servers() -> None:
    with new_machine() as machine:
        machine.icds.add_pocl()
        llama = WedgeableLlama(machine, "--metrics")
        vllm = StandIn(
            machine, "vllm serve m --port {port}", server_pages.vllm(14, 3, "@1240", 0.62)
        )
        machine.nvidia.add(processes=f"{vllm.process.pid}:{9000 * MIB}")
        name_servers(machine, llama, vllm)
        with moving_load(machine, gpus=1), closing(send(llama, prompt="w1", n_predict=16000)):
            terminal = machine.terminal("--interval", 0.25, size=WIDE)
            terminal.wait_for(r"llama\.cpp.*busy")
            let_graphs_fill(terminal, 25)
            llama.block()
            terminal.wait_for("STALLED")
            save(terminal, servers_160x48=DARK)
            terminal.resize(80, 24)
            let_graphs_fill(terminal, 2)
            save(terminal, servers_80x24=DARK)


def edge_box() -> None:
    with new_machine() as machine:
        machine.icds.add_pocl()
        card = {"gt_act_freq_mhz": 350, "gt/gt0/rc6_residency_ms": growing(880)}
        machine.sysfs.pci("0000:00:02.0", "8086:5912", "i915", card=card)
        machine.usb.plug("rom", port=1)
        machine.usb.plug("rom", port=2)
        machine.usb.plug("booted", port=3, bus=5, claimed=True)
        terminal = machine.terminal("--interval", 0.25, size=WIDE)
        terminal.wait_for("Portable Computing Language")
        terminal.press("b")
        terminal.wait_for(r"1\d/30 s")
        save_every_size(terminal, "edge")


def laptop() -> None:
    with new_machine() as machine:
        machine.icds.add_pocl()
        add_intel_graphics_and_npu(machine)
        (chat,) = start_jobs(machine, "chat.py --model qwen3-4b")
        machine.nvidia.add(
            name="NVIDIA GeForce RTX 4060 Laptop GPU",
            memory=f"{5200 * MIB} {200 * MIB} {8188 * MIB}",
            power_mw=58000,
            limit_mw=80000,
            processes=f"{chat}:{4900 * MIB}",
            process_loads=f"{chat}:58",
        )
        with moving_load(machine, gpus=1):
            terminal = machine.terminal("--interval", 0.25, size=WIDE)
            terminal.wait_for("chat.py")
            let_graphs_fill(terminal, 15)
            save_every_size(terminal, "laptop")


def add_accelerators(machine: Machine) -> None:
    pids = start_jobs(machine, "serve.py --model llama-8b", "train.py --epochs 90", "preview.py")
    memory = f"{31200 * MIB} {500 * MIB} {81920 * MIB}"
    machine.nvidia.add(mhz=1710, max_mhz=2100, memory_mhz=9251, fan=58, throttle=0, encoder=0)
    machine.nvidia.set(0, pcie_gen=4, pcie_width=16, pcie_max_gen=4, pcie_max_width=16)
    machine.nvidia.set(0, processes=f"{pids[0]}:{9000 * MIB}", graphics=f"{pids[2]}:{84 * MIB}")
    machine.nvidia.set(0, process_loads=f"{pids[0]}:61")
    machine.nvidia.add(name="NVIDIA A100-SXM4-80GB", memory=memory, limit_mw=400000)
    machine.nvidia.set(1, power_mw=311000, temp_c=72, processes=f"{pids[1]}:{31000 * MIB}")
    machine.nvidia.set(1, process_loads=f"{pids[1]}:93")
    add_intel_graphics_and_npu(machine)


def with_stand_ins() -> None:
    with new_machine() as machine:
        machine.icds.add_pocl()
        add_accelerators(machine)
        machine.icds.add_stand_in("standin")
        first = machine.usb.plug("rom", port=1)
        second = machine.usb.plug("rom", port=2)
        machine.run("bench", "-t", 3, "-hint", "latency")
        (machine.home / "export.py").write_text("import tensorrt")
        machine.detach(sys.executable, "export.py", flags=("--name", "python export.py"))
        stuck_run = start_stuck_ranks(machine)
        with moving_load(machine):
            terminal = machine.terminal("--interval", 0.25, size=WIDE)
            terminal.wait_for("no problems")
            machine.usb.unplug(second)
            machine.usb.plug("booted", port=2, bus=5, claimed=True)
            let_graphs_fill(terminal, 20)
            terminal.press("b")
            terminal.wait_for("(?s)STALLED.*24/30 s")
            save(terminal, dashboard_160x48=DARK, dashboard_160x48_light=LIGHT)
            terminal.press("1", "1", "enter")
            terminal.wait_for("Temperature 61")
            save(terminal, device_160x48=DARK)
            terminal.press("enter")
            terminal.resize(80, 24)
            terminal.wait_for("2[7-9]/30 s|run 4 finished")  # painting may outlast the run
            save(terminal, dashboard_80x24=DARK)
            machine.run("stop", stuck_run)
            terminal.press("enter")
            terminal.wait_for("Temperature 61")
            save(terminal, device_80x24=DARK)
            terminal.press("enter", "p", "K")
            terminal.wait_for("Send a signal")
            save(terminal, processes_80x24=DARK)
            terminal.press("n", "p")
        machine.nvidia.set(1, block="util")
        machine.usb.unplug(first)
        machine.icds.add_text("vendor", "libVendorOpenCL.so\n")
        terminal.wait_for("(?s)unresponsive.*vendor.icd can't be loaded.*missing")
        save(terminal, faults_80x24=DARK)
        terminal.press("R")
        terminal.wait_for("Recover Myriad")
        save(terminal, recover_80x24_light=LIGHT)


if __name__ == "__main__":
    without_accelerators()
    why()
    sweep()
    gpu_server()
    inference_servers()
    edge_box()
    laptop()
    with_stand_ins()
