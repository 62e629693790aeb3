"""Benchmark a model with OpenVINO, from 2021.4 on."""

from __future__ import annotations

import platform
from typing import Any

import model_files
import model_shapes
from worker_channel import WorkerChannel
from worker_main import failing_as, serve, timed


def benchmark(channel: WorkerChannel, job: dict[str, Any]) -> None:
    channel.enter("load")
    with failing_as("library-not-found"):  # imported late, so that this too can be reported
        import ov_reports
        from model_feed import Feed
        from worker_meter import Meter

        engine = _engine(job)
    channel.send(
        "facts", versions={"openvino": engine.version, "python": platform.python_version()}
    )

    with failing_as("model-unreadable"), timed(channel, "load"):
        if job["model"]:
            model_files.check(job["model"])
        inputs = engine.read()
    with failing_as("shape-unsupported"):
        if model_shapes.plan(inputs, job):
            engine.reshape(inputs)
        engine.set_types(inputs)
    feed = Feed(inputs, job)
    frames = [model_shapes.frames(inputs, turn, job) for turn in range(feed.turns)]
    batch = frames[0] if len(set(frames)) == 1 else None
    channel.send("facts", inputs=model_shapes.describe(inputs), batch=batch)

    channel.enter("compile")
    in_turn = (job["api"] or ("sync" if job["hint"] == "latency" else "async")) == "sync"
    with timed(channel, "compile"):
        engine.compile(in_turn)
    requests = engine.prepare(feed)
    channel.send("facts", requests=requests, **engine.facts())
    if job["iterations"] == 0:
        return

    if not job["skip_warmup"]:
        channel.enter("first-inference")
        with timed(channel, "first_inference"):
            engine.warm_up()

    channel.enter("measure")
    meter = Meter(channel, job, frames, requests)
    engine.measure(meter)
    meter.report()

    channel.enter("shutdown")
    facts = engine.facts()  # AUTO may have moved the model
    channel.send("facts", **facts)
    set_up = {"API": "sync" if in_turn else "async", "batch size": batch, "requests": requests}
    ov_reports.publish(job, engine, meter, {**facts, **set_up}, channel.timings_ms)


def _engine(job: dict[str, Any]) -> Any:
    import ov_runtime

    if ov_runtime.ov is None:
        from ov_engine_2021 import OpenVino2021Session

        return OpenVino2021Session(job)
    from ov_engine import OpenVinoSession

    return OpenVinoSession(job)


if __name__ == "__main__":
    serve(benchmark)
