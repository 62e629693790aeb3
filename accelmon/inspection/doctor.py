"""A check-up of this machine, of one beneath a sysroot, or of one that a bundle describes."""

import os
from dataclasses import dataclass, replace

from accelmon.diagnose.doctor import checkup
from accelmon.diagnose.live.machine import home_stuck
from accelmon.model import codec
from accelmon.model.binary import Binary
from accelmon.model.checkup import Checkup
from accelmon.model.errors import UserError
from accelmon.model.setup import Setup
from accelmon.model.snapshot import Snapshot
from accelmon.probes import setup
from accelmon.probes.binaries.libraries import Libraries
from accelmon.probes.sysroot import Sysroot
from accelmon.settings import places
from accelmon.threads import StuckError, TimedCalls

MANIFEST = "/accelmon-bundle.json"
_MAX_MANIFEST_BYTES = 8 * 2**20
_SETUP_READS = TimedCalls(timeout_s=6)


@dataclass(frozen=True, slots=True)
class Manifest:
    """What no unpacked tree of files could keep: owners, groups, variables and libraries."""

    setup: Setup
    format: int = 1


class _WithoutFolder(Sysroot):
    """This machine, as if one folder were empty."""

    def __init__(self, hidden: str) -> None:
        super().__init__()
        self._hidden = f"{hidden}/"

    def locate(self, path: str, *, follow: bool = True) -> str:
        return "/\0" if f"{path}/".startswith(self._hidden) else path  # which nothing can open

    def resolve(self, path: str) -> str:
        return path if f"{path}/".startswith(self._hidden) else super().resolve(path)


def examine(snapshot: Snapshot, root: Sysroot, binary: Binary | None = None) -> Checkup:
    if root.live:
        return _examine_live(snapshot, root, binary)
    if (bundled := root.read(MANIFEST, _MAX_MANIFEST_BYTES)) is None:
        return checkup.diagnose(snapshot, setup.read(root, os.environ, snapshot.devices), binary)
    try:
        return checkup.diagnose(snapshot, codec.read(bundled, Manifest).setup, binary)
    except ValueError as error:
        raise UserError(f"{root.folder}{MANIFEST} is damaged: {error}") from None


def _examine_live(snapshot: Snapshot, root: Sysroot, binary: Binary | None) -> Checkup:
    def read(through: Sysroot) -> Setup:
        return _SETUP_READS.call(
            "searching for installed software",
            lambda: setup.read(through, os.environ, snapshot.devices),
            key=through is root,
        )

    try:
        return checkup.diagnose(snapshot, read(root), binary)
    except StuckError as error:
        if (home := places.home()) is None:
            raise
        findings = (*snapshot.findings, home_stuck(str(home), str(error)))
    rest = read(_WithoutFolder(str(home)))
    return checkup.diagnose(replace(snapshot, findings=findings), rest, binary)


def inspect(path: str, root: Sysroot) -> Binary:
    from accelmon.probes.binaries import binary  # pyelftools takes a while to import

    return binary.inspect(path, Libraries(root, os.environ))
