"""Parse the command line and run one command. Each imports what it needs only when it runs."""

import argparse
import io
import os
import signal
import sys

from accelmon import __version__
from accelmon.cli import (
    bench,
    dashboard,
    exit_codes,
    output,
    prune,
    recover,
    run,
    runs,
    show,
    snapshot,
    stop,
)
from accelmon.model.errors import UserError

_COMMANDS = (snapshot, bench, run, runs, show, stop, prune, recover)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="accelmon",
        description="Watch inference accelerators and benchmark them. "
        "With no command, open the dashboard.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"accelmon {__version__}")
    dashboard.configure(parser)
    parser.set_defaults(execute=dashboard.execute, json=False)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in _COMMANDS:
        name, summary = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.configure(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.set_defaults(execute=module.execute)
    return parser


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # for locales that lack our symbols
    arguments = build_parser().parse_args()
    try:
        code: int = arguments.execute(arguments)
        sys.stdout.flush()
    except UserError as error:
        output.note(f"accelmon: {error}")
        if arguments.json:
            output.print_json(error=str(error))
        return exit_codes.BAD_INPUT
    except KeyboardInterrupt:
        return exit_codes.INTERRUPTED
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again
        if isinstance(error, BrokenPipeError):  # as in `accelmon runs | head`
            return exit_codes.of_signal(signal.SIGPIPE)
        output.note(f"accelmon: {error}")
        return exit_codes.BAD_INPUT
    return code
