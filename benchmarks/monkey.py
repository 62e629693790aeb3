"""Random keys, clicks, pastes and resizes on the local, replay and hosts screens: any crashes?"""

import argparse
import sys
import time

from tests.rigs import monkey

SHARES = {"local": 0.4, "replay": 0.3, "hosts": 0.3}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mode", choices=monkey.MODES, help="only this one")
    parser.add_argument("--python", default=sys.executable, help="that of the accelmon to test")
    arguments = parser.parse_args()
    crashes = 0
    for mode, share in ({arguments.mode: 1} if arguments.mode else SHARES).items():
        start_s = time.monotonic()
        result = monkey.run(mode, arguments.seed, round(share * arguments.inputs), arguments.python)
        crashes += len(result.crashes)
        screens = ", ".join(f"{name} {n}" for name, n in result.inputs_by_screen.most_common())
        print(
            f"{mode}: {len(result.crashes)} crashes in {result.inputs} inputs and "
            f"{result.sessions} starts; {time.monotonic() - start_s:.0f} s, "
            f"{result.dashboard_cpu_s:.0f} s of the dashboard's CPU\n  inputs by screen: {screens}",
            flush=True,
        )
    return 1 if crashes else 0


if __name__ == "__main__":
    sys.exit(main())
