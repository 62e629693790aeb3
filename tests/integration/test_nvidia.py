"""All that NVML tells of a GPU, and how that joins what the kernel, OpenCL and OpenVINO say."""

import time
from xml.etree import ElementTree

import pytest

from accelmon.probes.linux import sleep
from benchmarks import nvidia_smi
from tests.rigs.drivers import MIB, Nvidia
from tests.rigs.pilot import dashboard
from tests.rigs.waiting import until

pytestmark = pytest.mark.needs("gcc")
FULL = {
    "util": "65 41",
    "encoder": 12,
    "decoder": 0,
    "uuid": "GPU-0a",
    "mhz": 1710,
    "max_mhz": 2100,
    "memory_mhz": 9251,
    "fan": 104,
    "throttle": "0x25",
    "ecc": "1 1",
    "corrected": 3,
    "uncorrected": 0,
    "pcie_gen": 3,
    "pcie_width": 8,
    "pcie_max_gen": 4,
    "pcie_max_width": 16,
}
FIRST, SECOND = "0000:01:00.0", "0000:02:00.0"


def test_every_field_and_each_one_s_absence(machine):
    lost_with = {
        "mhz": "clock_mhz",
        "max_mhz": "max_clock_mhz",
        "fan": "fan_percent",
        "throttle": "throttle_reasons",
        "ecc": "ecc",
        "capability": "compute_capability",
        "limit_mw": "power_limit_w",
    }
    machine.nvidia.add(**FULL)
    for key in lost_with:
        machine.nvidia.add(**FULL | {key: None})

    gpu, *lacking = machine.json("snapshot")["devices"]

    expected = {
        "compute_capability": "8.6",
        "cuda_version": "13.0",
        "clock_mhz": 1710,
        "max_clock_mhz": 2100,
        "memory_clock_mhz": 9251,
        "fan_percent": 104,
        "memory_used_bytes": 9184 * MIB,
        "memory_reserved_bytes": 367 * MIB,
        "memory_shared": False,
        "throttle_reasons": ["power cap", "too hot"],
        "ecc": {"enabled": True, "corrected_errors": 3, "uncorrected_errors": 0},
        "pcie": {"generation": 3, "width": 8, "max_generation": 4, "max_width": 16},
        "mig_instances": None,
    }
    assert {name: gpu[name] for name in expected} == expected
    loads = {engine["name"]: engine["util_percent"] for engine in gpu["engines"]}
    assert loads == {"compute": 65, "memory bus": 41, "encoder": 12, "decoder": 0}
    for other, field in zip(lacking, lost_with.values(), strict=True):
        assert {name for name in gpu if gpu[name] != other[name]} == {"id", "index", field}
        assert other[field] is None


@pytest.mark.parametrize("build", ["OLD_DRIVER", "PROCESS_WORDS=3", "PROCESS_WORDS=4"])
@pytest.mark.slow
def test_processes_from_each_generation_of_the_list(machine, build):
    nvidia = Nvidia(machine.folder / "nvml", machine.environment, build)
    many = " ".join(f"{pid}:{pid * MIB}" for pid in range(900_001, 900_051))
    nvidia.add(processes=many, graphics=f"900001:{900_001 * MIB} 900100:{2**64 - 1}")
    nvidia.set(0, process_loads="900002:70")

    users = machine.json("snapshot")["devices"][0]["processes"]

    sizes = [(pid, pid * MIB) for pid in range(900_001, 900_051)] + [(900_100, None)]
    assert [(user["pid"], user["memory_bytes"]) for user in users] == sizes
    assert [user["util_percent"] for user in users[:3]] == [0, 70, 0]


def test_loads_sampled_under_another_namespace_s_ids(machine):
    machine.nvidia.add(processes="900001:1", process_loads="777777:55")
    machine.nvidia.add(processes="900001:1 900002:1", process_loads="777777:55")

    alone, several = (gpu["processes"] for gpu in machine.json("snapshot")["devices"])

    assert [user["util_percent"] for user in alone + several] == [55, None, None]


