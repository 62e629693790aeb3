"""Supervise any program: keep its output, read its progress and watch it for hangs."""

from argparse import REMAINDER, ArgumentParser, Namespace

from accelmon.cli.options import supervision, values
from accelmon.model.job import DEFAULT_STALL_AFTER_S, MAX_DURATION_S, Job, Program


def configure(parser: ArgumentParser) -> None:
    parser.usage = "accelmon run [options] -- CMD [ARGUMENT ...]"
    parser.add_argument(
        "--device", metavar="D", help="what it uses, such as MYRIAD or cuda:0; runs on it queue"
    )
    add_stall_after(parser)
    supervision.configure(parser)
    parser.add_argument("command", nargs=REMAINDER, metavar="CMD", help="never run through a shell")


def execute(arguments: Namespace) -> int:
    return supervision.execute(arguments, Job(device=arguments.device, program=program(arguments)))


def add_stall_after(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--stall-after",
        type=values.seconds(0.5, MAX_DURATION_S),
        default=DEFAULT_STALL_AFTER_S,
        metavar="S",
        help="no output and no work for this long is a stall (default %(default)s)",
    )


def program(arguments: Namespace) -> Program:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    return Program(arguments=tuple(command), stall_after_s=arguments.stall_after)
