"""Another distribution's `pynvml` ahead of accelmon's own."""

import importlib.util
from pathlib import Path

import pytest

from tests.rigs.stream import finding, probe_states

pytestmark = pytest.mark.needs("gcc")

# As nvidia-ml-py3 7.352 and pynvml 8 behave: strings are bytes, and later calls are missing.
OLD = """
exec(compile(open({real!r}).read(), "pynvml", "exec"))
import re
for _name in list(globals()):
    if re.match("nvml.*(Mig|Cuda|ProcessUtil|EventReasons|TemperatureV)|nvmlMemory_v2", _name):
        del globals()[_name]
del NVML_DEVICE_MIG_ENABLE, _PrintableStructure.__getattribute__
_name_of, _memory_of = nvmlDeviceGetName, nvmlDeviceGetMemoryInfo
nvmlDeviceGetName = lambda handle: _name_of(handle).encode()
nvmlDeviceGetMemoryInfo = lambda handle: _memory_of(handle)
"""


def put_first(machine, source):
    (machine.folder / "old").mkdir()
    (machine.folder / "old/pynvml.py").write_text(source)
    machine.environment["PYTHONPATH"] = str(machine.folder / "old")


def test_an_old_one_costs_only_the_readings_that_it_lacks(machine):
    machine.nvidia.add(processes=f"{machine.spawn('sleep', 600).pid}:1000000")
    put_first(machine, OLD.format(real=importlib.util.find_spec("pynvml").origin))

    snapshot = machine.json("snapshot")

    (gpu,) = snapshot["devices"]
    assert (gpu["id"], gpu["name"]) == ("0000:01:00.0", "NVIDIA GeForce RTX 3080")
    assert (gpu["util_percent"], gpu["temperature_c"], gpu["compute_capability"]) == (65, 61, None)
    assert (gpu["memory_total_bytes"], gpu["processes"][0]["name"]) == (10 * 2**30, "sleep")
    outdated = finding(snapshot, "pynvml-outdated")
    assert "old/pynvml.py" in outdated["evidence"][0]
    assert "nvidia-ml-py" in outdated["fix"]


def test_one_that_cannot_be_imported_names_the_fix(machine):
    machine.nvidia.add()
    put_first(machine, "print 'for Python 2'")

    snapshot = machine.json("snapshot")

    assert probe_states(snapshot)["nvml"] == "failed"
    assert "nvidia-ml-py" in finding(snapshot, "pynvml-outdated")["fix"]


@pytest.mark.parametrize(
    ("lacking", "load_percent"), [("nvmlEventSetWait", [65]), ("NVML_ERROR_GPU_IS_LOST", [])]
)
def test_one_that_lacks_even_old_names_is_outdated_too(machine, lacking, load_percent):
    machine.nvidia.add()
    real = Path(importlib.util.find_spec("pynvml").origin).read_text()
    put_first(machine, f"{real}\ndel nvmlEventSetWait_v2, {lacking}\n")

    snapshot = machine.json("snapshot")

    assert [gpu["util_percent"] for gpu in snapshot["devices"]] == load_percent
    assert lacking in finding(snapshot, "pynvml-outdated")["evidence"][0]
