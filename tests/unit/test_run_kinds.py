"""Every kind of run, in every state, is worded, recorded and packed for SSH."""

from typing import get_args

import pytest

from accelmon.cli import output, progress
from accelmon.cli.following.follow_sweep import print_sweep
from accelmon.jobs import options
from accelmon.jobs.engines import ENGINES
from accelmon.model import codec, sweep
from accelmon.model.job import Benchmark, Job, Sweep
from accelmon.model.run import Phase, Run, RunState
from accelmon.sources import wire
from accelmon.sources.recording import Recording
from accelmon.sources.vetting import vetted
from accelmon.text import exports
from tests.rigs.recordings import record
from tests.rigs.run_kinds import every_run, snapshot_of

RUNS = every_run()


def test_the_examples_leave_out_no_state_phase_engine_or_flag():
    benchmarks = [run.job.benchmark for run in RUNS if run.job.benchmark]
    assert {(run.state, run.phase) for run in RUNS} == {
        (state, phase) for state in get_args(RunState) for phase in get_args(Phase)
    }
    assert {benchmark.engine for benchmark in benchmarks} > set(ENGINES)
    assert {flag for each in benchmarks for flag in options.given(each)} == set(
        options.owned_by(Benchmark)
    )
    for name in Run.__dataclass_fields__.keys() - {"id"}:
        assert any(getattr(run, name) != getattr(RUNS[0], name) for run in RUNS), name


def test_each_passes_whole_through_a_recording_and_the_wire(tmp_path):
    snapshots = [snapshot_of(*RUNS[at : at + 20]) for at in range(0, len(RUNS), 20)]
    recording = Recording(str(record(tmp_path / "file", snapshots)))
    packer, unpacker = wire.Packer(), wire.Unpacker()
    replayed = [recording.first, *iter(recording.next, None)]
    for snapshot, played in zip(snapshots, replayed, strict=True):
        received = unpacker.snapshot(codec.parse(codec.to_json(packer.snapshot(snapshot))))
        for run, *copies in zip(snapshot.runs, played.runs, received.runs, strict=True):
            assert copies == [run, run]


@pytest.mark.parametrize(
    "job",
    [
        Job(benchmark=Benchmark(duration_s=0)),
        Job(sweep=Sweep(repeat=0)),
        Job(sweep=Sweep(batches=tuple(range(999)), streams=tuple(map(str, range(999))))),
    ],
)
def test_a_job_that_cannot_be_true_is_still_dropped(job):
    assert vetted(job) == Job()


def test_the_commands_word_each(capsys):
    for run in RUNS:
        output.print_run(run, "table")
        output.print_runs([run])
        progress.ProgressLine().show(run)
        print(*progress.RunNotices().new_lines(run), exports.as_csv(exports.of_runs([run])))
        if run.job.sweep:
            print_sweep(sweep.result([run]))
        assert run.state in capsys.readouterr().out
