"""The kernel's latest messages."""

import os
import time
from collections import deque

_MOST_RECORDS_READ = 20_000


def recent_lines(within_s: float, most: int) -> list[str] | None:
    """None if this user may not read the log, as is usual."""
    try:
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    records: deque[str] = deque(maxlen=most)
    try:
        for _ in range(_MOST_RECORDS_READ):
            try:
                data = os.read(log, 8192)
            except BrokenPipeError:  # overwritten before we got to it
                continue
            except OSError:
                break
            if not data:
                break
            # Lines that start with a space are a record's extra keys.
            records += (r for r in data.decode(errors="replace").splitlines() if r[:1].isdecimal())
    finally:
        os.close(log)
    lines = (describe(record, time.monotonic(), within_s) for record in records)
    return [line for line in lines if line]


def describe(record: str, uptime_s: float, within_s: float) -> str | None:
    """A record is `priority,sequence,microseconds,flags;text`."""
    head, _, message = record.partition(";")
    try:
        age_s = max(0.0, uptime_s - int(head.split(",")[2]) / 1e6)
    except (IndexError, ValueError, OverflowError):
        return None
    return f"{age_s:.0f} s ago: {message}" if age_s <= within_s else None
