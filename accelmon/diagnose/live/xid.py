"""What NVIDIA's Xid error numbers mean."""

import re
from typing import NamedTuple

from accelmon.model.finding import Severity

# The address leaves out the function: "NVRM: Xid (PCI:0000:9b:00): 119, pid=..."
LINE = re.compile(r"NVRM: Xid \((?:PCI:)?(?P<address>[0-9a-fA-F:.]+)\): (?P<code>\d{1,4})\b")


class Kind(NamedTuple):
    finding_id: str
    severity: Severity
    fix: str


_PROGRAM = Kind(
    "gpu-xid",
    "warning",
    "The GPU is most likely healthy and a program at fault. Run it under `compute-sanitizer`.",
)
MEMORY = Kind(
    "gpu-ecc-error",
    "error",
    "End the GPU's programs and run `sudo nvidia-smi --gpu-reset`, which retires the bad memory. "
    "If it happens again, have the card replaced.",
)
_HANG = Kind(
    "gpu-hang",
    "error",
    "End the GPU's programs and run `sudo nvidia-smi --gpu-reset`; if that hangs too, reboot. "
    "If it happens again, update the driver.",
)
_LOST = Kind(
    "gpu-lost",
    "error",
    "Power the machine off and on. If it happens again, check the card's power cables, seating "
    "and cooling.",
)
_OTHER = Kind("gpu-xid", "warning", "Look the number up in NVIDIA's Xid catalogue.")

_KNOWN = {
    8: ("the GPU stopped responding", _HANG),
    13: ("a graphics engine exception", _PROGRAM),
    31: ("a memory page fault", _PROGRAM),
    43: ("a program's work was stopped", _PROGRAM),
    45: ("a clean-up after an earlier error or a killed program", _PROGRAM),
    48: ("a double-bit ECC error", MEMORY),
    61: ("an internal micro-controller breakpoint", _HANG),
    62: ("an internal micro-controller halt", _HANG),
    63: ("bad memory was marked for remapping", MEMORY),
    64: ("bad memory could not be remapped", MEMORY),
    68: ("a video decoder exception", _PROGRAM),
    74: ("an NVLink error", _OTHER),
    79: ("the GPU has fallen off the bus", _LOST),
    92: ("a high rate of single-bit ECC errors", MEMORY),
    94: ("a contained ECC error", MEMORY),
    95: ("an uncontained ECC error", MEMORY),
    109: ("a context switch timed out", _PROGRAM),
    119: ("a GSP firmware timeout", _HANG),
    120: ("a GSP firmware error", _HANG),
    140: ("an unrecovered ECC error", MEMORY),
    154: ("the driver asks for a recovery action", _OTHER),
}


def describe(code: int) -> tuple[str, Kind]:
    meaning, kind = _KNOWN.get(code, (None, _OTHER))
    return f"Xid {code}" + (f", {meaning}" if meaning else ""), kind