def test_mig_instances_carry_the_memory_and_the_processes(machine):
    machine.nvidia.add(name="NVIDIA A100", util=None, mig="1 1", mig_devices=100, processes=None)
    for file, profile, used, users in (
        (100, "3g.40gb", 39000, "900001:5"),
        (102, "1g.10gb", 12, ""),
    ):
        memory = f"{used * MIB} 0 {40000 * MIB}"
        machine.nvidia.set(file, name=f"NVIDIA A100 MIG {profile}", memory=memory, processes=users)

    snapshot = machine.json("snapshot")

    (gpu,) = snapshot["devices"]
    assert [(m["index"], m["name"], m["memory_used_bytes"]) for m in gpu["mig_instances"]] == [
        (0, "3g.40gb", 39000 * MIB),
        (2, "1g.10gb", 12 * MIB),
    ]
    assert [(user["pid"], user["mig_index"]) for user in gpu["processes"]] == [(900_001, 0)]
    assert gpu["util_percent"] is None
    assert gpu["memory_total_bytes"] == 10240 * MIB  # the whole GPU's, where NVML gives it
    assert [finding["id"] for finding in snapshot["findings"]] == ["gpu-memory-full"]


def test_a_gpu_without_a_memory_figure_has_that_of_its_processes_or_instances(machine):
    machine.nvidia.add(name="NVIDIA GB10", memory=None)
    machine.nvidia.add(memory=None, processes=f"900001:{700 * MIB} 900002:{50 * MIB}")
    machine.nvidia.add(memory=None, mig="1 1", mig_devices=100)
    machine.nvidia.set(100, name="A30 MIG 1g.6gb", memory=f"{80 * MIB} 0 {5952 * MIB}")

    gpus = machine.json("snapshot")["devices"]

    assert [
        (g["memory_shared"], g["memory_used_bytes"], g["memory_total_bytes"]) for g in gpus
    ] == [
        (True, None, None),
        (True, 750 * MIB, None),
        (False, 80 * MIB, 5952 * MIB),
    ]
    assert "65%  shared" in machine.run("snapshot").stdout


async def test_slow_calls_are_rare_and_an_xid_shows_with_its_meaning(machine):
    machine.nvidia.add(**FULL | {"throttle": 0})
    calls = machine.nvidia.log_calls()
    async with dashboard(machine, (160, 48)) as screen:
        await screen.wait_for_true(lambda: calls().count(("0", "util")) >= 4)
        machine.nvidia.set("driver", xid="0 31")
        await screen.wait_for(r"\A.*▲ GPU 0 reported Xid 31, a memory page fault")

        await screen.press("1", "enter")
        details = (await screen.wait_for("Xids .* Xid 31")).string

    for key in ("pcie_gen", "corrected", "mig", "capability"):
        assert 0 < calls().count(("0", key)) * 4 <= calls().count(("0", "util"))
    for graph in ("Load 65%", "Memory 9.0/10.0 GiB", "Temperature 61°C", "Power 142/320 W"):
        assert graph in details
    assert details.count(" now ┴") >= 4
    assert "gen 3 ×8, at most gen 4 ×16" in details


@pytest.mark.needs("umockdev")
def test_a_gpu_that_two_probes_see_appears_once(machine):
    for address in (FIRST, SECOND, "0000:03:00.0"):
        machine.sysfs.pci(address, "10de:2206", "nvidia")
    machine.nvidia.add()
    machine.nvidia.add()

    nodes = {f"dev/nvidia{number}": "" for number in range(3)}
    machine.sysfs.write(nodes)

    snapshot = machine.json("snapshot")
    first, _, unlisted = snapshot["devices"]
    assert [finding["id"] for finding in snapshot["findings"]] == ["gpu-init-failed"]
    assert (first["id"], first["pci_id"], first["util_percent"]) == (FIRST, "10de:2206", 65)
    assert (unlisted["state"], "failed to start" in unlisted["reason"]) == ("unknown", True)

    machine.nvidia.add(fault=15)
    listed = [(gpu["id"], gpu["state"]) for gpu in machine.json("snapshot")["devices"]]
    assert listed == [(FIRST, "ok"), (SECOND, "ok"), ("0000:03:00.0", "lost")]


