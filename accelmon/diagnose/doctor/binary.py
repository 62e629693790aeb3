"""Findings about why a program or library can't run on this machine."""

import os
import shlex
from collections.abc import Iterator, Sequence

from accelmon.diagnose.doctor import binary_cuda
from accelmon.model.binary import Binary, MissingLibrary
from accelmon.model.device import Device
from accelmon.model.finding import Finding

_MAX_DEPENDENTS = 3
_NVIDIA_DRIVER_LIBRARIES = ("libcuda.so", "libnvidia-", "libnvcuvid.so")


def diagnose(binary: Binary, gpus: Sequence[Device]) -> Iterator[Finding]:
    """In the order in which starting the program would hit them."""
    if binary.foreign_to:
        yield Finding(
            id="binary-wrong-machine",
            severity="error",
            title=f"{binary.name} is built for {binary.machine}, not {binary.foreign_to}",
            evidence=(f"{binary.path}: {binary.kind} for {binary.machine}",),
            fix=f"Get or make a build for {binary.foreign_to}.",
            subject=binary.path,
        )
    if binary.gaps:
        what = "is truncated or corrupt" if binary.truncated else "could be checked only in part"
        yield Finding(
            id="binary-incomplete",
            severity="error" if binary.truncated else "warning",
            title=f"{binary.name} {what}",
            evidence=binary.gaps,
            fix="Copy, download or build it again." if binary.truncated else None,
            subject=binary.path,
        )
    yield from map(_not_found, binary.missing)
    yield from binary_cuda.diagnose(binary, gpus)


def _not_found(library: MissingLibrary) -> Finding:
    dependents = ", ".join(library.needed_by[:_MAX_DEPENDENTS])
    if (more := len(library.needed_by) - _MAX_DEPENDENTS) > 0:
        dependents += f" and {more} more"
    what = f"The program's loader {library.name}" if library.is_interpreter else library.name
    return Finding(
        id="library-not-found",
        severity="error",
        title=f"{what} {'is damaged' if library.blocker else 'is not found'}",
        evidence=(
            f"needed by {dependents}",
            *library.refused,
            *(f"a copy is at {path}" for path in library.copies),
            *(f"another version is at {path}" for path in library.other_versions),
        ),
        fix=how_to_provide(library),
        subject=library.name,
    )


def how_to_provide(library: MissingLibrary) -> str:
    name = os.path.basename(library.name)
    if library.is_interpreter:
        return (
            "The program was built for another C library or word size, so the shell says `No such "
            "file or directory`. Get a build for this system, or install the package that has "
            f"{name}."
        )
    if library.blocker:
        return f"Reinstall or remove {shlex.quote(library.blocker)}: the loader stops at that file."
    if "/" in library.name:
        copy = shlex.quote(library.copies[0]) if library.copies else "a copy"
        return (
            f"The library is needed at that exact path, so no search path helps. Link {copy} there."
        )
    if name.startswith(_NVIDIA_DRIVER_LIBRARIES) and not library.copies:
        return (
            "This library comes with NVIDIA's driver, not the CUDA toolkit. Install the driver; "
            "start a container with `--gpus all`."
        )
    if library.copies:
        return _how_to_reach(library, os.path.dirname(library.copies[0]))
    pattern = shlex.quote(f"*/{name}")
    install = (
        f"Install the package that has this library: `apt-file search {shlex.quote(name)}` "
        f"or `dnf provides {pattern}` names it."
    )
    if library.other_versions:
        return f"{install} Or rebuild against the version that is here; a link to it is not safe."
    return install


def _how_to_reach(library: MissingLibrary, folder: str) -> str:
    if library.setup_script:
        return (
            f"Run `source {shlex.quote(library.setup_script)}` in the shell that starts the "
            "program. sudo drops what it sets, so source it again after `sudo -s`."
        )
    if library.cache_is_stale:
        return (
            f"Run `sudo ldconfig`: ld.so.conf lists {shlex.quote(folder)}, but the cache is older."
        )
    # A trailing colon would add the working folder to the search.
    search_path = shlex.quote(folder) + "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    return (
        f"Run `export LD_LIBRARY_PATH={search_path}`. "
        "sudo drops that variable; to do without it, list the folder in a .conf file in "
        "/etc/ld.so.conf.d and run `sudo ldconfig`."
    )
