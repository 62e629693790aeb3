"""Keep a run's output once its supervisor is gone. Usage: standby FOLDER DESCRIPTOR...

Without a reader, the worker's next write would fail and might end it.
"""

import contextlib
import os
import select
import sys
from pathlib import Path

from accelmon.runs.output import OutputWriter


def drain(folder: Path, sources: list[int]) -> None:
    output = OutputWriter(folder)
    while sources:
        for source in select.select(sources, [], [])[0]:
            try:
                data = os.read(source, 2**16)
            except BlockingIOError:
                continue
            except OSError:  # a terminal's way to say end-of-file
                data = b""
            if not data:
                sources.remove(source)
            output.add(data)
            with contextlib.suppress(OSError):
                output.flush()


if __name__ == "__main__":
    drain(Path(sys.argv[1]), [int(argument) for argument in sys.argv[2:]])
