"""A worker's output, capped: its first MiB and its last two are kept."""

from pathlib import Path

from accelmon.runs.folder import read_tail

PART_BYTES = 2**20
_TAIL_BYTES = 64 * 2**10


class OutputWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written_bytes = 0

    def write(self, data: bytes) -> None:
        while data:
            part, used_bytes = divmod(self._written_bytes, PART_BYTES)
            if used_bytes == 0 and part > 2:
                _part_path(self._folder, part - 2).unlink(missing_ok=True)
            piece, data = data[: PART_BYTES - used_bytes], data[PART_BYTES - used_bytes :]
            with _part_path(self._folder, part).open("ab") as file:
                file.write(piece)
            self._written_bytes += len(piece)


def last_lines(folder: Path, most: int) -> tuple[str, ...]:
    """The last lines that are not blank."""
    newest = max(_part_numbers(folder), default=0)
    tail = read_tail(_part_path(folder, newest), _TAIL_BYTES)
    if newest and len(tail) < _TAIL_BYTES:
        tail = read_tail(_part_path(folder, newest - 1), _TAIL_BYTES - len(tail)) + tail
    lines = tail.decode(errors="replace").splitlines()
    return tuple(line.expandtabs() for line in lines if line.strip())[-most:]


def _part_path(folder: Path, part: int) -> Path:
    return folder / f"output.{part}.log"


def _part_numbers(folder: Path) -> list[int]:
    parts = (path.name.split(".")[1] for path in folder.glob("output.*.log"))
    return sorted(int(part) for part in parts if part.isdecimal())
