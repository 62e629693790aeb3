"""What a program, library or object file needs. It is never executed or loaded."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable, Iterator

from accelmon.model.binary import Binary, BinaryKind, CudaRuntime
from accelmon.model.cuda_code import CudaCode
from accelmon.model.errors import UserError
from accelmon.probes.binaries import ar_archive, fatbin, file_span
from accelmon.probes.binaries.architectures import ELF_MAGIC
from accelmon.probes.binaries.dependencies import Dependencies, is_placeholder
from accelmon.probes.binaries.elf import Elf, Linking
from accelmon.probes.binaries.fatbin import Fatbins
from accelmon.probes.binaries.file_span import FileSpan, TruncatedError, UnreadableError
from accelmon.probes.binaries.libraries import Libraries, SearchFolder
from accelmon.probes.sysroot import LIVE

# These pick their own kernels for each GPU, and a user can't rebuild them.
_NVIDIAS_OWN = re.compile(
    r"lib(cu(blas|dart|dnn|dss|fft|file|pti|rand|solver|sparse|tensor)|cuda\.|nccl|npp[cis]"
    r"|nv(blas|cuvid|idia-|infer|JitLink|jpeg|onnx|rtc|shmem|ToolsExt|vm))"
)
# A wheel adds a hash to the name of its copy.
_RUNTIME = re.compile(r"libcudart(?:-[0-9a-f]+)?\.so\.([0-9]{1,2})(?:\.([0-9]{1,2}))?")


@dataclasses.dataclass(slots=True)
class Contents:
    """One file, without the libraries that it needs."""

    path: str
    kind: BinaryKind = "program"
    elf: Elf | None = None
    linking: Linking | None = None
    fatbins: Fatbins = dataclasses.field(default_factory=Fatbins)
    gaps: list[str] = dataclasses.field(default_factory=list)
    truncated: bool = False

    @contextlib.contextmanager
    def as_far_as_readable(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            self.truncated |= isinstance(error, TruncatedError)
            self.gaps.append(f"{self.path} {error}")


def inspect(path: str, libraries: Libraries) -> Binary:
    """`path` is on this machine, even if the libraries are beneath a sysroot."""
    contents = read(path)
    binary = Binary(path=path, kind=contents.kind, truncated=contents.truncated)
    files = [contents]
    if elf := contents.elf:
        binary = dataclasses.replace(binary, machine=elf.architecture.name)
    if elf and (linking := contents.linking):
        if libraries.architecture.runs(elf.architecture):
            start = SearchFolder(LIVE, _as_loaded(contents))
            needs = Dependencies(libraries.for_architecture(elf.architecture), start, linking)
            contents.gaps += needs.gaps
            files += _read_libraries(needs)
            binary = dataclasses.replace(
                binary,
                libraries=tuple(needs.found),
                missing=tuple(needs.missing.values()),
                unchecked=tuple(needs.unchecked),
            )
        else:
            native = libraries.architecture.name
            binary = dataclasses.replace(binary, foreign_to=native, unchecked=linking.needed)
    names = [library.name for library in binary.libraries]
    names += [*(library.name for library in binary.missing), *binary.unchecked]
    return dataclasses.replace(
        binary,
        cuda_code=tuple(_cuda_code(files)),
        cuda_runtime=max(_runtimes(names, files), key=lambda r: r.min_driver, default=None),
        gaps=tuple(dict.fromkeys(gap for file in files for gap in file.gaps)),
    )


def read(path: str) -> Contents:
    contents = Contents(path)
    try:
        with file_span.opened(path) as span:
            start = span.peek(0, 128)
            if start.startswith(ELF_MAGIC):
                _read_elf(Elf(span), contents)
            elif start.startswith(ar_archive.MAGIC):
                _read_archive(span, contents)
            elif start.startswith(fatbin.MAGIC):
                contents.kind = "fatbin"
                with contents.as_far_as_readable():
                    contents.fatbins.add(span)
            else:
                raise UnreadableError(_what_it_is_instead(start))
    except UnreadableError as error:
        raise UserError(f"{path} {error}") from None
    return contents


def _read_elf(elf: Elf, contents: Contents) -> None:
    if elf.header.e_machine == "EM_CUDA":
        contents.kind = "cubin"
        contents.fatbins.add_cubin(elf)
        return
    contents.elf = elf
    if elf.header.e_type == "ET_REL":
        contents.kind = "object file"
    elif elf.header.e_type in ("ET_EXEC", "ET_DYN"):
        linking = Linking()
        with contents.as_far_as_readable():
            linking = elf.linking()
        with contents.as_far_as_readable():
            elf.check_complete()
        contents.linking = linking
        # Some libraries, libc among them, name an interpreter too.
        starts = linking.is_pie or (linking.interpreter and not linking.soname)
        if elf.header.e_type == "ET_DYN" and not starts:
            contents.kind = "shared library"
    else:
        core = elf.header.e_type == "ET_CORE"
        raise UnreadableError("is a core dump" if core else "is an ELF file of an unknown type")
    with contents.as_far_as_readable():
        contents.fatbins.add_sections(elf)


def _read_archive(span: FileSpan, contents: Contents) -> None:
    contents.kind = "archive"
    with contents.as_far_as_readable():
        for member in ar_archive.objects(span):
            contents.elf = Elf(member)
            contents.fatbins.add_sections(contents.elf)


def _what_it_is_instead(start: bytes) -> str:
    if not start:
        return "is empty"
    if start.startswith(b"#!"):
        first_line = start.splitlines()[0].decode(errors="replace")
        return f"is a script ({first_line}); name the program or library that it runs"
    if start.startswith(b"!<thin>"):
        return "is a thin archive; name one of its object files"
    if start.startswith(b"MZ"):
        return "is a Windows program or library"
    return "is not an ELF program, library or object file, an archive, a cubin or a fatbin"


def _as_loaded(contents: Contents) -> str:
    """`$ORIGIN` follows a link to a program, but not a link to a library."""
    if contents.kind == "program":
        return os.path.realpath(contents.path)
    folder, name = os.path.split(contents.path)
    return os.path.join(os.path.realpath(folder), name)


def _read_libraries(needs: Dependencies) -> Iterator[Contents]:
    for library, place in needs.found.items():
        if not (_NVIDIAS_OWN.match(os.path.basename(library.name)) or is_placeholder(place)):
            contents = Contents(place.path, "shared library")
            with (
                contents.as_far_as_readable(),
                file_span.opened(place.root.locate(place.path)) as span,
            ):
                # Small systems strip the section tables of all their libraries.
                if (elf := Elf(span)).header.e_shoff:
                    contents.fatbins.add_sections(elf)
            yield contents


def _cuda_code(files: Iterable[Contents]) -> Iterator[CudaCode]:
    for file in files:
        if modules := file.fatbins.modules(linked=file.kind in ("program", "shared library")):
            yield CudaCode(path=file.path, modules=modules)


def _runtimes(library_names: Iterable[str], files: Iterable[Contents]) -> Iterator[CudaRuntime]:
    for name in map(os.path.basename, library_names):
        if match := _RUNTIME.match(name):
            major = int(match[1])
            # All of CUDA 11 has the soname 11.0.
            minor = int(match[2]) if match[2] and major < 11 else None
            yield CudaRuntime(major=major, minor=minor, source=f"linked against {name}")
    # nvcc links its own runtime statically unless told otherwise.
    for file in files:
        if toolkit := file.fatbins.toolkit:
            source = f"from the code in {os.path.basename(file.path)}"
            yield CudaRuntime(major=toolkit[0], minor=toolkit[1], source=source)
