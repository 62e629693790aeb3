"""Path completion for model files."""

import itertools
import os

from accelmon.model.job import MODEL_SUFFIXES

MAX_ENTRIES_READ = 20_000


def model_paths(prefix: str) -> list[str]:
    """Completions spelled as the user began them. Folders end in a slash."""
    if prefix == "~":
        return ["~/"]
    folder, slash, start = prefix.rpartition("/")
    folder += slash
    try:
        with os.scandir(os.path.expanduser(folder) or ".") as entries:
            names = [
                entry.name + ("/" if os.path.isdir(entry) else "")
                for entry in itertools.islice(entries, MAX_ENTRIES_READ)
                if entry.name.startswith(start) and (start or not entry.name.startswith("."))
            ]
    except (OSError, ValueError):
        return []
    wanted = (name for name in names if name.lower().endswith(("/", *MODEL_SUFFIXES)))
    return sorted(folder + name for name in wanted if name.isprintable())
