"""What `?` shows."""

from accelmon.text.facts import Facts

HELP: Facts = [
    ("b", "Start what the Actions pane shows"),
    ("n", "Change it: device, model, hint, duration, shape, or a command"),
    ("s", "Stop the selected run and keep its result"),
    ("r", "Run the selected run again"),
    ("h", "History: all runs, with details, output and rerun"),
    ("R  x", "Recover a Myriad; dismiss a missing one"),
    ("tab ← →", "Go to another pane"),
    ("↑ ↓ j k", "Move within a pane; in Runs this selects a run"),
    ("enter", "Details of what is selected, or why a pane is empty"),
    ("1-6", "Zoom a pane; the same digit or esc goes back"),
    ("f", "All current findings, with evidence and fixes"),
    ("F5 ctrl+r", "Ask OpenCL, OpenVINO and any failed probe again"),
    ("q", "Quit. Runs carry on; `accelmon stop ID` stops one"),
    ("mouse", "Click a row, a key or a setting; double-click for details"),
    ("–", "Unknown: the driver does not give this value"),
    ("▲", "Beside a figure or a device: something casts doubt on it"),
]
