"""A long run's logs stay small and still cover all of it."""

import json
import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.model.run import Sample
from accelmon.runs import output, thinning


def write_thinned(path, lines, max_bytes, thinner):
    for start in range(0, len(lines), 20):
        with path.open("ab") as file:
            file.writelines(lines[start : start + 20])
        if path.stat().st_size > max_bytes:
            thinning.thin(path, max_bytes, thinner)
            assert path.stat().st_size < 0.8 * max_bytes
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("seed", range(5))
def test_merged_samples_keep_the_work_and_the_span(tmp_path, seed):
    chance, samples, reached_s = random.Random(seed), [], 0
    for _ in range(5000):
        reached_s += chance.choice([0.5] * 200 + [30])
        samples.append(Sample(measured_s=reached_s, fps=chance.randint(0, 900)))
    lines = list(map(thinning.sample_line, samples))

    kept = write_thinned(tmp_path / "log", lines, 20_000, thinning.merge_samples)

    def work(points):
        return sum(fps * (end - start) for (start, _), (end, fps) in pairwise([(0, 0), *points]))

    points = [(sample["measured_s"], sample["fps"]) for sample in kept]
    assert work(points) == pytest.approx(work([(s.measured_s, s.fps) for s in samples]), rel=1e-4)
    assert points[-50:] == [(s.measured_s, s.fps) for s in samples[-50:]]


@pytest.mark.parametrize("jump_s", [-1e9, -3600, 0, 1e9])
def test_a_jump_of_the_clock_or_a_torn_line_costs_no_part_of_the_span(tmp_path, jump_s):
    records = [{"time": 5 * n + jump_s * (n > 700), "n": n} for n in range(5000)]
    lines = [json.dumps(record).encode() + b"\n" for record in records]
    lines[300] = b'{"time": 15\n'

    kept = write_thinned(tmp_path / "log", lines, 20_000, thinning.pick_readings)

    assert max(b["n"] - a["n"] for a, b in pairwise([{"n": 0}, *kept])) < 60


@given(st.lists(st.tuples(st.integers(0, 3 * output.PART_BYTES), st.booleans()), max_size=5))
def test_the_same_output_is_kept_however_late_the_disk_takes_it(tmp_path_factory, writes):
    folder, whole = tmp_path_factory.mktemp("run"), b""
    writer = output.OutputWriter(folder)

    for number, (size, flushes) in enumerate(writes):
        writer.add(data := bytes([number]) * size)
        whole += data
        if flushes:
            writer.flush()
    writer.flush()

    parts = [whole[at : at + output.PART_BYTES] for at in range(0, len(whole), output.PART_BYTES)]
    expected = {f"output.{n}.log": p for n, p in enumerate(parts) if not 0 < n < len(parts) - 2}
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == expected
    for path in folder.iterdir():
        path.unlink()
