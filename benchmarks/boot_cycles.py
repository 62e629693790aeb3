"""200 starts, each stopped at a random moment, against the stand-in uploader."""

import sys
from contextlib import closing

from tests.rigs import boot_cycles
from tests.rigs.machine import new_machine
from tests.rigs.stick import Stick

CYCLES = 200


def main() -> int:
    cut_short = {}
    for way in (boot_cycles.bare, boot_cycles.supervised):
        with (
            new_machine() as machine,
            closing(Stick(machine)) as stick,
        ):
            way(machine, stick, CYCLES, seed=0)
            cut_short[way] = stick.cut_short
            print(f"{way.__name__}: {stick.cut_short} of {len(stick.uploads)} uploads cut short")
    return 0 if cut_short[boot_cycles.bare] and not cut_short[boot_cycles.supervised] else 1


if __name__ == "__main__":
    sys.exit(main())
