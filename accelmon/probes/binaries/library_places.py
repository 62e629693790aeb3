"""Folders in which installers leave libraries without telling the dynamic loader."""

import fnmatch
import glob
import os
import time
from collections.abc import Iterator, Mapping

from accelmon.probes.sysroot import Sysroot

_MAX_LISTINGS = 4000
_MAX_SEARCH_S = 0.5

_OPENVINO = (
    "runtime/lib/*",
    "runtime/3rdparty/*/lib",
    "deployment_tools/inference_engine/lib/*",
    "deployment_tools/inference_engine/lib/*/*",  # until 2018, a folder per distribution
    "deployment_tools/inference_engine/external/*/lib",
    "deployment_tools/*/lib",
    "inference_engine/lib/*",
    "*/lib",
    "lib",
    "lib/*",
)
_SDK = ("lib", "lib64", "targets/*/lib", "extras/CUPTI/lib64", "nvvm/lib64", "opencl/lib")
_PYTHON = tuple(
    f"lib/python3*/*-packages/{folder}"
    for folder in ("nvidia/*/lib", "openvino/libs", "torch/lib", "tensorrt_libs")
)
_PREFIX = ("lib", "lib64", "lib/*-linux-gnu*", *_PYTHON)
_CONDAS = ("~/*conda*", "~/miniforge*", "~/*mamba*", "~/.conda", "/opt/*conda*")

# Likeliest first, since the search may run out of time.
_PLACES = (
    (("$INTEL_OPENVINO_DIR", "/opt/intel/*openvino*", "~/intel/*openvino*"), _OPENVINO),
    (("/opt/intel/computer_vision_sdk*", "~/intel/computer_vision_sdk*"), _OPENVINO),
    (("/opt/*openvino*", "~/*openvino*"), _OPENVINO),
    (("$CUDA_HOME", "$CUDA_PATH", "/usr/local/cuda*", "/opt/cuda*", "/opt/rocm*"), _SDK),
    (("$CONDA_PREFIX", "$VIRTUAL_ENV", "/usr/local", "~/.local"), _PREFIX),
    (("/usr",), ("lib64", "lib/wsl/lib", "local/nvidia/lib64", "lib/*-linux-gnu*/nvidia/current")),
    (("/opt/intel/oneapi/*/latest", "/opt/intel/*", "~/intel/*", "/opt/*", "/usr/local/*"), _SDK),
    ((*_CONDAS, *(f"{conda}/envs/*" for conda in _CONDAS), "~/.venv", "~/venv"), _PREFIX),
)


def listings(root: Sysroot, environment: Mapping[str, str]) -> dict[str, list[str]]:
    """The names of the shared libraries in each such folder that has any."""
    search = _Search(root)
    found = {}
    for prefixes, layouts in _PLACES:
        patterns = [each for prefix in prefixes for each in _expanded(prefix, root, environment)]
        for prefix in (each for pattern in patterns for each in search.expand("", pattern)):
            if not search.names(prefix):
                continue
            for folder in (each for layout in layouts for each in search.expand(prefix, layout)):
                if names := [name for name in search.names(folder) if ".so" in name]:
                    found[folder] = names
    return found


def beside(path: str) -> list[str]:
    """Where a build or an unpacked archive keeps the libraries of that file."""
    folder = os.path.dirname(path)
    parent = os.path.dirname(folder)
    inside = [os.path.join(base, name) for base in (folder, parent) for name in ("lib", "lib64")]
    return [folder, *inside, parent]


def _expanded(prefix: str, root: Sysroot, environment: Mapping[str, str]) -> list[str]:
    if prefix.startswith("$"):
        value = environment.get(prefix[1:], "")
        return [glob.escape(value)] if value.startswith("/") else []
    if not prefix.startswith("~"):
        return [prefix]
    homes = [glob.escape(environment.get("HOME", ""))]
    if user := environment.get("SUDO_USER"):
        homes.append(f"/home/{glob.escape(user)}")
    if not root.live:  # another machine's user is not this one
        homes += ["/home/*", "/root"]
    return [home + prefix[1:] for home in homes if home.startswith("/")]


class _Search:
    """Lists each folder once, and none after its time or count is spent."""

    def __init__(self, root: Sysroot) -> None:
        self._root = root
        self._deadline_s = time.monotonic() + _MAX_SEARCH_S
        self._listed: dict[str, list[str]] = {}

    def names(self, folder: str) -> list[str]:
        if folder not in self._listed:
            if len(self._listed) >= _MAX_LISTINGS or time.monotonic() > self._deadline_s:
                return []
            self._listed[folder] = self._root.names(folder or "/")
        return self._listed[folder]

    def expand(self, folder: str, pattern: str) -> Iterator[str]:
        part, _, rest = pattern.strip("/").partition("/")
        if not part:
            yield folder
            return
        names = [part]
        if "*" in part or "[" in part:
            # In reverse, so that a later release comes first.
            names = sorted(fnmatch.filter(self.names(folder), part), reverse=True)
        for name in names:
            if not name.endswith(".so") and ".so." not in name:
                yield from self.expand(f"{folder}/{name}", rest)
