"""The figures beside a run's graph."""

import pytest

from accelmon.model.job import Benchmark, Job
from accelmon.model.run import Run
from accelmon.ui.panes import run_graph


@pytest.mark.parametrize(
    ("engine", "shown"), [("openvino", {"hint", "streams", "requests"}), ("opencl", set())]
)
def test_only_the_settings_that_the_engine_takes_are_shown(engine, shown):
    job = Job(benchmark=Benchmark(engine=engine))
    run = Run(id="1", name="x", host="h", job=job, state="finished", start_time=0, update_time=0)

    words = " ".join(map(str, run_graph.draw(run, (), (), 120, 30))).split()

    assert {"hint", "streams", "requests"}.intersection(words) == shown
