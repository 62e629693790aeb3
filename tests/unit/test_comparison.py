"""Whether one run is faster than another, under made-up noise."""

import random
from dataclasses import replace

import pytest

from accelmon.diagnose.comparison import compare
from accelmon.model.job import DEFAULT_JOB
from accelmon.model.run import Run, Sample

RUN = Run(
    id="1", name="m", state="finished", host="h", job=DEFAULT_JOB, start_time=0, update_time=0
)


def measured(rates):
    samples = [Sample(measured_s=at / 2, fps=fps) for at, fps in enumerate(rates, 1)]
    return [(replace(RUN, throughput_fps=sum(rates) / len(rates)), samples)]


def drifting(noise, count, spread, memory):
    """One machine's speed over time: each value keeps `memory` of the one before."""
    level = noise.gauss(0, spread)
    for _ in range(count):
        level = memory * level + noise.gauss(0, spread * (1 - memory**2) ** 0.5)
        yield 100 * 2.718**level


@pytest.mark.parametrize(("spread", "memory"), [(0.1, 0.5), (0.1, 0.8), (0.05, 0.9), (0.25, 0.8)])
@pytest.mark.parametrize("count", [10, 60])
def test_identical_runs_on_a_noisy_machine_show_no_clear_difference(spread, memory, count):
    noise, verdicts = random.Random(1), []
    for _ in range(200):
        rates = list(drifting(noise, 2 * count + 4, spread, memory))
        verdicts.append(compare(measured(rates[:count]), measured(rates[-count:])).verdict)

    assert verdicts.count("no clear difference") >= 180


@pytest.mark.parametrize("count", [4, 10, 60])
def test_a_fifth_slower_on_a_quiet_machine_is_found(count):
    noise = random.Random(2)
    for _ in range(200):
        rates = list(drifting(noise, 2 * count, 0.015, 0.5))
        slower = [0.8 * rate for rate in rates[count:]]

        assert compare(measured(rates[:count]), measured(slower)).verdict == "slower"


def test_requests_in_flight_at_the_ends_are_not_noise():
    steady, slower = measured([46, 50, 50, 50, 50, 54]), measured([36, 40, 40, 40, 40, 45])

    assert compare(steady, slower).verdict == "slower"
