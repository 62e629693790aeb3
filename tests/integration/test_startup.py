"""What a start does not pay for."""

import subprocess
import sys

SCRIPT = """
import sys, accelmon.cli.main, accelmon.runs.supervisor.loop, accelmon.ui.app
from accelmon.settings import config
config.patterns(config.load())
print("charset_normalizer" in sys.modules)
"""


def test_charset_normalizer_is_imported_only_for_a_config_file(machine):
    def imported():
        command = [sys.executable, "-c", SCRIPT]
        return subprocess.check_output(command, env=machine.environment, text=True).strip()

    assert imported() == "False"
    machine.configure("bell = true")
    assert imported() == "True"
