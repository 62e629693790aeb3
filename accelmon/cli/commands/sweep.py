"""Run a grid of devices, batches, hints and streams, for a benchmark or any command."""

from argparse import REMAINDER, ArgumentParser, Namespace
from dataclasses import replace

from accelmon.cli import output
from accelmon.cli.commands import run
from accelmon.cli.options import bench_flags, supervision, values
from accelmon.jobs import grid, options
from accelmon.model.errors import UserError
from accelmon.model.job import Job

_AXES = {
    "devices": ("-d --device --devices --target_device", "such as CPU,GPU; AUTO:GPU,CPU is one"),
    "batches": ("-b --batch --batches --batch_size", "such as 1,2,4"),
    "hints": ("-hint --hint --hints --perf_hint", "such as latency,throughput"),
    "streams": ("-nstreams --streams --number_streams", "such as 1,2"),
}
_CELL_DURATION_S = 10.0


def configure(parser: ArgumentParser) -> None:
    parser.usage = (
        "accelmon sweep [-d LIST] [-b LIST] [options] [-- CMD ... {device} ... {batch} ...]"
    )
    for axis, (names, example) in _AXES.items():
        parser.add_argument(
            *names.split(),
            dest=f"grid_{axis}",
            action="extend",
            nargs="+",
            default=[],
            metavar="LIST",
            help=example,
        )
    parser.add_argument(
        "--repeat",
        type=values.count(10**4),
        default=1,
        metavar="N",
        help="go through the grid N times, and count the outcomes",
    )
    bench_flags.configure(parser, leaving_out=("batch", "hint", "streams"))
    run.add_stall_after(parser)
    supervision.configure(parser)
    output.add_format(parser)
    parser.add_argument(
        "command", nargs=REMAINDER, metavar="CMD", help="sweep this instead of a benchmark"
    )


def execute(arguments: Namespace) -> int:
    from accelmon.cli.following import follow_sweep

    sweep = grid.parse(
        **{axis: " ".join(getattr(arguments, f"grid_{axis}")) for axis in _AXES},
        repeat=arguments.repeat,
    )
    benchmark = bench_flags.benchmark(arguments)
    if not arguments.command:
        if "duration_s" not in arguments and benchmark.duration_s:
            benchmark = replace(benchmark, duration_s=_CELL_DURATION_S)
        job = Job(benchmark=benchmark, sweep=sweep)
    elif given := options.given(benchmark):
        raise UserError(f"{given[0].name} is for a benchmark, not for a command")
    else:
        job = Job(program=run.program(arguments), sweep=sweep)
    return follow_sweep.start(supervision.with_flags(arguments, job), arguments)
