"""What `-d` names, and when two jobs need the same device."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.diagnose import run as diagnose_run
from accelmon.jobs import building, targets
from accelmon.model.device import Device, OpenClDevice, OpenClPlatform
from accelmon.model.job import Benchmark, Job, Program
from accelmon.model.run import Run
from accelmon.model.snapshot import Snapshot


def gpu(address, **fields):
    return Device(id=f"0000:{address}", kind="gpu", state="ok", **fields)


MACHINE = Snapshot(
    host="h",
    time=0,
    devices=(
        gpu("00:02.0", vendor="Intel", openvino_name="GPU.0"),
        gpu("3b:00.0", vendor="NVIDIA", index=0, uuid="GPU-aa11"),
        gpu("af:00.0", vendor="NVIDIA", index=1, uuid="GPU-bb22"),
    ),
    opencl=(
        OpenClPlatform(devices=(OpenClDevice(name="pthread-Xeon", type="CPU"),)),
        OpenClPlatform(devices=(OpenClDevice(name="A100", type="GPU", device_id="0000:af:00.0"),)),
    ),
)


def job(written):
    """`DEVICE`, then any of `@ENGINE` or `@program`, and `=CUDA_VISIBLE_DEVICES`."""
    written, _, visible = written.partition("=")
    device, _, engine = written.partition("@")
    work = (
        {"program": Program(arguments=("x",))}
        if engine == "program"
        else {"benchmark": Benchmark(engine=engine or "onnxruntime")}
    )
    environment = {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    return Job(device=targets.spelled(device) or None, environment=environment, **work)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("GPU", "GPU.0", True),
        ("GPU.0", "GPU.1", False),
        ("GPU@openvino", "OPENVINO:GPU", True),
        ("CPU", "OpenVINOExecutionProvider", True),
        ("GPU@openvino", "00:02.0@program", True),
        ("GPU@openvino", "CUDA", False),
        ("MULTI:CPU(2),GPU", "CPU", True),
        ("AUTO:GPU,-CPU", "CPU", False),
        ("AUTO", "NPU", True),
        ("@program", "AUTO", False),
        ("CUDA", "cuda:0@program", True),
        ("CUDA", "TENSORRT", True),
        ("CUDAExecutionProvider:1", "nvml:1@program", True),
        ("CUDA", "CUDA:1", False),
        ("TENSORRT", "0000:3b:00.0@program", True),
        ("CUDA:1", "00000000:AF:00.0@program", True),
        ("CUDA:1", "3b:00.0@program", False),
        ("CUDA=1", "CUDA:1", True),
        ("CUDA=1", "CUDA=0", False),
        ("CUDA=GPU-bb22", "CUDA:1", True),
        ("cuda@program=1", "CUDA:1", True),
        ("cuda:0@program=1", "CUDA:0", True),
        ("@opencl", "CUDA:1", True),
        ("1:0@opencl", "a100@opencl", True),
        ("0:0@opencl", "CPU", True),
        ("0:0@opencl", "CUDA:1", False),
        ("QNN", "QNN:HTP", True),
        ("MYRIAD", "HETERO:MYRIAD.1.2-ma2480,CPU", True),
        ("MYRIAD.1.2-ma2480", "MYRIAD.1.2.3-ma2480", False),
        ("MYRIAD", "AUTO", False),
    ],
)
def test_which_targets_overlap(first, second, expected):
    for a, b in ((job(first), job(second)), (job(second), job(first))):
        machine = MACHINE if targets.may_be_aliases(a, b) else None
        assert targets.overlap(a, b, machine) is expected


@given(st.from_regex(r"[\w.,:()-]{1,30}", fullmatch=True), st.text(max_size=5))
def test_any_name_overlaps_itself(name, visible):
    one = job(f"{name}={visible}")

    assert targets.overlap(one, one, MACHINE) == bool(targets.of(one).places)


def test_a_list_keeps_a_virtual_device_whole():
    sweep = building.build({}, axes={"device": "CPU,AUTO:GPU,CPU cuda:0,cuda:1 CPU"}).sweep

    assert sweep.devices == ("CPU", "AUTO:GPU,CPU", "cuda:0", "cuda:1")


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime", "opencl"])
def test_only_openvinos_failures_get_advice_about_openvino(engine):
    run = Run(
        id="1",
        name="m",
        host="h",
        start_time=0,
        update_time=0,
        state="failed",
        phase="compile",
        signal="SIGSEGV",
        device="GPU",
        job=job(f"GPU@{engine}"),
    )

    (crash,) = diagnose_run.at_the_end(run, ())
    (unreadable,) = diagnose_run.reported_failure(run, "model-unreadable", "", None)

    assert ("OpenVINO" in (crash.fix or ""), "IR" in unreadable.fix) == (engine == "openvino",) * 2