@pytest.mark.needs("umockdev")
def test_a_job_sees_only_the_gpu_that_it_was_given(machine):
    for bus in range(1, 5):
        machine.sysfs.pci(f"0000:0{bus}:00.0", "10de:2206", "nvidia")
    machine.sysfs.write({"dev/nvidia1": ""})
    machine.nvidia.add(fault=4)  # some drivers count a GPU that they then refuse
    machine.nvidia.add()

    snapshot = machine.json("snapshot")

    assert [(gpu["id"], gpu["state"]) for gpu in snapshot["devices"]] == [(SECOND, "ok")]
    ((severity, title),) = [(f["severity"], f["title"]) for f in snapshot["findings"]]
    assert (severity, "not given 3 of" in title) == ("info", True)


@pytest.mark.needs("umockdev")
def test_nvml_leaves_sleeping_gpus_alone_and_follows_new_ones(machine):
    asleep, awake = ({"power/runtime_status": status} for status in ("suspended", "active"))
    first = machine.sysfs.pci(FIRST, "10de:2206", "nvidia", files=asleep)
    machine.nvidia.add(name="Laptop")
    calls = machine.nvidia.log_calls()
    terminal = machine.terminal("--interval", 0.25)
    terminal.wait_for("(?s)no problems.*10de:2206 +· asleep")
    assert calls() == []

    machine.nvidia.add(name="Docked", util=31)
    machine.sysfs.pci(SECOND, "10de:2204", "nvidia")
    terminal.wait_for("Docked .*\n.*31%|Docked .* 31%")
    assert "0" not in {gpu for gpu, _ in calls()}

    machine.sysfs.write(awake, first)
    terminal.wait_for("Laptop .*\n.*65%|Laptop .* 65%")
    machine.sysfs.unplug(SECOND)
    machine.sysfs.write(asleep, first)
    machine.nvidia.set("driver", count=1)
    terminal.wait_for("Laptop +· asleep")
    until(lambda: not machine.processes("read_nvml"))


@pytest.mark.needs("umockdev")
@pytest.mark.slow
def test_a_cuda_program_that_starts_ends_a_gpu_s_rest(machine):
    can_sleep = {"power/control": "auto", "power/runtime_suspended_time": 9000}
    machine.sysfs.pci(FIRST, "10de:2206", "nvidia", files=can_sleep)
    machine.nvidia.add(name="Laptop", util=0, memory=f"0 0 {8 * 2**30}")
    terminal = machine.terminal("--interval", 0.25)
    terminal.wait_for("resting")
    rest_ends_s = time.monotonic() + sleep.REST_S

    machine.nvidia.set(0, util=77)
    machine.sysfs.write({"/sys/module/nvidia_uvm/refcnt": 2})

    terminal.wait_for("77%")
    assert time.monotonic() < rest_ends_s - 2


