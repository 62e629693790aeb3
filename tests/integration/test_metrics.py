"""What the metrics say, and that Prometheus's own tool accepts them and the alert rules."""

import re
from dataclasses import replace

import pytest
from prometheus_client import generate_latest

from accelmon.metrics import devices, exposition, runs
from accelmon.metrics.families import Family, Samples
from accelmon.model.device import Device, UsbLink
from accelmon.model.finding import Finding
from accelmon.model.gpu import EngineLoad, MigInstance
from accelmon.model.job import Job
from accelmon.model.run import Latency, Run, Stall
from accelmon.model.snapshot import Probe, Snapshot
from tests.rigs import CHECKOUT
from tests.rigs.drivers import MIB
from tests.rigs.prometheus import Metrics, promtool

pytestmark = pytest.mark.needs("prometheus")
MACHINE = Snapshot(host="here", time=1000, probes=(Probe(name="runs", state="ok"),))
STALL = Stall(start_time=900, duration_s=7, phase="measure", verdict="waiting")


def linted(text):
    promtool("check", "metrics", text=text)
    return Metrics(text)


def metrics_of(**fields):
    return linted(exposition.encoded(replace(MACHINE, **fields)).decode())


def run(device="GPU", **fields):
    usual = {"id": "7", "name": "job", "state": "running", "host": "here"}
    return Run(job=Job(device=device), start_time=0, update_time=0, **usual | fields)


@pytest.mark.needs("gcc")
def test_a_snapshot_is_in_base_units_and_leaves_out_the_unknown(machine):
    rest = {"mhz": 1710, "fan": 30, "ecc": "1 1", "corrected": 3, "uncorrected": 0, "throttle": 4}
    machine.nvidia.add(name='A "B" \\ \x1b[2J é', util=57, processes="900001:1 900002:1", **rest)
    machine.nvidia.add(util=0, temp_c=None, processes=None)
    machine.nvidia.add(fault=15)

    metrics = linted(machine.run("snapshot", "--format", "prometheus").stdout)

    expected = {
        "device_utilization_ratio": [0.57, 0],
        "device_memory_used_bytes": [9184 * MIB] * 2,
        "device_power_watts": [142.33] * 2,
        "device_temperature_celsius": [61],
        "device_clock_hertz": [1.71e9],
        "device_fan_ratio": [0.3],
        "device_ecc_errors_total": [3, 0],
        "device_processes": [2],
        "device_fan_hertz": [],
    }
    assert {family: metrics.values(family) for family in expected} == expected
    assert metrics.values("device_info", name='A "B" \\ \\x1b[2J é', index="0") == [1]
    assert metrics.values("device_throttle_reason", reason="power cap") == [1]
    assert metrics.values("device_state", state="lost") == [0, 0, 1]
    assert metrics.values("findings", finding="gpu-lost", device="nvml:2") == [1]
    assert metrics.values("probe_state", probe="nvml", state="ok") == [1]
    assert "900001" not in metrics.text


def test_a_load_that_is_only_a_bound_says_so():
    gpu = Device(id="", kind="gpu", state="ok", util_percent=40)
    exact = EngineLoad(name="render", util_percent=30)
    doubts = (
        {"engines": (exact,), "notes": ("The power reading includes the CPU.",)},
        {"engines": (replace(exact, util_bound="lower"),), "util_bound": "lower"},
        {"engines": (exact,), "util_bound": "upper"},
        {"engines": (replace(exact, util_bound="lower"),)},
    )

    metrics = metrics_of(devices=[replace(gpu, id=str(n), **d) for n, d in enumerate(doubts)])

    def bounds(load):
        return [s.labels["bound"] for s in metrics.samples if s.value == load]

    assert bounds(0.4) == ["exact", "lower", "upper", "exact"]
    assert bounds(0.3) == ["exact", "lower", "exact", "lower"]


