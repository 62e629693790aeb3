"""Sharing the window's height among the rows of panes."""

from typing import NamedTuple

_BORDER = 2
_GPU_CARD_ROWS = 4
_MAX_PROCESS_ROWS = 5


class Heights(NamedTuple):
    gpus: int
    processes: int  # 0 where there is no room
    devices: int  # OpenCL and Myriad, side by side
    runs: int
    controls: int  # Actions and Events, side by side


def share_height(height: int, *, gpus: int, processes: int, device_lines: int) -> Heights:
    """A line for each device comes first, then the run's graph, then any extra rows."""
    rows = {"gpus": 1, "devices": 1, "runs": 2, "controls": 1}
    targets = (
        {"gpus": gpus, "devices": min(device_lines, 2)},
        {"runs": 3},
        {"controls": 2, "devices": min(device_lines, 6)},
        {"runs": 6},
        {"controls": 3, "devices": device_lines},
        {"runs": 12},
        {"controls": 6},
    )
    spare = height - sum(rows.values()) - _BORDER * len(rows)
    for target in targets:
        while spare > 0 and (short := [name for name in target if rows[name] < target[name]]):
            for name in short[:spare]:
                rows[name] += 1
                spare -= 1
    process_height = min(processes, _MAX_PROCESS_ROWS, spare - _BORDER - 1) + _BORDER + 1
    if process_height <= _BORDER + 1:  # a header alone is useless
        process_height = 0
    spare -= process_height
    # Cards are all or nothing: a part of one is no better than a line.
    for card_rows in (_GPU_CARD_ROWS + 2, _GPU_CARD_ROWS, _GPU_CARD_ROWS - 1):
        if gpus and (extra := gpus * card_rows - rows["gpus"]) <= spare:
            rows["gpus"] += extra
            spare -= extra
            break
    for_controls = max(0, min(spare // 4, 4))
    rows["controls"] += for_controls
    rows["runs"] += max(0, spare - for_controls)
    return Heights(processes=process_height, **{name: n + _BORDER for name, n in rows.items()})
