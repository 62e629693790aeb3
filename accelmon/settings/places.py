"""Where accelmon keeps its files."""

import contextlib
import os
import pwd
import stat
from pathlib import Path

from accelmon.model.errors import UserError

NO_HOME_FIX = "Set HOME, or XDG_STATE_HOME, to a folder that this user can write."


def home() -> Path | None:
    """None without HOME or a passwd entry, as under `docker run --user`."""
    given = os.environ.get("HOME", "")
    if not os.path.isabs(given):
        with contextlib.suppress(KeyError):
            given = pwd.getpwuid(os.getuid()).pw_dir
    return Path(given) if os.path.isabs(given) else None


def state_folder() -> Path:
    """Raises UserError if there is no home, and no safe place instead."""
    return _xdg_folder("XDG_STATE_HOME", ".local/state") or _temporary_state_folder()


def state_is_temporary() -> bool:
    return _xdg_folder("XDG_STATE_HOME", ".local/state") is None


def config_file() -> Path | None:
    folder = _xdg_folder("XDG_CONFIG_HOME", ".config")
    return folder and folder / "config.toml"


def shared_lock_folder() -> Path:
    """Judged by its mode and not by our access, so that every user picks the same one."""
    if chosen := os.environ.get("ACCELMON_LOCK_DIR"):
        return Path(chosen)
    usual = Path("/run/lock")
    return usual if usual.is_dir() and usual.stat().st_mode & 0o002 else Path("/tmp")


def myriad_boot_mutex() -> Path:
    return Path(os.environ.get("ACCELMON_MVNC_MUTEX") or "/tmp/mvnc.mutex")


def abbreviated(path: Path) -> str:
    """With ~ for the home folder, so that a message fits on one line."""
    base = home()
    return f"~/{path.relative_to(base)}" if base and path.is_relative_to(base) else str(path)


def _xdg_folder(variable: str, beneath_home: str) -> Path | None:
    given = os.environ.get(variable, "")
    if os.path.isabs(given):
        return Path(given, "accelmon")
    base = home()
    return base and base / beneath_home / "accelmon"


def _temporary_state_folder() -> Path:
    """A stored run can be run again, so a folder that someone else prepared is refused."""
    given = os.environ.get("TMPDIR", "")
    folder = Path(given if os.path.isabs(given) else "/tmp", f"accelmon-{os.getuid()}")
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        private = status.st_uid == os.getuid() and not status.st_mode & 0o077
        if private and stat.S_ISDIR(status.st_mode):
            return folder
    raise UserError(f"there is no home folder, and {folder} is not a private one. {NO_HOME_FIX}")
