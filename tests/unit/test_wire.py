"""What travels between two hosts arrives whole, and only once."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.model import codec
from accelmon.model.run import Sample
from accelmon.model.snapshot import Snapshot
from accelmon.sources import wire
from tests.rigs.recordings import LINES

SNAPSHOTS = [codec.read(line, Snapshot) for line in LINES]


def test_snapshots_survive_the_wire_and_what_is_unchanged_travels_once():
    packer, unpacker = wire.Packer(), wire.Unpacker()
    odd_name = replace(SNAPSHOTS[-1], host="caf\udce9")
    for snapshot in [*SNAPSHOTS, odd_name]:
        line = codec.to_json(packer.snapshot(snapshot))
        assert unpacker.snapshot(codec.parse(line)) == snapshot
        assert "null" not in line
    assert len(line) < len(codec.to_json(odd_name)) / 10


@given(st.lists(st.lists(st.integers(-1, 6), max_size=8), max_size=5))
def test_any_series_survives_the_wire_but_for_impossible_items(rounds):
    packer, unpacker, hint = wire.Packer(), wire.Unpacker(), tuple[Sample, ...]
    for rates in rounds:
        samples = tuple(Sample(measured_s=1, fps=rate) for rate in rates)
        packed = codec.parse(codec.to_json(packer.value("samples", samples, hint)))
        assert unpacker.value("samples", packed, hint) == tuple(s for s in samples if s.fps >= 0)


def test_a_short_line_cannot_multiply_what_was_sent_before():
    unpacker = wire.Unpacker()
    unpacker.value("output", ["a", "b"], tuple[str, ...])
    with pytest.raises(ValueError, match="never sent"):
        unpacker.value("output", [{"same": [0, 2]}] * 2, tuple[str, ...])
