"""List runs, newest first."""

import gc
from argparse import ArgumentParser, Namespace

from accelmon.cli import exit_codes, output
from accelmon.cli.options import values
from accelmon.text import exports


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--limit", type=values.count(10**9), metavar="N", help="only the newest N")
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    from accelmon.runs.store import RunStore

    gc.disable()  # nothing here is garbage, and looking for it costs a long history a third
    store = RunStore()
    listing = store.read_all(store.ids()[: arguments.limit])
    for finding in listing.findings:
        output.note(f"accelmon: {finding.title}: {finding.evidence[0]}")
    if output.export(arguments.format, listing, lambda: exports.of_runs(listing.runs)):
        return exit_codes.DONE
    if listing.runs:
        output.print_runs(listing.runs)
    elif not listing.findings:
        print("No runs yet. `accelmon bench` starts one.")
    return exit_codes.DONE
