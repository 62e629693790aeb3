"""A vendor or an engine takes one folder and one line, as docs/extending.md says."""

import shutil
import subprocess
import sys

import pytest

from accelmon.probes.isolation.child import Child
from tests.rigs import CHECKOUT
from tests.rigs.stream import probe_states
from tests.rigs.sysfs import ACCELERATOR

FROM_LIBRARY, FROM_FILES = "0000:03:00.0", "0000:04:00.0"


@pytest.fixture(scope="module")
def with_toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with-toy")
    shutil.copytree(CHECKOUT / "accelmon", folder / "accelmon")
    for toy, registry, last in (
        ("toy", folder / "accelmon/probes/registry.py", '    "nvidia",\n'),
        ("toy_engine", folder / "accelmon/jobs/engines/__init__.py", '    "onnxruntime",\n'),
    ):
        shutil.copytree(CHECKOUT / "tests/rigs" / toy, registry.with_name("toy"))
        registry.write_text(registry.read_text().replace(last, f'{last}    "toy",\n'))
    return folder


@pytest.fixture
def library(machine, with_toy):
    path = machine.folder / "libtoy"
    machine.environment.update(PYTHONPATH=str(with_toy), TOY_LIBRARY=str(path))
    return path


def loads(devices):
    return [(d["id"], d["kind"], d["vendor"], d["pci_id"], d["util_percent"]) for d in devices]


@pytest.mark.needs("umockdev")
def test_its_devices_are_in_a_snapshot_on_the_screen_and_in_a_runs_readings(machine, library):
    library.write_text("37")
    machine.sysfs.pci(FROM_LIBRARY, "70c0:0001", "toy_library", kind=ACCELERATOR)
    machine.sysfs.pci(FROM_FILES, "70c0:0002", "toy_files", files={"toy_busy": 58})
    expected = [
        (FROM_LIBRARY, "npu", "Toyco", "70c0:0001", 37),
        (FROM_FILES, "gpu", "Toyco", "70c0:0002", 58),
    ]

    assert loads(machine.json("snapshot")["devices"]) == expected

    run = machine.wait_for_run(
        machine.detach("sleep", 600),
        lambda run: run["readings"] and loads(run["readings"]["devices"]) == expected,
    )
    assert run["versions"]["toy_library"] == "1.2"

    terminal = machine.terminal(size=(120, 24))
    terminal.wait_for(r"(?s)Toy One.*37%.*Toyco 70c0:0002.*58%")


def test_its_record_says_why_there_is_no_device(machine, library):
    library.write_text("")
    assert "libtoy reports no device." in " ".join(machine.run("snapshot").stdout.split())

    library.unlink()
    snapshot = machine.json("snapshot")
    assert (probe_states(snapshot)["toy"], snapshot["findings"]) == ("absent", [])


@pytest.mark.needs("gcc")
def test_a_run_starts_only_the_probers_that_may_tell_of_its_device(machine, library):
    library.write_text("37")  # but the kernel lists no device of that vendor
    machine.nvidia.add()

    run_id = machine.detach("sleep", 600)

    machine.wait_for_run(run_id, lambda run: run["readings"] and run["readings"]["devices"])
    (child,) = machine.processes("accelmon.probes.")
    assert "accelmon.probes.nvidia.read_nvml" in child.cmdline()


def test_a_child_that_does_not_exist_is_refused_at_once():
    with pytest.raises(ModuleNotFoundError, match=r"accelmon\.probes\.sysfs\.read_sysf"):
        Child("sysfs.read_sysf")


def test_children_import_no_prober_and_probers_import_no_driver():
    script = """
import sys
import accelmon.probes.sysfs.read_sysfs
assert "accelmon.probes.prober" not in sys.modules
from accelmon.inspection.probe_set import ProbeSet
from accelmon.probes.sysroot import LIVE
ProbeSet(1, LIVE)
assert not {"openvino", "pynvml", "pyopencl", "usb"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_engine_runs_from_a_command_a_preset_and_the_form(machine, library):
    library.write_text("37")
    machine.configure('[[preset]]\nkey = "u"\nengine = "toy"\niterations = 7\n')

    run = machine.json("bench", "--engine", "toy", "-niter", 5)

    assert (run["name"], run["inferences"], run["device"]) == ("toy naps", 5, "PILLOW")
    assert "Toy Engine does not take" in machine.run("bench", "--engine", "toy", "-b", 2).stderr
    assert machine.json("snapshot")["runs"][0]["job"]["benchmark"]["engine"] == "toy"
    terminal = machine.terminal(size=(120, 40))
    terminal.wait_for("(?s)1 .*toy naps .*PILLOW .*finished.*u toy naps")
    terminal.press("u")
    terminal.wait_for("2 .*toy naps .*finished .*7/7")
    terminal.press("n")
    terminal.wait_for("engine .*toy")
