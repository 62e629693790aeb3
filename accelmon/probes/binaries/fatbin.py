"""Which GPUs the code in NVIDIA's fatbin containers is for. Nothing is decompressed."""

import re
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from accelmon.model.cuda_code import CudaTarget, Modules, Version
from accelmon.probes.binaries.architectures import ELF_MAGIC
from accelmon.probes.binaries.elf import Elf
from accelmon.probes.binaries.file_span import FileSpan, UnreadableError

MAGIC = struct.pack("<I", 0xBA55ED50)
_LINKED, _RELOCATABLE = ".nv_fatbin", "__nv_relfatbin"
_CONTAINER = struct.Struct("<4s2xHQ")  # magic, header size, size of the entries
# Kind, header size, payload size, minor and major version, architecture, flags.
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ")
_PTX, _CUBIN = 1, 2
_FLAG_A, _FLAG_F = 0x100000, 0x200000
_MAX_RECORDS = 250_000  # containers and entries in one file
_MAX_PADDING_BYTES = 4096
_MAX_TARGETS = 256
_CUBIN_HEAD_BYTES = 4096
_CODE_OR_DATA = re.compile(rb"\.text\.|\.nv\.global|\.nv\.constant")
_RELEASE = re.compile(rb"Cuda compilation tools, release ([0-9]{1,2})\.([0-9]{1,2})")


class Container(NamedTuple):
    targets: tuple[CudaTarget, ...]
    relocatable: bool = False  # compiled with -rdc, and not yet linked for the device
    # nvcc's link step adds a module without kernels, for its default GPU if it is given none.
    empty: bool = False


