"""Tell whether any process has opened some files."""

import ctypes
import os
import select

_IN_OPEN = 0x20


class OpenWatch:
    def __init__(self, *paths):
        libc = ctypes.CDLL(None)
        self._events = libc.inotify_init1(os.O_CLOEXEC)
        for path in paths:
            assert libc.inotify_add_watch(self._events, os.fsencode(path), _IN_OPEN) >= 0

    def opened(self):
        return bool(select.select([self._events], [], [], 0)[0])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._events)
