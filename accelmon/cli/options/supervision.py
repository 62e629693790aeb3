"""What `bench` and `run` share: the flags for supervision, and starting the run."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from accelmon.cli import descriptors, exit_codes, output
from accelmon.cli.options import values
from accelmon.model.job import MAX_DURATION_S, Job


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--detach", action="store_true", help="print the run and return at once")
    parser.add_argument(
        "--kill-after",
        type=values.seconds(0, MAX_DURATION_S),
        metavar="S",
        help="end the run once it has been stalled this long (default: only warn)",
    )
    parser.add_argument(
        "--longest-pause",
        type=values.seconds(1, MAX_DURATION_S),
        metavar="S",
        help="pauses between results up to this long are normal, and no stall",
    )
    parser.add_argument(
        "--share", action="store_true", help="do not queue behind your other runs on the device"
    )


def with_flags(arguments: Namespace, job: Job) -> Job:
    return replace(
        job,
        share=arguments.share,
        kill_after_s=arguments.kill_after,
        longest_pause_s=arguments.longest_pause,
    )


def execute(arguments: Namespace, job: Job) -> int:
    from accelmon.cli.following.follow import follow
    from accelmon.runs import control
    from accelmon.runs.store import RunStore

    job = with_flags(arguments, job)
    if not arguments.detach:
        return follow(job, arguments.format)
    lent = control.Follower(inherited=descriptors.inherited() if job.program else ())
    run = control.start(RunStore(), job, lent)
    if arguments.format != "table":
        output.print_run(run, arguments.format)
    else:
        output.print_line(f"Run {run.id}: {run.name}")
        output.note(
            f"`accelmon show {run.id}` tells how it goes; `accelmon stop {run.id}` ends it."
        )
    return exit_codes.DONE
