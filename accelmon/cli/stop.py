"""Stop a run, keep its result, and return once it has ended."""

import time
from argparse import ArgumentParser, Namespace

from accelmon.cli import exit_codes, output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")


def execute(arguments: Namespace) -> int:
    from accelmon.cli.follow import LOOK_EVERY_S
    from accelmon.runs import control
    from accelmon.runs.store import RunStore

    store = RunStore()
    if not store.read(arguments.id).active:
        output.note(f"Run {arguments.id} had already ended.")
    control.request_stop(store, arguments.id)
    while (run := store.read(arguments.id)).active:
        time.sleep(LOOK_EVERY_S)
    output.print_run(run, as_json=arguments.json)
    return exit_codes.DONE
