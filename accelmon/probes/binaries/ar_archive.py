"""The object files inside a static library."""

from collections.abc import Iterator

from accelmon.probes.binaries.architectures import ELF_MAGIC
from accelmon.probes.binaries.file_span import FileSpan, UnreadableError

MAGIC = b"!<arch>\n"
_HEADER_BYTES = 60
_MAX_MEMBERS = 10_000


def objects(archive: FileSpan) -> Iterator[FileSpan]:
    offset = len(MAGIC)
    for _ in range(_MAX_MEMBERS + 1):
        if offset >= archive.size_bytes:
            return
        header = archive.read(offset, _HEADER_BYTES, "list of members")
        size = header[48:58].strip()
        if not (header.endswith(b"`\n") and size.isdigit()):
            raise UnreadableError("has a garbled list of members")
        member = archive.part(offset + _HEADER_BYTES, int(size), "last member")
        if member.peek(0, len(ELF_MAGIC)) == ELF_MAGIC:
            yield member
        offset += _HEADER_BYTES + member.size_bytes + member.size_bytes % 2
    raise UnreadableError(f"has more than {_MAX_MEMBERS} members")
