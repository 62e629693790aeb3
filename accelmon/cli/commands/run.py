"""Supervise any program: keep its output, read its progress and watch it for hangs."""

from argparse import REMAINDER, ArgumentParser, Namespace

from accelmon.cli.options import job
from accelmon.jobs import building
from accelmon.model.errors import UserError
from accelmon.model.job import Program


def configure(parser: ArgumentParser) -> None:
    parser.usage = "accelmon run [options] -- CMD [ARGUMENT ...]"
    parser.add_argument(
        "--device", metavar="D", help="the device to queue for, such as MYRIAD or cuda:0"
    )
    job.configure(parser, Program, leaving_out=("device",))
    parser.add_argument("command", nargs=REMAINDER, metavar="CMD", help="never run through a shell")


def execute(arguments: Namespace) -> int:
    from accelmon.cli.following import follow

    values, command = job.values(arguments), job.command(arguments)
    try:
        return follow.start(building.build(values, command), arguments)
    except building.OptionError as error:
        if error.option.field == "device":  # its flag here is not the table's -d
            raise UserError(f"--device: {error.reason}") from None
        raise
