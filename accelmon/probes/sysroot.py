"""A machine's files, here or beneath `--sysroot`. A file that can't be read gives None."""

import fnmatch
import os
import re

_MAX_FILE_BYTES = 64 * 2**10
_MAX_LINKS = 40
_MAX_REMEMBERED = 100_000
_INTEGER = re.compile(r"-?[0-9]{1,20}")


class Sysroot:
    """Paths, given and returned, are absolute as seen on that machine."""

    def __init__(self, folder: str = "") -> None:
        self.folder = folder.rstrip("/")
        self.live = not folder
        self.argument = folder  # what makes the same root in another process
        self._plain_folders: set[str] = set()

    def locate(self, path: str, *, follow: bool = True) -> str:
        """The file's real path on this machine."""
        if self.live:
            return path
        parent, _, name = path.rpartition("/")
        located = f"{self.folder}{self._resolve_folder(parent)}/{name}"
        if name == ".." or (follow and _link_target(located) is not None):
            return self.folder + self.resolve(path)
        return located

    def resolve(self, path: str) -> str:
        """Follow links. No link leaves the root, even if it is absolute or has `..`."""
        reached, ahead, links = "", path.split("/")[::-1], 0
        while ahead:
            if (name := ahead.pop()) == "..":
                reached = reached.rpartition("/")[0]
            elif name not in ("", "."):
                target = _link_target(f"{self.folder}{reached}/{name}")
                if target is None:
                    reached += f"/{name}"
                elif (links := links + 1) > _MAX_LINKS:
                    return "/\0"  # a loop, so a path that nothing can open
                else:
                    reached = "" if target.startswith("/") else reached
                    ahead += target.split("/")[::-1]
        return reached or "/"

    def read(self, path: str, max_bytes: int = _MAX_FILE_BYTES) -> bytes | None:
        try:
            descriptor = os.open(self.locate(path), os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except (OSError, ValueError):
            return None
        try:
            content = b""
            while room_bytes := min(max_bytes - len(content), 4096 + len(content)):
                if not (more := os.read(descriptor, room_bytes)):
                    break
                content += more
            return content
        except OSError:
            return None
        finally:
            os.close(descriptor)

    def text(self, path: str, max_bytes: int = _MAX_FILE_BYTES) -> str:
        """Empty if it can't be read."""
        return (self.read(path, max_bytes) or b"").decode(errors="replace").strip()

    def integer(self, path: str, minimum: int = 0, maximum: int = 2**64 - 1) -> int | None:
        """A value outside the range is garbled, and so unknown."""
        text = self.text(path)
        return int(text) if _INTEGER.fullmatch(text) and minimum <= int(text) <= maximum else None

    def stat(self, path: str) -> os.stat_result | None:
        try:
            return os.stat(self.locate(path))
        except (OSError, ValueError):
            return None

    def exists(self, path: str) -> bool:
        return self.stat(path) is not None

    def link(self, path: str) -> str | None:
        """A symbolic link's target."""
        return _link_target(self.locate(path, follow=False))

    def link_name(self, path: str) -> str:
        """The last part of a link's target, such as a driver's name. Empty if it is no link."""
        return os.path.basename(self.link(path) or "")

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(self.locate(folder))
        except (OSError, ValueError):
            return []

    def glob(self, folder: str, pattern: str) -> list[str]:
        """The sorted paths beneath `folder` that match a pattern such as `hwmon/*/name`."""
        paths = [folder.rstrip("/")]
        for part in pattern.split("/"):
            paths = [
                f"{path}/{name}"
                for path in paths
                for name in sorted(fnmatch.filter(self.names(path or "/"), part))
            ]
        return paths

    def _resolve_folder(self, path: str) -> str:
        """Thousands of processes' files are in folders without links, so those are cached."""
        if path in self._plain_folders:
            return path
        resolved = self.resolve(path)
        if resolved == path and path.startswith("/proc/"):
            if len(self._plain_folders) > _MAX_REMEMBERED:
                self._plain_folders.clear()
            self._plain_folders.add(path)
        return resolved


LIVE = Sysroot()


def machine_id() -> bytes:
    return LIVE.read("/etc/machine-id") or b""


def _link_target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except (OSError, ValueError):
        return None
