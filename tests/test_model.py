"""The JSON form, and the pure state machines that feed it."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.model import codec
from accelmon.model.device import Device, UsbLink
from accelmon.model.job import Job
from accelmon.model.run import Run
from accelmon.probes.sticks import Sighting, StickTracker
from accelmon.runs.progress import Progress

RUN = Run(
    id="1",
    name="m",
    state="running",
    host="h",
    job=Job(),
    device="CPU",
    start_time=1,
    update_time=1,
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.text(st.characters()))
def test_any_name_survives_the_round_trip(name):
    name = name.encode(errors="replace").decode() + "\udcff"  # as a file name that is not UTF-8
    job = Job(model=name)

    assert codec.convert(codec.parse(codec.to_json(job)), Job) == job


def test_new_fields_are_ignored_and_numbers_that_are_not_finite_are_unknown():
    text = (
        '{"id": "a", "kind": "gpu", "state": "ok", "power_w": NaN, "util_percent": 1e999, "x": 1}'
    )

    assert codec.convert(codec.parse(text), Device) == Device(id="a", kind="gpu", state="ok")


@given(
    st.sampled_from(["phase", "facts", "error", "progress", "other"]),
    st.dictionaries(
        st.sampled_from(["phase", "batch", "inferences", "measured_s", "latency_ms", "versions"]),
        JSON_VALUES,
    ),
)
def test_no_message_from_a_worker_can_spoil_a_status(kind, fields):
    progress = Progress(RUN, 0)

    with contextlib.suppress(ValueError):
        progress.take(json.dumps({"kind": kind, **fields}).encode(), 1)

    assert codec.convert(codec.parse(codec.to_json(progress.run)), Run) == progress.run


def test_the_live_rate_covers_the_last_window_and_the_mean_covers_the_run():
    progress = Progress(RUN, 0)
    progress.take(b'{"kind": "facts", "batch": 2}', 0)

    def report(inferences, measured_s):
        fields = {"inferences": inferences, "measured_s": measured_s, "latency_ms": {}}
        return progress.take(json.dumps({"kind": "progress", **fields}).encode(), measured_s)

    assert (report(100, 1).fps, report(110, 2).fps) == (200, 20)
    assert report(111, 2.001) is None
    assert progress.run.current_fps == 20
    assert progress.run.throughput_fps == pytest.approx(222 / 2.001)


@given(
    st.lists(st.dictionaries(st.sampled_from(["1-2", "1-10"]), st.sampled_from(["2485", "f63b"])))
)
def test_a_stick_once_seen_stays_listed_and_keeps_its_model(looks):
    tracker, seen, seen_in_rom = StickTracker(), set(), set()
    for look in looks:
        sightings = [Sighting(p, UsbLink(path=p, product_id=id_)) for p, id_ in look.items()]
        sticks = tracker.update(sightings, 0)

        seen |= set(look)
        seen_in_rom |= {port for port in look if look[port] == "2485"}
        assert [stick.id for stick in sticks] == sorted(seen, key=len)
        for stick in sticks:
            assert (
                stick.state
                == {"2485": "idle", "f63b": "booted", None: "missing"}[look.get(stick.id)]
            )
            assert stick.name == ("Myriad X" if stick.id in seen_in_rom else "Myriad")


def test_every_field_is_written_even_if_it_was_absent_when_read():
    device = codec.convert({"id": "a", "kind": "gpu", "state": "ok"}, Device)

    assert json.loads(codec.to_json(device))["power_w"] is None
