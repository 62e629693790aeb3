"""Benchmark a model with OpenVINO. Usage: bench_openvino.py CHANNEL_DESCRIPTOR JOB_JSON"""

from __future__ import annotations

import faulthandler
import json
import platform
import re
import sys
import traceback
from contextlib import contextmanager
from typing import Any, Iterator

from worker_channel import Channel, JobError, StopRequestedError

# The lines with which OpenVINO locates an error in its own source.
_SOURCE_LOCATION = re.compile(r"Exception from \S+:\d+:|Check '.*' failed at \S+:\d+:?")
_NO_SUCH_DEVICE = re.compile(
    r"is not registered|no supported devices|No available devices|Failed to create plugin"
    r"|Context was not initialized|Invalid device id|as device id|No available backend",
    re.IGNORECASE,
)


@contextmanager
def failing_as(cause: str | None) -> Iterator[None]:
    """Turn OpenVINO's errors into a JobError. Their full text goes to the run's output."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (JobError, StopRequestedError)):
            raise
        print("".join(traceback.format_exception_only(type(error), error)), file=sys.stderr)
        message = " ".join(_SOURCE_LOCATION.sub("", str(error)).split()) or type(error).__name__
        if _NO_SUCH_DEVICE.search(message):
            cause = "device-not-available"
        elif isinstance(error, MemoryError) or re.search("bad_alloc|Failed to allocate", message):
            cause = "out-of-memory"
        raise JobError(cause, message) from error


def benchmark(channel: Channel, job: dict[str, Any]) -> None:
    channel.enter("load")
    with failing_as("library-not-found"):  # imported late, so that this too can be reported
        import ov_facts
        import ov_inputs
        import ov_squeezenet
        from ov_runtime import ov
        from worker_meter import Meter

    core = ov.Core()
    versions = {"openvino": ov.get_version(), "python": platform.python_version()}
    channel.send("facts", versions=versions)
    with failing_as("model-unreadable"):
        model = core.read_model(job["model"]) if job["model"] else ov_squeezenet.build()
    with failing_as("shape-unsupported"):
        ov_inputs.fix_shapes(model, job["shape"], job["batch"])
        model = ov_inputs.take_images_as_bytes(model)
    batch = ov_inputs.frames_per_inference(model, job["batch"])
    channel.send("facts", inputs=ov_inputs.describe(model), batch=batch)

    channel.enter("compile")
    settings = {} if job["hint"] == "none" else {"PERFORMANCE_HINT": job["hint"].upper()}
    compiled = core.compile_model(model, job["device"], settings)
    queue = None if job["hint"] == "latency" else ov.AsyncInferQueue(compiled, 0)
    requests = [compiled.create_infer_request()] if queue is None else list(queue)
    for request in requests:
        ov_inputs.fill(request, compiled)
    channel.send("facts", requests=len(requests), **ov_facts.describe(core, compiled))

    channel.enter("first-inference")
    if queue is None:
        requests[0].infer()
    else:
        queue.start_async()
        queue.wait_all()

    channel.enter("measure")
    meter = Meter(channel, job["duration_s"])
    if queue is None:
        measure_one_at_a_time(meter, requests[0])
    else:
        measure_in_parallel(meter, queue, requests)
    meter.report()

    channel.enter("shutdown")
    channel.send("facts", **ov_facts.describe(core, compiled))  # AUTO may have moved the model


def measure_one_at_a_time(meter: Any, request: Any) -> None:
    while meter.keep_going():
        request.infer()
        meter.record(request.latency)


def measure_in_parallel(meter: Any, queue: Any, requests: list[Any]) -> None:
    # No completion callback: one in Python costs a small model a third of its throughput.
    started: set[int] = set()
    while meter.keep_going():
        idle = queue.get_idle_request_id()
        if idle in started:
            meter.record(requests[idle].latency)
        started.add(idle)
        queue.start_async()
    queue.wait_all()
    for index in started:
        meter.record(requests[index].latency)


def main() -> int:
    faulthandler.enable()
    channel = Channel(int(sys.argv[1]))
    try:
        with failing_as(None):
            benchmark(channel, json.loads(sys.argv[2]))
    except StopRequestedError:
        pass
    except JobError as error:
        channel.send("error", cause=error.cause, message=str(error), fix=error.fix)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
