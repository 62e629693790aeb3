"""Playing a recording in the dashboard."""

import json
import random

from accelmon.sources.recording import Recording
from tests.rigs.pilot import playing
from tests.rigs.recordings import LINES, STORED, TIMES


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
