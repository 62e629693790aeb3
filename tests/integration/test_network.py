"""Nothing reaches for the network. All of this runs in a namespace that has none."""

import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.needs("strace", "pocl")
ISOLATE = ["unshare", "--user", "--map-root-user", "--net"]


@pytest.fixture
def sockets(machine):
    """Puts the machine's commands in an empty namespace, and lists the sockets that they make."""
    if subprocess.run([*ISOLATE, "true"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("user namespaces are switched off")
    log = machine.folder / "strace.log"
    trace = [
        "strace",
        "-fAs4096",
        "--seccomp-bpf",
        "-e",
        "trace=socket,connect,execve",
        "-o",
        str(log),
    ]
    machine.command = [*ISOLATE, *trace, *machine.command]
    # Either of these would switch the telemetry off for us.
    del machine.environment["OPENVINO_TELEMETRY_OPTOUT"]
    assert "CI" not in machine.environment
    return log


def internet_sockets(log):
    return re.findall(r".*AF_INET.*", log.read_text())


def test_the_trace_would_show_a_socket(machine, sockets):
    machine.command[-1] = sys.executable

    machine.run("-c", "import socket; socket.socket()")

    assert internet_sockets(sockets)


def test_no_process_opens_a_network_socket_or_writes_telemetry_files(machine, sockets, tiny_model):
    machine.icds.add_pocl()

    assert machine.json("snapshot")["openvino_devices"]
    assert machine.json("bench", "-m", tiny_model, "-t", 0.2)["state"] == "finished"
    terminal = machine.terminal()
    terminal.wait_for("no problems")
    terminal.press("b")
    terminal.wait_for(r"measure .* ms")
    terminal.press("s")
    terminal.wait_for("run 2 stopped")
    terminal.press("q")
    assert terminal.wait_for_exit() == 0

    for program in ("bench_openvino", "read_openvino", "read_opencl"):
        assert re.search(rf"execve.*{program}", sockets.read_text())
    assert internet_sockets(sockets) == []
    assert [path.name for path in machine.home.iterdir()] == [".local"]
