"""Which OpenCL drivers are installed, by the rules of the loader that pyopencl uses."""

import glob
import importlib.util
import os
from dataclasses import dataclass

from accelmon.probes.prober import Rescan

_DEFAULT_VENDORS = "/etc/OpenCL/vendors"
_MOST_PATH_BYTES = 4096
_DEVICE_NODES = ("/dev/dri/*", "/dev/accel/*", "/dev/nvidia[0-9]*", "/dev/kfd")
_LOOK_EVERY_S = 2


@dataclass(frozen=True)
class IcdEntry:
    source: str
    library: str | None
    error: str | None = None


def vendors_path() -> str:
    return os.environ.get("OCL_ICD_VENDORS") or _vendor_folder()


def installed() -> list[IcdEntry]:
    """One entry for each library, however many files name it."""
    entries = [
        IcdEntry(library, library)
        for library in os.environ.get("OCL_ICD_FILENAMES", "").split(":")
        if library
    ]
    vendors = vendors_path()
    if os.path.isdir(vendors):
        entries += map(_read_icd_file, _icd_files(vendors) + _icd_files(_pip_folder()))
    elif vendors.endswith(".icd"):
        in_folder = os.path.join(_vendor_folder(), vendors)
        entries.append(_read_icd_file(in_folder if os.path.exists(in_folder) else vendors))
    elif ".so" in os.path.basename(vendors):
        entries.append(IcdEntry(vendors, vendors))
    unique: dict[str, IcdEntry] = {}
    for entry in entries:
        unique.setdefault(entry.library or entry.source, entry)
    return list(unique.values())


class DriverWatch:
    """Tells when OpenCL's or OpenVINO's answer may have changed; asking them is too dear."""

    def __init__(self, rescan: Rescan) -> None:
        self._rescan = rescan
        self._seen = self._look()

    async def changed(self) -> None:
        while (now := self._look()) == self._seen:
            await self._rescan.wait(_LOOK_EVERY_S)
        self._seen = now

    def _look(self) -> object:
        nodes = [sorted(glob.glob(pattern)) for pattern in _DEVICE_NODES]
        return installed(), nodes, self._rescan.count


def _vendor_folder() -> str:
    return os.environ.get("OPENCL_VENDOR_PATH") or _DEFAULT_VENDORS


def _pip_folder() -> str:
    """Where drivers that come as Python packages put their .icd files."""
    spec = importlib.util.find_spec("pyopencl")
    return os.path.join(os.path.dirname(spec.origin), ".libs") if spec and spec.origin else ""


def _icd_files(folder: str) -> list[str]:
    pattern = os.path.join(glob.escape(folder), "?*.icd")
    return sorted(glob.glob(pattern, include_hidden=True)) if folder else []


def _read_icd_file(path: str) -> IcdEntry:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # it might be a pipe
        try:
            content = os.read(descriptor, _MOST_PATH_BYTES)
        finally:
            os.close(descriptor)
    except OSError as error:
        return IcdEntry(path, None, f"the file can't be read: {error.strerror}")
    # As the loader does: the first line, with nothing trimmed but the line feed.
    library = os.fsdecode(content.split(b"\n")[0].split(b"\0")[0])
    return IcdEntry(path, library) if library else IcdEntry(path, None, "the file names no library")
