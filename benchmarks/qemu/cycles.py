"""In the guest: interrupt the real MYRIAD plugin at random moments, and count firmware bytes.

Usage: cycles.py OLD_VENV CYCLES
"""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from accelmon.probes.myriad.stick_watch import StickWatch
from accelmon.recovery import recover
from accelmon.runs import control
from accelmon.runs.store import RunStore
from benchmarks.qemu.gadget import Gadget

FIRMWARE_BYTES = 2_298_644
_BARE_CYCLES = 10
_QUIET_S = 3


def program(old_venv: Path) -> list[str]:
    # The guest has no udevd, without which Debian's libusb never sees the stick come back.
    libusb = next(old_venv.glob("lib/*/site-packages/libusb_package/libusb-1.0*"))
    script = Path(__file__).with_name("load_network.py")
    return ["env", f"LD_PRELOAD={libusb}", str(old_venv / "bin/python"), str(script)]


def one_cycle(gadget: Gadget, command: list[str], stop_after_s: float | None) -> tuple[int, float]:
    """The firmware bytes delivered, and when the last of them came."""
    gadget.come_back("rom")
    time.sleep(1.5)  # for the kernel to enumerate it
    gadget.received_bytes = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        while (line := process.stdout.readline()) != b"loading\n":
            assert line, "the plugin did not start"
        start_s = time.monotonic()
        if stop_after_s is not None:
            time.sleep(stop_after_s)
            process.send_signal(signal.SIGINT)
        while gadget.received_bytes < FIRMWARE_BYTES and process.poll() is None:
            time.sleep(0.02)
        took_s = time.monotonic() - start_s
        if process.poll() is not None:
            time.sleep(_QUIET_S)  # for bytes that were still on their way
        delivered = gadget.received_bytes
        # The look-alike would now leave the plugin waiting for a minute. Its count is in.
        store = RunStore()
        for run in store.local_active_runs():
            control.request_stop(store, run.id, control.FORCE)
        process.send_signal(signal.SIGINT)
        process.communicate()
    return delivered, took_s


def recovery_steps_work(gadget: Gadget) -> bool:
    """Those that this guest's controller allows, against a real kernel."""
    gadget.come_back("rom")
    time.sleep(1.5)
    (stick,) = StickWatch().look()
    outcomes = [recover.take_step(stick.id, number) for number in (2, 3, 4)]
    for outcome in outcomes:
        print(f"recovery step {outcome.step}: {outcome.message}")
    return all(outcome.recovered for outcome in outcomes)


def main() -> int:
    bare, cycles = program(Path(sys.argv[1])), int(sys.argv[2])
    supervised = [sys.executable, "-m", "accelmon", "run", "--device", "MYRIAD", "--", *bare]
    gadget, chance = Gadget(), random.Random(0)
    recovers = recovery_steps_work(gadget)
    one_cycle(gadget, bare, None)  # fills the guest's caches
    delivered, boot_s = one_cycle(gadget, bare, None)
    print(f"undisturbed: {delivered} bytes, the last of them after {boot_s:.1f} s")
    counts = {}
    for name, command, times in (("bare", bare, _BARE_CYCLES), ("accelmon", supervised, cycles)):
        counts[name] = []
        for cycle in range(times):
            stop_after_s = chance.uniform(0, boot_s)
            counts[name].append(one_cycle(gadget, command, stop_after_s)[0])
            print(f"{name} {cycle + 1}: SIGINT at {stop_after_s:.2f} s, {counts[name][-1]} bytes")
    cut = {name: sum(0 < n < FIRMWARE_BYTES for n in found) for name, found in counts.items()}
    whole = counts["accelmon"].count(FIRMWARE_BYTES)
    print(
        f"cut short: {cut['bare']} of {_BARE_CYCLES} bare, {cut['accelmon']} of {cycles} supervised"
    )
    return 0 if recovers and cut["bare"] and whole == cycles else 1


if __name__ == "__main__":
    sys.exit(main())
