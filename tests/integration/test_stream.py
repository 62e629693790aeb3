"""`stream`, plain and served."""

import json
import shlex
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.model import codec
from accelmon.model.run import Sample
from accelmon.model.snapshot import Snapshot
from accelmon.sources import wire
from tests.rigs import CHECKOUT

RECORDING = CHECKOUT / "tests/stored/recording-1.jsonl"
SNAPSHOTS = [codec.read(line, Snapshot) for line in RECORDING.read_bytes().splitlines()]


def test_stream_into_head_ends_quietly_and_is_a_recording(machine):
    machine.sysroot.pci("0000:03:00.0", "8086:56a0", "i915")
    pipeline = f"{shlex.join(machine.command)} stream --interval 0.1 | head -3 > taken"
    options = {"env": machine.environment, "cwd": machine.home, "capture_output": True}
    assert subprocess.run(pipeline, shell=True, check=True, **options).stderr == b""
    lines = [json.loads(line) for line in (machine.home / "taken").read_text().splitlines()]
    assert [(line["schema"], line["devices"][0]["id"]) for line in lines] == [
        (1, "0000:03:00.0")
    ] * 3
    machine.command = machine.command[:1]
    assert "0000:03:00.0" in machine.run("--replay", "taken").stdout


def test_only_the_protocols_requests_are_served_and_readonly_refuses_actions(machine):
    machine.sysroot.write({})
    job = {"program": {"arguments": ["true"]}}
    requests = [
        ("check", {"job": job}),
        ("start", {"job": job}),
        ("settled_snapshot", {}),
        ("_act", {"work": 1}),
        ("history", {"most": "all"}),
        ("history", {}),
    ]
    lines = [
        json.dumps({"id": n, "method": m, "arguments": a}) for n, (m, a) in enumerate(requests)
    ]
    said = machine.run("stream", "--serve", "--readonly", input="\n".join(["{junk", *lines])).stdout
    replies = {m["reply"]: m for m in map(json.loads, said.split("\n")[1:-1]) if "reply" in m}
    assert replies[0]["result"]["program"]["cwd"] == str(machine.home)
    assert "--readonly forbids" in replies[1]["error"]
    assert all("does not take this" in replies[n]["error"] for n in range(2, 6))
    assert not machine.status(1)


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
