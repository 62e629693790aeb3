"""Reading what `stream` wrote, a line at a time."""

import gzip
import io
import json
import os
import zlib
from dataclasses import dataclass

from accelmon.charset import encoding_of
from accelmon.model import codec
from accelmon.model.errors import UserError
from accelmon.model.snapshot import Snapshot
from accelmon.sources import wire
from accelmon.sources.vetting import vetted

_MAX_LINES_BEFORE_FIRST = 10_000
_USUAL_INTERVAL_S = 1.0


@dataclass(frozen=True, kw_only=True, slots=True)
class _Header:
    schema: int
    interval_s: float | None = None


class Recording:
    def __init__(self, path: str) -> None:
        """Raises UserError unless the file holds a snapshot."""
        self.skipped_lines = 0
        self.cut_off = False
        self.read_percent: float | None = None  # kept here, since asking the file could block
        self._first_fault = ""
        self._header = _Header(schema=codec.SCHEMA)
        try:
            self._file = open(path, "rb")  # noqa: SIM115
        except OSError as error:
            raise UserError(f"can't read {path}: {error.strerror}") from None
        self._size_bytes = os.fstat(self._file.fileno()).st_size
        try:
            self._text = _as_text(self._file)
            first = self._next(_MAX_LINES_BEFORE_FIRST, 2 * wire.MAX_LINE_BYTES)
        except (OSError, EOFError, zlib.error):
            first = None
        if first is None:
            self._file.close()
            raise UserError(
                f"{path} holds no snapshot{self._first_fault}. A recording has one on each line, "
                "as `accelmon stream > FILE` writes them"
                if self._header.schema == codec.SCHEMA
                else f"{path} has schema {self._header.schema}, and this accelmon reads schema "
                f"{codec.SCHEMA}; use the version that recorded it"
            )
        self.first = first
        given_s = self._header.interval_s or 0
        self.interval_s = given_s if 0.1 <= given_s <= 3600 else _USUAL_INTERVAL_S

    def next(self) -> Snapshot | None:
        """The one after the last, or None at the end."""
        try:
            return self._next(float("inf"), float("inf"))
        except (OSError, EOFError, zlib.error):
            self.cut_off = True
            return None

    def _next(self, most_lines: float, max_characters: float) -> Snapshot | None:
        while most_lines > 0 and max_characters > 0:
            if not (line := self._text.readline(wire.MAX_LINE_BYTES)):
                break
            if self._size_bytes:
                self.read_percent = min(100, 100 * self._file.tell() / self._size_bytes)
            if snapshot := self._parse(line):
                return snapshot
            most_lines, max_characters = most_lines - 1, max_characters - len(line)
            self.cut_off = not line.endswith("\n") and len(line) < wire.MAX_LINE_BYTES
            self.skipped_lines += bool(line.strip()) and not self.cut_off
        return None

    def _parse(self, line: str) -> Snapshot | None:
        # A line may begin with what is left of a cut-off one, where `>>` has added to the file.
        for start in dict.fromkeys((line.find("{"), line.rfind('{"schema":'))):
            try:
                content = line[start:].encode(errors="replace")
                self._header = codec.read(content, _Header)
                if self._header.schema == codec.SCHEMA:
                    return vetted(codec.read(content, Snapshot))
            except json.JSONDecodeError:
                continue
            except ValueError as error:
                self._first_fault = self._first_fault or f" ({error!s:.100})"
        return None


def _as_text(file: io.BufferedReader) -> io.TextIOWrapper:
    content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    return io.TextIOWrapper(content, encoding_of(content.peek(4)), errors="replace")
