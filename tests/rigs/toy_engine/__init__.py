"""An engine whose inferences are short naps. A test copies this to accelmon/jobs/engines/toy/."""

from pathlib import Path

from accelmon.jobs.engines.record import Engine

ENGINE = Engine(
    title="Toy Engine",
    worker=Path(__file__).with_name("bench_toy.py"),
    options=frozenset({"duration_s", "iterations"}),
    built_in_work="toy naps",
    default_device="PILLOW",
    offered_devices=lambda _: ["PILLOW"],
)
