"""Completion, with the Tab key in a real bash."""

import subprocess
import sys

from tests.rigs.machine import ACCELMON


def test_bash_completes_commands_flags_choices_and_paths(machine):
    (machine.home / "models").mkdir()
    (machine.home / "models/my net.onnx").touch()
    (machine.home / "models.log").touch()
    (machine.home / "rc").write_text(f'eval "$({ACCELMON} completion bash)"; PS1="ready> "\n')
    machine.command = ["bash", "--rcfile", "rc", "-i"]
    terminal = machine.terminal()
    terminal.wait_for("ready>")

    for typed, completed in {
        "snap\t--fo\tp\t": "snapshot --format prometheus",
        "--interval 2 expo\t--ad\t": "--interval 2 export --address",
        "bench -hin\tl\t-m models/m\t": r"bench -hint latency -m models/my\\ net.onnx",
        "doctor --sysroot m\t": "doctor --sysroot models/",
        "explain models.\t": "explain models.log",
    }.items():
        terminal.press("ctrl+u", f"accelmon {typed}")
        terminal.wait_for(f"ready> accelmon {completed} ")


def test_fish_gets_long_flags_with_one_dash_whole(machine):
    script = machine.json("completion", "fish")["script"]

    assert " -o hint " in script
    assert " -s m " in script


def test_other_commands_load_neither_shtab_nor_the_prometheus_client():
    script = "import sys, accelmon.cli.main as m; m.build_parser(); print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert "accelmon.cli.commands.export" in loaded
    assert not {"shtab", "prometheus_client"} & set(loaded)
