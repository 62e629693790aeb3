"""`accelmon bench` against `benchmark_app` on the same model, in alternating runs."""

import argparse
import re
import statistics
import subprocess
import sys
from pathlib import Path

from tests.rigs.machine import Machine, new_machine

_SAVE_BUILT_IN = (
    "import sys, ov_squeezenet; from ov_runtime import ov;"
    "ov.save_model(ov_squeezenet.build(), sys.argv[1], compress_to_fp16=False)"
)
_WORKERS = Path(__file__).parent.parent / "accelmon/workers"


def throughput_fps(command: list[str], machine: Machine) -> float:
    result = subprocess.run(
        command, env=machine.environment, capture_output=True, text=True, check=True
    )
    return float(re.findall(r"Throughput: +([\d.]+) FPS", result.stdout)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--seconds", default="4")
    options = parser.parse_args()
    peer = str(Path(sys.executable).with_name("benchmark_app"))
    with new_machine() as machine:
        model = f"{machine.folder}/squeezenet.xml"
        subprocess.run([sys.executable, "-c", _SAVE_BUILT_IN, model], cwd=_WORKERS, check=True)
        for hint in ("throughput", "latency"):
            flags = ["-m", model, "-hint", hint, "-t", options.seconds]
            commands = {"ours": [*machine.command, "bench", *flags], "peer": [peer, *flags]}
            ratios = []
            for pair in range(options.pairs):
                order = sorted(commands, reverse=pair % 2 == 1)
                fps = {name: throughput_fps(commands[name], machine) for name in order}
                ratios.append(fps["ours"] / fps["peer"])
            print(
                f"{hint}: {statistics.median(ratios):.2f}× benchmark_app"
                f" (pairs from {min(ratios):.2f} to {max(ratios):.2f})"
            )


if __name__ == "__main__":
    main()
