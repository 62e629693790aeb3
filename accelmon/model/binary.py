"""What a program or library needs in order to run, as read from its file."""

import os
from typing import Literal

from accelmon.model.base import model_class
from accelmon.model.cuda_code import CudaCode, Version

BinaryKind = Literal["program", "shared library", "object file", "archive", "cubin", "fatbin"]


@model_class
class LinkedLibrary:
    name: str
    path: str


@model_class
class MissingLibrary:
    name: str
    needed_by: tuple[str, ...]
    is_interpreter: bool = False
    refused: tuple[str, ...] = ()  # each file of that name that the loader meets, and its fault
    blocker: str | None = None  # the damaged one among those, at which the loader gives up
    copies: tuple[str, ...] = ()
    other_versions: tuple[str, ...] = ()
    setup_script: str | None = None  # puts the first copy on the loader's path
    cache_is_stale: bool = False  # ld.so.conf lists the first copy's folder


@model_class
class CudaRuntime:
    major: int
    minor: int | None = None
    source: str  # what tells its version

    @property
    def min_driver(self) -> Version:
        """From CUDA 11 on, any driver of the same major release will do."""
        return (self.major, 0 if self.major >= 11 else self.minor or 0)

    def outruns(self, driver: Version | None) -> bool:
        return driver is not None and driver < self.min_driver


@model_class
class Binary:
    path: str
    kind: BinaryKind
    machine: str | None = None
    foreign_to: str | None = None  # this machine's architecture, if it can't run the file
    libraries: tuple[LinkedLibrary, ...] = ()  # in the order of loading
    missing: tuple[MissingLibrary, ...] = ()
    unchecked: tuple[str, ...] = ()  # libraries about which nothing can be said
    cuda_code: tuple[CudaCode, ...] = ()
    cuda_runtime: CudaRuntime | None = None
    truncated: bool = False
    gaps: tuple[str, ...] = ()  # what could not be read, and why

    @property
    def name(self) -> str:
        return os.path.basename(self.path)