def test_sticks_fans_and_mig_instances_are_in_base_units():
    link = UsbLink(path="5-1", product_id="f63b", speed_mbps=5000)
    stick = Device(id="4-1", kind="myriad", state="booted", usb=link)
    slices = (MigInstance(index=2, memory_used_bytes=5, memory_total_bytes=9),)
    gpu = Device(id="g", kind="gpu", name="\udcff", state="ok", fan_rpm=1200, mig_instances=slices)

    metrics = metrics_of(devices=(stick, gpu))

    assert metrics.values("device_usb_speed_bytes_per_second") == [625e6]
    assert metrics.values("device_state", device="4-1", state="booted") == [1]
    assert metrics.values("device_fan_hertz") == [20]
    assert metrics.values("device_mig_memory_used_bytes", mig="2") == [5]


def test_runs_on_one_target_share_their_series():
    warning = Finding(id="run-stalled", severity="warning", title="Stalled", subject="run 7")
    metrics = metrics_of(
        runs=(
            run(current_fps=100, latency_ms=Latency(p99=6)),
            run("GPU.0", current_fps=20, latency_ms=Latency(p99=50)),
            run(current_fps=3, throughput_unit="tok/s"),
            run(state="stalled", stalls=(STALL,), findings=(warning,)),
            run(state="stalled", stalls=(replace(STALL, duration_s=9),), findings=(warning,)),
            run(state="killed", end_time=950, findings=(warning,), latency_ms=Latency(p99=999)),
            run(state="lost", worker_alive=True),
            run(state="lost"),
            run(state="stalled", host="shares-this-home", stalls=(STALL,), findings=(warning,)),
        )
    )

    states = ("running", "stalled", "lost", "queued")
    assert [metrics.values("runs", target="GPU", state=s) for s in states] == [[3], [2], [1], [0]]
    assert metrics.values("run_throughput_per_second", unit="frames") == [120]
    assert metrics.values("run_throughput_per_second", unit="tokens") == [3]
    assert metrics.values("run_latency_seconds") == [0.05]
    assert metrics.values("run_stall_duration_seconds") == [9]
    assert metrics.values("run_last_stall_timestamp_seconds") == [900]
    assert metrics.values("run_last_end_timestamp_seconds", state="killed") == [950]
    assert metrics.values("findings") == [2]


def test_what_users_and_programs_write_never_becomes_a_label():
    def labels(n):
        word = f"word{n}"
        finding = Finding(id="run-failed", severity="error", title=word, subject=word)
        free = {"id": str(n), "name": word, "pid": n, "throughput_unit": f"{word}/s"}
        named = (word, f"cuda:{n}", f"AUTO:{word},CPU", "cuda:1", "MYRIAD.4.1-ma2480", None)
        found = [run(device, current_fps=1, findings=(finding,), **free) for device in named]
        return [sample.labels for sample in metrics_of(runs=found).samples]

    first = labels(1234)

    assert first == labels(5678)
    targets = {each["target"] for each in first if "target" in each}
    assert targets == {"other", "CPU+other", "CUDA:1", "MYRIAD.4.1-MA2480", "unspecified"}


def test_no_runs_read_as_zero_and_unreadable_runs_as_nothing():
    assert metrics_of().values("runs", state="stalled") == [0]
    assert metrics_of(probes=(Probe(name="runs", state="failed"),)).values("runs") == []


def test_the_alerts_fire_when_they_should_and_only_then():
    promtool("test", "rules", CHECKOUT / "tests/alerts_test.yml")


def test_the_documented_names_are_the_exported_ones_and_follow_the_naming_rules():
    defined = [value for module in (devices, runs, exposition) for value in vars(module).values()]
    defined += [family for *_, family in devices._READINGS]
    names = {family.name for family in defined if isinstance(family, Family)}
    reference = (CHECKOUT / "docs/prometheus.md").read_text().split("## Metrics")[1]
    cells = re.findall(r"(?m)^\| ([^|]*) \|", reference.split("### Labels")[0])

    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == names

    samples = Samples()
    for family in defined:
        if isinstance(family, Family):
            samples.add(family, 1)
    linted(generate_latest(samples).decode())
