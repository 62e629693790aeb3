"""A failed run tells what killed it, wherever it is shown."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.rigs.pilot import dashboard

FATAL = "KeyError: 'label'"
FAILS = f"echo start; echo; echo {shlex.quote(FATAL)}; yes cleaning up | head; exit 1"


async def test_the_fatal_line_is_in_the_status_the_report_and_the_dashboard(machine):
    result = machine.run("run", "--", "sh", "-c", FAILS)

    assert result.stderr.splitlines()[-1] == f"accelmon: output line 3: {FATAL}"
    assert machine.status("1")["fatal_line"] == {"number": 3, "text": FATAL, "own_frame": None}
    assert machine.json("show", "1")["findings"][0]["evidence"] == [f"output line 3: {FATAL}"]
    assert re.search(rf"Fatal: +output line 3: {FATAL}", machine.run("show", "1").stdout)
    assert machine.run("runs").stdout.rstrip().endswith(FATAL)
    async with dashboard(machine, size=(160, 48)) as screen:
        await screen.wait_for(f"(?s)failed +{FATAL}.*run 1 failed: {FATAL}")


def test_a_cause_with_two_ids_is_told_once(machine, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("raise ImportError(\"No module named 'torch._six'\")")
    machine.run("run", "--", "sh", "-c", f"{sys.executable} {script} 2>&1")

    ids = [each["id"] for each in machine.json("show", "1")["findings"]]
    assert ids == ["version-mismatch", "dependency-missing", "run-failed"]
    assert re.findall(r"Error: .* \[([a-z-]+)\]", machine.run("show", "1").stdout) == ids[:1]


def test_a_traceback_gives_the_place_in_the_users_code(machine, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("import json\ndef step():\n    json.loads('')\nstep()\n")
    result = machine.run("run", "--", "sh", "-c", f"{sys.executable} {script} 2>&1")

    assert result.stderr.splitlines()[-1] == "accelmon: at train.py:3 in step"
    quoted, place = machine.json("show", "1")["findings"][0]["evidence"]
    assert re.match(r"output line \d+: json.decoder.JSONDecodeError", quoted)
    assert place == "at train.py:3 in step"


def test_a_sigkill_that_the_kernel_does_not_own_is_not_blamed_on_memory(machine):
    script = "echo 'ERROR: no cache'; kill -9 $$"
    run = machine.json("run", "--", "sh", "-c", script, code=137)

    assert (run["fatal_line"], [each["id"] for each in run["findings"]]) == (None, ["run-failed"])


@pytest.fixture
def small_cgroup():
    own = re.search(r":memory:(.*)", Path("/proc/self/cgroup").read_text())
    if not own or not os.access(parent := f"/sys/fs/cgroup/memory{own[1]}", os.W_OK):
        pytest.skip("needs a memory cgroup of v1 in which to make another")
    folder = Path(parent, f"accelmon-test-{os.getpid()}")
    folder.mkdir()
    (folder / "memory.limit_in_bytes").write_text("200M")
    (folder / "memory.swappiness").write_text("0")
    yield folder
    for pid in (folder / "cgroup.procs").read_text().split():  # a supervisor that is still ending
        Path(parent, "cgroup.procs").write_text(pid)
    folder.rmdir()


@pytest.mark.slow
def test_a_real_oom_kill_is_confirmed(machine, small_cgroup):
    hog = f"{sys.executable} -c 'b\"x\" * 2**29'"
    result = machine.shell(f"echo $$ > {small_cgroup}/cgroup.procs; $A run -- {hog}")

    cause = machine.json("show", "1")["findings"][0]
    assert (result.returncode, cause["id"], cause["confidence"]) == (137, "out-of-memory", "high")
    assert cause["evidence"][-1].startswith("oom_kill rose by 1")