@pytest.mark.needs("umockdev")
def test_selecting_a_device_aims_the_action_panel_at_it(machine):
    machine.add_openvino_plugins(FAKE_GPU_BUSES="5 3")
    for bus in (3, 5, 7):
        machine.sysfs.pci(f"0000:0{bus}:00.0", "8086:56a0", "i915")
    machine.icds.add_stand_in("arc", "PCI_BUS=3")
    machine.icds.add_pocl()

    snapshot = machine.json("snapshot")
    assert [(d["opencl_name"], d["openvino_name"]) for d in snapshot["devices"]] == [
        ("Stand-in Graphics", "GPU.1"),
        (None, "GPU.0"),
        (None, None),
    ]
    assert snapshot["opencl"][0]["devices"][0]["device_id"] == "0000:03:00.0"

    terminal = machine.terminal("--interval", 3600, size=(160, 48))  # only keys redraw it
    terminal.wait_for("(?s)no problems.*Stand-in OpenCL.*Portable")
    terminal.press("1")
    terminal.wait_for("OpenVINO GPU.0")
    terminal.press("1", "down")
    terminal.wait_for("│ device +GPU.0 ")
    terminal.press("down")
    terminal.wait_for("no engine offers GPU 07:00.0, so the next run stays as it is")
    terminal.press("2", "2", "down")
    terminal.wait_for("│ device +GPU.1 ")
    terminal.press("\x1b[F")
    terminal.wait_for("│ device +CPU ")
    terminal.press("2", "home", "down")
    terminal.wait_until_gone("5 Actions")
    terminal.press("2")
    terminal.wait_for("│ device +GPU.1 ")


@pytest.mark.needs("umockdev")
def test_without_an_address_only_a_maker_s_sole_gpu_is_linked(machine):
    machine.icds.add_stand_in("intel")
    machine.sysfs.pci("0000:00:02.0", "8086:5912", "i915")
    machine.sysfs.pci(FIRST, "1002:73df", "amdgpu")
    names = [gpu["opencl_name"] for gpu in machine.json("snapshot")["devices"]]
    assert names == ["Stand-in Graphics", None]

    machine.sysfs.pci(SECOND, "8086:56a0", "i915")
    assert {gpu["opencl_name"] for gpu in machine.json("snapshot")["devices"]} == {None}


@pytest.mark.parametrize(("their_used_mib", "differing"), [(9184, []), (9551, ["used MiB"])])
def test_the_hardware_check_tells_a_difference(machine, their_used_mib, differing):
    machine.nvidia.add(processes="900001:1")
    theirs = ElementTree.fromstring(
        f"""<gpu><product_name>NVIDIA GeForce RTX 3080</product_name><fan_speed>N/A</fan_speed>
        <fb_memory_usage><total>10240 MiB</total><reserved>367 MiB</reserved>
        <used>{their_used_mib} MiB</used></fb_memory_usage>
        <utilization><gpu_util>70 %</gpu_util></utilization>
        <temperature><gpu_temp>61 C</gpu_temp></temperature>
        <power_readings><power_draw>140.5 W</power_draw>
        <enforced_power_limit>320.00 W</enforced_power_limit></power_readings>
        <processes><process_info><pid>900001</pid></process_info></processes></gpu>"""
    )

    verdicts = nvidia_smi.compare(machine.json("snapshot")["devices"][0], theirs)

    assert [name for name, *_, same in verdicts if not same] == differing


def test_impossible_readings_are_unknown(machine):
    garbage = dict.fromkeys(("util", "temp_c", "power_mw", "mhz", "fan"), 2**32 - 1)
    machine.nvidia.add(**garbage, memory=f"{99 * MIB} 0 {8 * MIB}")

    snapshot = machine.json("snapshot")

    (gpu,) = snapshot["devices"]
    fields = (
        "util_percent",
        "temperature_c",
        "power_w",
        "clock_mhz",
        "fan_percent",
        "memory_used_bytes",
    )
    assert {gpu[name] for name in fields} == {None}
    assert (gpu["memory_total_bytes"], snapshot["findings"]) == (8 * MIB, [])


async def test_a_finding_is_not_called_over_because_its_gpu_has_stopped_answering(machine):
    machine.nvidia.add(**FULL | {"throttle": 0, "uncorrected": 2})
    async with dashboard(machine, (160, 48)) as screen:
        await screen.wait_for("uncorrectable ECC errors")
        machine.nvidia.set(0, block="util")
        await screen.wait_for(r"\d ✖ GPU 0 is unresponsive")

        assert "resolved:" not in screen.text()
