"""The worker scripts' parts, imported as the scripts import them."""

import math
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

sys.path.append(str(Path(__file__).parent.parent / "accelmon/workers"))

import ov_inputs
import ov_squeezenet
from ov_runtime import ov
from worker_channel import JobError
from worker_meter import LatencyHistogram


def test_the_built_in_model_is_squeezenet_1_1_with_the_same_weights_each_time():
    def weights(model):
        constants = (op for op in model.get_ordered_ops() if op.get_type_name() == "Constant")
        return np.concatenate([c.data.ravel() for c in constants if c.data.dtype == np.float32])

    model = ov_squeezenet.build()

    pools = [op for op in model.get_ordered_ops() if op.get_type_name() == "MaxPool"]
    assert [pool.get_output_shape(0)[2] for pool in pools] == [56, 28, 14]
    assert weights(model).size == 1_235_496
    assert np.array_equal(weights(model), weights(ov_squeezenet.build()))
    image = np.random.default_rng(0).uniform(0, 255, (1, 3, 227, 227)).astype(np.float32)
    scores = ov.Core().compile_model(model, "CPU")(image)[0]
    assert scores.shape == (1, 1000)
    assert scores.sum() == pytest.approx(1, abs=0.01)


@given(st.lists(st.lists(st.floats(0.001, 1e6), min_size=1), min_size=1))
def test_percentiles_are_within_a_thousandth_of_the_exact_ones(batches):
    histogram = LatencyHistogram()
    for batch in batches:
        histogram.add(batch)

    exact = sorted(value for batch in batches for value in batch)
    summary = histogram.summary_ms()
    assert (summary["min"], summary["max"]) == (exact[0], exact[-1])
    for percent in (50, 90, 99):
        rank = math.ceil(len(exact) * percent / 100)
        assert summary[f"p{percent}"] == pytest.approx(exact[rank - 1], rel=0.00101)


@given(
    st.dictionaries(
        st.from_regex(r"[a-z_][\w/:.]{0,8}", fullmatch=True),
        st.lists(st.integers(1, 4096), min_size=1, max_size=5),
        min_size=1,
    )
)
def test_shapes_read_back_as_written(shapes):
    text = ", ".join(f"{name}{sizes}" for name, sizes in shapes.items())

    assert ov_inputs.parse_shapes(text, list(shapes)) == shapes


@pytest.mark.parametrize("text", ["1,3", "[1,3", "[]", "[0]", "[-1]", "[?]", "[1][2]", "other[1]"])
def test_a_bad_shape_is_refused_with_advice(text):
    with pytest.raises(JobError) as refusal:
        ov_inputs.parse_shapes(text, ["image"])

    assert refusal.value.fix


def test_latencies_that_a_clock_change_made_up_are_left_out():
    histogram = LatencyHistogram()

    histogram.add([5, -86_400_000, 3_600_000, 7], possible_ms=1000)

    assert [histogram.summary_ms()[name] for name in ("min", "mean", "max")] == [5, 6, 7]