class Fatbins:
    """Collects one file's containers. Those read before an UnreadableError stay."""

    def __init__(self) -> None:
        self.containers: Counter[Container] = Counter()
        self._targets: dict[CudaTarget, CudaTarget] = {}
        self._records = 0

    def add_sections(self, elf: Elf) -> None:
        for name, section in elf.sections(_LINKED, _RELOCATABLE):
            self.add(section, relocatable=name == _RELOCATABLE)

    def add(self, span: FileSpan, *, relocatable: bool = False) -> None:
        offset = 0
        while offset < span.size_bytes:
            self._count_record()
            if not any(span.peek(offset, 1)):  # the linker aligns containers with zeros
                padding_bytes = min(_MAX_PADDING_BYTES, span.size_bytes - offset)
                padding = span.read(offset, padding_bytes, "CUDA code")
                offset += len(padding) - len(padding.lstrip(b"\0"))
                continue
            header = span.read(offset, _CONTAINER.size, "CUDA code")
            magic, header_bytes, body_bytes = _CONTAINER.unpack(header)
            if magic != MAGIC or header_bytes < _CONTAINER.size:
                raise UnreadableError("has garbled CUDA code")
            images = list(self._images(span.part(offset + header_bytes, body_bytes, "CUDA code")))
            targets = tuple(target for target, _ in images)
            self.containers[Container(targets, relocatable, any(h for _, h in images))] += 1
            offset += header_bytes + body_bytes

    def add_cubin(self, elf: Elf) -> None:
        """A cubin on its own. One for a family reads as plain, which runs on the same GPUs."""
        flags = elf.header.e_flags
        if elf.header.e_ident.EI_ABIVERSION < 8:
            architecture, exact = flags & 0xFF, flags & 0x800
        else:
            architecture, exact = flags >> 8 & 0xFF, flags & 0x8
            for _, attributes in elf.sections(".nv.compat"):  # CUDA 13 keeps the mark here
                exact = exact or attributes.peek(0, 3) == b"\x02\x09\x01"
        target = CudaTarget(
            kind="cubin",
            capability=divmod(architecture, 10),
            suffix="a" if exact else "",
            toolkit=_toolkit_of_cubin(elf.span.peek(0, _CUBIN_HEAD_BYTES)),
        )
        self.containers[Container((target,))] += 1

    @property
    def toolkit(self) -> Version | None:
        toolkits = (target.toolkit for each in self.containers for target in each.targets)
        return max(filter(None, toolkits), default=None)

    def modules(self, *, linked: bool) -> tuple[Modules, ...]:
        """What a driver would choose from. `linked` says that the file is not just objects."""
        full = {each: n for each, n in self.containers.items() if each.targets and not each.empty}
        relinkable: list[CudaTarget] = []
        if linked and not all(each.relocatable for each in full):
            # Device linking leaves only cubins. If none suits, the driver links the parts' PTX.
            targets = (target for each in full if each.relocatable for target in each.targets)
            relinkable = [target for target in targets if target.kind == "ptx"]
            full = {each: count for each, count in full.items() if not each.relocatable}
        counts: Counter[tuple[CudaTarget, ...]] = Counter()
        spare_ptx = _in_order(relinkable)
        for container, count in full.items():
            has_ptx = any(target.kind == "ptx" for target in container.targets)
            counts[_in_order(container.targets + (() if has_ptx else spare_ptx))] += count
        return tuple(Modules(targets=targets, count=count) for targets, count in counts.items())

    def _images(self, body: FileSpan) -> Iterator[tuple[CudaTarget, bool]]:
        """Each image's target, and whether it is known to hold neither code nor data."""
        offset = 0
        while offset < body.size_bytes:
            self._count_record()
            header = body.peek(offset, _ENTRY.size).ljust(_ENTRY.size, b"\0")
            kind, header_bytes, payload_bytes, minor, major, number, flags = _ENTRY.unpack(header)
            end = offset + header_bytes + payload_bytes
            if header_bytes < _ENTRY.size or end > body.size_bytes:
                raise UnreadableError("has garbled CUDA code")
            if kind == _PTX:
                yield self._target("ptx", number, flags, _toolkit_of_ptx(major, minor)), False
            elif kind == _CUBIN:
                head = body.peek(offset + header_bytes, min(payload_bytes, _CUBIN_HEAD_BYTES))
                whole = len(head) == payload_bytes and head.startswith(ELF_MAGIC)
                empty = whole and b".shstrtab" in head and not _CODE_OR_DATA.search(head)
                yield self._target("cubin", number, flags, _toolkit_of_cubin(head)), empty
            offset = end

    def _target(
        self, kind: Literal["cubin", "ptx"], architecture: int, flags: int, toolkit: Version | None
    ) -> CudaTarget:
        if not 10 <= architecture < 1000:
            raise UnreadableError("has garbled CUDA code")
        target = CudaTarget(
            kind=kind,
            capability=divmod(architecture, 10),
            suffix="a" if flags & _FLAG_A else "f" if flags & _FLAG_F else "",
            toolkit=toolkit,
        )
        if len(self._targets) > _MAX_TARGETS:
            raise UnreadableError(f"has CUDA code for more than {_MAX_TARGETS} targets")
        return self._targets.setdefault(target, target)

    def _count_record(self) -> None:
        self._records += 1
        if self._records > _MAX_RECORDS:
            raise UnreadableError(f"has more than {_MAX_RECORDS} pieces of CUDA code")


def _in_order(targets: Iterable[CudaTarget]) -> tuple[CudaTarget, ...]:
    return tuple(sorted(dict.fromkeys(targets), key=lambda t: (t.kind, t.capability, t.suffix)))


def _toolkit_of_ptx(major: int, minor: int) -> Version | None:
    """The first CUDA release that reads this version of PTX."""
    if major == 6 and minor <= 5:
        return (9, minor) if minor < 3 else (10, minor - 3)
    if major == 8 and minor >= 6:  # 12.5 and 12.6 share PTX 8.5
        return (12, minor + 1)
    return (major + 4, minor) if 7 <= major <= 9 else None


def _toolkit_of_cubin(head: bytes) -> Version | None:
    if len(head) < 24 or not head.startswith(ELF_MAGIC):  # compressed
        return None
    if release := _RELEASE.search(head):
        return (int(release[1]), int(release[2]))
    # Older cubins give the release as their ELF version: 129 is 12.9.
    number = int.from_bytes(head[20:24], "little")
    return divmod(number, 10) if 60 <= number < 130 else None
