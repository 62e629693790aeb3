"""Where accelmon keeps its files."""

import os
from pathlib import Path


def state_folder() -> Path:
    return _xdg_home("XDG_STATE_HOME", "~/.local/state") / "accelmon"


def config_file() -> Path:
    return _xdg_home("XDG_CONFIG_HOME", "~/.config") / "accelmon" / "config.toml"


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
    home = os.path.expanduser("~")
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


def _xdg_home(variable: str, default: str) -> Path:
    given = os.environ.get(variable, "")
    return Path(given if os.path.isabs(given) else os.path.expanduser(default)).absolute()
