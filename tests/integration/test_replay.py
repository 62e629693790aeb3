"""Playing recordings. The stored one was written by version 0.1.0, and must always open."""

import gzip
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.model.errors import UserError
from accelmon.sources import methods
from accelmon.sources.recording import Recording
from accelmon.sources.replay import ReplaySource
from tests.rigs import CHECKOUT
from tests.rigs.pilot import playing

STORED = CHECKOUT / "tests/stored/recording-1.jsonl"
CONTENT = STORED.read_bytes()
LINES = CONTENT.splitlines(keepends=True)
TIMES = [json.loads(line)["time"] for line in LINES]


def times_in(path, content):
    path.write_bytes(content)
    recording = Recording(str(path))
    return [snapshot.time for snapshot in (recording.first, *iter(recording.next, None))]


async def test_the_stored_recording_plays_jumps_and_refuses_actions(machine):
    async with playing(machine, STORED) as screen:
        await screen.press("space")
        await screen.wait_for("(?s)REPLAY +edge-01.*paused 1×")
        await screen.press("e")
        await screen.wait_for("(?s)run 1 started.*paused")
        await screen.press("e")
        await screen.wait_for("Run 1 stalled for 3.1 s")
        # Seconds of the recording, although they passed in an instant.
        assert " ▂▂▆▆▆▆▆▆▁ " in screen.text()
        assert screen.app.state.snapshot.time == TIMES[9]
        await screen.press("s")
        await screen.wait_for("this is a replay")
        await screen.press("+", "+", "+", "space")
        await screen.wait_for("(?s)stopped.*50 FPS ┤.* ended ")
        assert screen.app.state.player.speed == 8
        await screen.press("h")
        await screen.wait_for("(?s)REPLAY.*History.*▸1 .*stopped")


async def test_a_replay_refuses_every_request_that_it_cannot_answer_itself():
    player = ReplaySource(Recording(str(STORED)))
    for name in methods.of_source().keys() - {"history", "samples", "output", "run", "sweep"}:
        parameters = list(methods.of_source()[name].signature.parameters)[1:]
        with pytest.raises(UserError, match="this is a replay"):
            await getattr(player, name)(**dict.fromkeys(parameters))


@pytest.mark.parametrize(
    ("content", "times"),
    [
        (b"\xef\xbb\xbf" + CONTENT.replace(b"\n", b"\r\n"), TIMES),
        (CONTENT.decode().encode("utf-16"), TIMES),
        (gzip.compress(CONTENT), TIMES),
        (gzip.compress(CONTENT, 0)[:-50], TIMES[:-1]),
        (CONTENT[:-50], TIMES[:-1]),
        (b"Welcome\n" + LINES[0] + b"\xff\0{\n" + LINES[1][:99] + LINES[2], TIMES[0:3:2]),
        (CONTENT.replace(b'"host":', b'"added_later":[1],"host":'), TIMES),
    ],
    ids=["windows", "powershell", "gzip", "cut gzip", "cut", "garbled", "later fields"],
)
def test_a_file_plays_as_far_as_it_goes(tmp_path, content, times):
    assert times_in(tmp_path / "file", content) == times


@given(st.integers(0, len(LINES[1]) - 1), st.binary(max_size=8))
def test_damage_to_a_line_costs_only_that_line(tmp_path_factory, at, damage):
    content = LINES[0] + LINES[1][:at] + damage + b"\n" + LINES[2]
    times = times_in(tmp_path_factory.getbasetemp() / "damaged", content)
    assert (times[0], times[-1]) == (TIMES[0], TIMES[2])


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "holds no snapshot"), (b"\x1f\x8bxx", "holds no"), (b'{"schema":2}', "has schema 2")],
)
def test_what_is_no_recording_is_refused(tmp_path, content, words):
    with pytest.raises(UserError, match=words):
        times_in(tmp_path / "file", content)


def spoiled(value, chance):
    if isinstance(value, dict):
        return {k: v if k == "schema" else spoiled(v, chance) for k, v in value.items()}
    if isinstance(value, list):
        return [spoiled(item, chance) for item in value]
    if type(value) in (int, float) and chance.random() < 0.15:
        floats = [1e308, -1e308, 5e-324, 1e-9] * isinstance(value, float)
        return chance.choice([0, -1, 2**53, 10**30, *floats])
    return chance.choice(["1", "1", "²", "9" * 5000]) if value == "1" else value


async def test_impossible_values_do_not_crash_the_screen(machine, tmp_path):
    chance, snapshot = random.Random(1), json.loads(LINES[7])
    snapshot["devices"][0]["processes"] = [{"pid": 5, "run_id": "1", "memory_bytes": 9}]
    benchmark = snapshot["runs"][0] | {"job": {"benchmark": {"duration_s": 30.0}}}
    variants = (snapshot, snapshot | {"runs": [benchmark]})
    lines = [json.dumps(spoiled(variants[n % 2], chance)) for n in range(80)]
    (tmp_path / "file").write_text("\n".join(lines))
    recording = Recording(str(tmp_path / "file"))
    async with playing(machine, STORED, size=(160, 48)) as screen:
        await screen.press("space")
        snapshots = list(iter(recording.next, None))
        for snapshot in snapshots:
            screen.app.state.player._remember(snapshot)
            screen.app.state.take(snapshot)
            screen.app.screen.update()
            await screen.pilot.pause(0)
        assert len(snapshots) > 60
        await screen.wait_for("REPLAY")
