"""One run's files. docs/run-folders.md describes the format."""

import codecs
import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from accelmon.model import codec
from accelmon.model.errors import UserError
from accelmon.model.run import Readings, Run, Sample

FORMAT = 1
MOST_STATUS_BYTES = 4 * 2**20
_USUAL_STATUS_BYTES = 2**14
_MOST_SAMPLE_LINE_BYTES = 64


class UnreadableRunError(UserError):
    pass


@dataclass(frozen=True)
class _Header:
    format: int


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def status_path(self) -> Path:
        return self.path / "status.json"

    def read_status(self) -> Run:
        return read_status(str(self.path))

    def write_status(self, run: Run, *, durable: bool = False) -> None:
        draft = self.path / "status.draft"
        try:
            with draft.open("w") as file:
                file.write(codec.to_json(codec.document(run, format=FORMAT)) + "\n")
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(self.status_path)
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise

    def append_sample(self, sample: Sample) -> None:
        brief = Sample(measured_s=round(sample.measured_s, 3), fps=float(f"{sample.fps:.6g}"))
        self._append("samples.jsonl", brief)

    def append_readings(self, readings: Readings) -> None:
        self._append("readings.jsonl", readings)

    def _append(self, name: str, record: object) -> None:
        with (self.path / name).open("ab+") as file:
            # A full disk may have torn the last line. That must not cost this one too.
            torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            file.write(b"\n" * bool(torn) + codec.to_json(record).encode() + b"\n")

    def read_samples(self, most: int) -> tuple[Sample, ...]:
        """The newest samples. A torn or garbled line costs only itself."""
        samples = []
        tail = read_tail(self.path / "samples.jsonl", (most + 1) * _MOST_SAMPLE_LINE_BYTES)
        for line in tail.splitlines()[-most:]:
            with contextlib.suppress(ValueError):
                samples.append(codec.convert(codec.parse(line), Sample))
        return tuple(samples)


def read_status(folder: str) -> Run:
    """History calls this for every run, so it makes do with strings and bare descriptors."""
    path = f"{folder}/status.json"
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            content = os.read(descriptor, _USUAL_STATUS_BYTES)
            if len(content) == _USUAL_STATUS_BYTES:
                content += os.read(descriptor, MOST_STATUS_BYTES)
        finally:
            os.close(descriptor)
        content = content.removeprefix(codecs.BOM_UTF8)
        if (found := codec.read(content, _Header).format) > FORMAT:
            raise ValueError(f"format {found} needs a newer accelmon")
        run = codec.read(content, Run)
    except OSError as error:
        raise UnreadableRunError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise UnreadableRunError(f"{path} is not a run's status: {error}") from None
    # The folder's name is the id, so that a run can be copied in under a free number.
    name = folder.rpartition("/")[2]
    return run if run.id == name else replace(run, id=name)


def read_tail(path: Path, most_bytes: int) -> bytes:
    """The end of a file; nothing if it can't be read."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - most_bytes))
            return file.read(most_bytes)
    except OSError:
        return b""
