"""What the metrics say about a snapshot."""

from dataclasses import replace

from accelmon.metrics import exposition
from accelmon.model.device import Device, UsbLink
from accelmon.model.finding import Finding
from accelmon.model.gpu import EngineLoad, MigInstance
from accelmon.model.job import Job
from accelmon.model.run import Latency, Run, Stall
from accelmon.model.snapshot import Probe, Snapshot
from tests.rigs.prometheus import Metrics

MACHINE = Snapshot(host="here", time=1000, probes=(Probe(name="runs", state="ok"),))
STALL = Stall(start_time=900, duration_s=7, phase="measure", verdict="waiting")


def metrics_of(**fields):
    return Metrics(exposition.encoded(replace(MACHINE, **fields)).decode())


def run(device="GPU", **fields):
    usual = {"id": "7", "name": "job", "state": "running", "host": "here"}
    return Run(job=Job(device=device), start_time=0, update_time=0, **usual | fields)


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
