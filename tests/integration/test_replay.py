"""Playing a recording in the dashboard."""

import gzip
import json
import random
import time
from dataclasses import replace

from tests.rigs.history import SMALL, START_TIME
from tests.rigs.pilot import playing
from tests.rigs.recordings import CONTENT, LINES, STORED, TIMES, record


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
        await screen.press("enter")
        await screen.wait_for("Run 1 ━")
        assert "rerun" not in screen.text()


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
    async with playing(machine, tmp_path / "file", size=(160, 48)) as screen:
        player, shown = screen.app.state.player, set()
        player.toggle_pause()
        for _ in range(2 * len(lines)):  # one more step for each gap
            player.step(1)
            await screen.wait_for_true(lambda: not player.seeking)
            screen.app.screen.update()
            shown.add(player.view.frame.position)
        assert len(shown) > 60
        await screen.wait_for("REPLAY")


async def test_a_replay_goes_back_by_event_by_time_and_by_playing(machine, tmp_path):
    (path := tmp_path / "night.gz").write_bytes(gzip.compress(CONTENT))
    async with playing(machine, path, size=(120, 35)) as screen:
        state = screen.app.state
        await screen.press("space", "e", "e")
        await screen.wait_for("(?s)Run 1 stalled for 3.1 s.*paused")
        stalled = screen.text()
        await screen.press("]")
        await screen.wait_for("(?s)No data after .*run 1 stopped")
        await screen.press("g", *"soon", "enter")
        await screen.wait_for("'soon' is not a time")
        await screen.press("ctrl+u", *time.strftime("%H:%M:%S", time.localtime(TIMES[9] + 1)))
        await screen.press("enter")
        await screen.wait_for_true(lambda: screen.text() == stalled)
        await screen.press("E")
        await screen.wait_for("stalled", present=False)
        await screen.wait_for("run 1 started")
        before = TIMES.index(state.snapshot.time)
        await screen.press("comma")
        await screen.wait_for_true(lambda: state.snapshot.time == TIMES[before - 1])
        await screen.press("v", *"++++++")
        await screen.wait_for("at the start")
        assert (state.snapshot.time, await state.player.history(None)) == (TIMES[0], ())


async def test_a_gap_reads_as_a_gap_in_both_directions(machine, tmp_path):
    times = (0, 1, 2, 7200, 7201)
    path = record(tmp_path / "file", [replace(SMALL, time=START_TIME + each) for each in times])
    since, until = (time.strftime("%H:%M:%S", time.localtime(START_TIME + t)) for t in (2, 7200))
    async with playing(machine, path) as screen:
        await screen.press("space", "]")
        await screen.wait_for(gap := f"No data from .*{since} to .*{until}")
        await screen.press("]")
        await screen.wait_for(f"(?s)no problems.*paused.*{until}")
        await screen.press("comma")
        await screen.wait_for(gap)
        await screen.press("comma")
        await screen.wait_for(f"(?s)no problems.*paused.*{since}")
