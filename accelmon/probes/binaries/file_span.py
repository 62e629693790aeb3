"""A byte range of an open file, read in pieces and never past its end."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass


class UnreadableError(Exception):
    """The message follows a file's name, as in "is cut short in its section table"."""


class TruncatedError(UnreadableError):
    pass


@dataclass(frozen=True, slots=True)
class FileSpan:
    descriptor: int
    start: int
    size_bytes: int

    def part(self, offset: int, size_bytes: int, what: str) -> "FileSpan":
        if offset + size_bytes > self.size_bytes:
            raise TruncatedError(f"is cut short in its {what}")
        return FileSpan(self.descriptor, self.start + offset, size_bytes)

    def peek(self, offset: int, max_bytes: int) -> bytes:
        if (size_bytes := min(max_bytes, self.size_bytes - offset)) <= 0:
            return b""
        try:
            return os.pread(self.descriptor, size_bytes, self.start + offset)
        except OSError as error:
            raise UnreadableError(f"can't be read: {error.strerror}") from None

    def read(self, offset: int, size_bytes: int, what: str) -> bytes:
        if len(content := self.peek(offset, size_bytes)) < size_bytes:
            raise TruncatedError(f"is cut short in its {what}")
        return content


@contextlib.contextmanager
def opened(path: str) -> Iterator[FileSpan]:
    try:
        # Look first: merely opening a device node can act on the device.
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            folder = stat.S_ISDIR(status.st_mode)
            raise UnreadableError("is a folder" if folder else "is not a regular file")
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except (OSError, ValueError) as error:
        reason = os.strerror(getattr(error, "errno", None) or errno.EINVAL)
        raise UnreadableError(f"can't be read: {reason}") from None
    try:
        yield FileSpan(descriptor, 0, status.st_size)
    finally:
        os.close(descriptor)
