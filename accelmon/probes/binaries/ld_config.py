"""The dynamic loader's cache, and the configuration from which ldconfig builds it."""

import os
import struct
from typing import NamedTuple

from accelmon.probes.sysroot import Sysroot

_MAX_CACHE_BYTES = 8 * 2**20
_MAX_PATH_BYTES = 4096
_MAX_CONF_FILES = 256
_MAGIC = b"glibc-ld.so.cache1.1"
_OLD_MAGIC = b"ld.so-1.7.0"
_HEADER = struct.Struct("<20xI24x")
_ENTRY = struct.Struct("<xB2xII4xQ")


class CacheEntry(NamedTuple):
    path: str
    architecture_tag: int
    needs_cpu_features: bool


def cache(root: Sysroot) -> dict[str, list[CacheEntry]] | None:
    """Entries by soname, or None without a cache that can be read."""
    content = root.read("/etc/ld.so.cache", _MAX_CACHE_BYTES) or b""
    if content.startswith(_OLD_MAGIC):  # before glibc 2.32, a table in an older format came first
        old_end = 16 + 12 * int.from_bytes(content[12:16], "little")
        content = content[max(content.find(_MAGIC, old_end), 0) :]
    if not content.startswith(_MAGIC) or len(content) < _HEADER.size:
        return None
    end = _HEADER.size + _ENTRY.size * _HEADER.unpack_from(content)[0]
    if end > len(content):
        return None

    def string(offset: int) -> str:
        terminator = content.find(0, offset, offset + _MAX_PATH_BYTES)
        return os.fsdecode(content[offset : max(terminator, 0)])

    entries: dict[str, list[CacheEntry]] = {}
    for tag, name, path, features in _ENTRY.iter_unpack(content[_HEADER.size : end]):
        entries.setdefault(string(name), []).append(CacheEntry(string(path), tag, bool(features)))
    return entries


def configured_folders(root: Sysroot) -> list[str]:
    folders: list[str] = []
    seen: set[str] = set()

    def read(path: str) -> None:
        if path in seen or len(seen) >= _MAX_CONF_FILES:
            return
        seen.add(path)
        for line in root.text(path).splitlines():
            line = line.partition("#")[0].strip()
            if line.startswith("/"):
                folders.append(os.path.normpath(line))
            elif line.split()[:1] == ["include"]:
                for pattern in line.split()[1:]:
                    folder, name = os.path.split(os.path.join(os.path.dirname(path), pattern))
                    for included in root.glob(os.path.normpath(folder), name):
                        read(included)

    read("/etc/ld.so.conf")
    return list(dict.fromkeys(folders))
