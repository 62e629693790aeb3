"""Show one run in full."""

from argparse import ArgumentParser, Namespace

from accelmon.cli import exit_codes, output
from accelmon.text import facts

_OUTPUT_LINES = 20


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")


def execute(arguments: Namespace) -> int:
    from accelmon.runs.output import last_lines
    from accelmon.runs.store import RunStore

    store = RunStore()
    run = store.read(arguments.id)
    folder = store.folder(run.id).path
    lines = last_lines(folder, _OUTPUT_LINES)
    if arguments.json:
        output.print_json(run, folder=str(folder), output=lines)
    else:
        extra = [facts.GAP, ("Folder", str(folder)), *facts.listed("Output", lines)]
        output.print_facts([("Run", run.id), *facts.of_run(run), *extra])
    return exit_codes.DONE
