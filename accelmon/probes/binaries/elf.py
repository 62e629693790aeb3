"""The parts of an ELF file that say what it needs. The file is only ever read.

pyelftools decodes each record. Its ELFFile is not used: that walks the whole section table to give
one segment, which fails on a cut-off file, and it trusts every count and size.
"""

import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from accelmon.probes.binaries import architectures
from accelmon.probes.binaries.file_span import FileSpan, UnreadableError

_MAX_SEGMENTS = 1024
_MAX_SECTIONS = 100_000
_MAX_SECTION_NAME_BYTES = 32 * 2**20
_MAX_DYNAMIC_TAGS = 4096
_MAX_STRING_BYTES = 32 * 2**10
_MAX_NAME_BYTES = 4096
_INDEX_IS_ELSEWHERE = 0xFFFF
_FLAG_NO_DEFAULT_LIBRARIES = 0x800
_FLAG_PIE = 0x8000000


@dataclass(frozen=True, kw_only=True, slots=True)
class Linking:
    interpreter: str | None = None
    soname: str | None = None
    needed: tuple[str, ...] = ()
    rpath: str | None = None
    runpath: str | None = None
    searches_system: bool = True
    is_pie: bool = False


class Elf:
    """Every method raises UnreadableError where the file is cut short or garbled."""

    def __init__(self, span: FileSpan) -> None:
        self.span = span
        identity = span.read(0, architectures.IDENTITY_BYTES, "ELF header")
        if not (architecture := architectures.of_header(identity)):
            raise UnreadableError("has a garbled ELF header")
        self.architecture = architecture
        self._structs = _structs(little_endian=identity[5] == 1, bits=architecture.bits)
        self.header = next(self._records(self._structs.Elf_Ehdr, 0, 1, "ELF header"))

    def linking(self) -> Linking:
        """From the segments, as the loader reads it: sections may have been stripped."""
        segments = {segment.p_type: segment for segment in self._segments if segment.p_filesz}
        interpreter = None
        if segment := segments.get("PT_INTERP"):
            interpreter = self._string(segment.p_offset, _MAX_NAME_BYTES)
        tags = list(self._tags(segments["PT_DYNAMIC"])) if "PT_DYNAMIC" in segments else []
        values = dict(tags)

        def strings(wanted: str, max_bytes: int = _MAX_NAME_BYTES) -> Iterator[str]:
            for tag, value in tags:
                if tag == wanted:
                    yield self._string(self._offset_of(values.get("DT_STRTAB")) + value, max_bytes)

        flags = values.get("DT_FLAGS_1", 0)
        runpath = next(strings("DT_RUNPATH", _MAX_STRING_BYTES), None)
        return Linking(
            interpreter=interpreter,
            soname=next(strings("DT_SONAME"), None),
            needed=tuple(dict.fromkeys(strings("DT_NEEDED"))),
            rpath=next(strings("DT_RPATH", _MAX_STRING_BYTES), None) if runpath is None else None,
            runpath=runpath,
            searches_system=not flags & _FLAG_NO_DEFAULT_LIBRARIES,
            is_pie=bool(flags & _FLAG_PIE),
        )

    def check_complete(self) -> None:
        for segment in self._segments:
            if segment.p_type == "PT_LOAD" and segment.p_filesz:
                self.span.part(segment.p_offset, segment.p_filesz, "code or data")

    def sections(self, *wanted: str) -> Iterator[tuple[str, FileSpan]]:
        if not self.header.e_shoff:
            raise UnreadableError("has no section table, so any CUDA code in it can't be listed")
        first = self._section(0)  # holds the numbers that are too large for the file's header
        count = self.header.e_shnum or first.sh_size
        if count > _MAX_SECTIONS:
            raise UnreadableError(f"has more than {_MAX_SECTIONS} sections")
        index = self.header.e_shstrndx
        table = self._section(first.sh_link if index == _INDEX_IS_ELSEWHERE else index)
        if table.sh_type != "SHT_STRTAB" or table.sh_size > _MAX_SECTION_NAME_BYTES:
            raise UnreadableError("has garbled section names")
        names = self.span.read(table.sh_offset, table.sh_size, "section names")
        present = {name: ended for name in wanted if (ended := name.encode() + b"\0") in names}
        if not present:
            return
        layout = self._structs.Elf_Shdr
        for section in self._records(layout, self.header.e_shoff, count, "section table"):
            for name, ended in present.items():
                if names.startswith(ended, section.sh_name) and section.sh_type != "SHT_NOBITS":
                    yield name, self.span.part(section.sh_offset, section.sh_size, name)

    @functools.cached_property
    def _segments(self) -> list[Any]:
        count = self.header.e_phnum
        if count > _MAX_SEGMENTS:
            raise UnreadableError(f"has more than {_MAX_SEGMENTS} segments")
        layout = self._structs.Elf_Phdr
        return list(self._records(layout, self.header.e_phoff, count, "segment table"))

    def _section(self, index: int) -> Any:
        layout = self._structs.Elf_Shdr
        offset = self.header.e_shoff + index * layout.sizeof()
        return next(self._records(layout, offset, 1, "section table"))

    def _tags(self, dynamic: Any) -> Iterator[tuple[str, int]]:
        layout = self._structs.Elf_Dyn
        count = dynamic.p_filesz // layout.sizeof()
        if count > _MAX_DYNAMIC_TAGS:
            raise UnreadableError(f"has more than {_MAX_DYNAMIC_TAGS} dynamic tags")
        for record in self._records(layout, dynamic.p_offset, count, "list of libraries"):
            if record.d_tag == "DT_NULL":
                return
            yield record.d_tag, record.d_val

    def _offset_of(self, address: int | None) -> int:
        for segment in self._segments if address is not None else ():
            if segment.p_type == "PT_LOAD" and 0 <= address - segment.p_vaddr < segment.p_filesz:
                return int(segment.p_offset + address - segment.p_vaddr)
        raise UnreadableError("has a garbled list of libraries")

    def _string(self, offset: int, max_bytes: int) -> str:
        text, ended, _ = self.span.peek(offset, max_bytes).partition(b"\0")
        if not ended:
            raise UnreadableError("has a garbled list of libraries")
        return os.fsdecode(text)

    def _records(self, layout: Any, offset: int, count: int, what: str) -> Iterator[Any]:
        from elftools.construct import ConstructError

        size_bytes = layout.sizeof()
        table = self.span.read(offset, count * size_bytes, what)
        for start in range(0, len(table), size_bytes):
            try:
                yield layout.parse(table[start : start + size_bytes])
            except ConstructError:
                raise UnreadableError(f"has a garbled {what}") from None


@functools.cache
def _structs(*, little_endian: bool, bits: int) -> Any:
    from elftools.elf.structs import ELFStructs

    structs = ELFStructs(little_endian=little_endian, elfclass=bits)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs
