"""Say why a device, or a program, can't work here, and how to fix it."""

import os
from argparse import ArgumentParser, Namespace

from accelmon.cli import exit_codes, output
from accelmon.cli.commands import snapshot
from accelmon.cli.options import machine
from accelmon.model.errors import UserError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--binary",
        metavar="PATH",
        help="also check this program's libraries and CUDA code; it is not run",
    )
    parser.add_argument(
        "--bundle",
        metavar="FILE",
        help="write a .tar.gz for a forum, without names or serial numbers",
    )
    machine.configure(parser)


def execute(arguments: Namespace) -> int:
    from accelmon.inspection import doctor
    from accelmon.text import checkup as checkup_text

    root = machine.root(arguments)
    if arguments.bundle is not None:
        _check_bundle_path(arguments.bundle)
    binary = (
        None
        if arguments.binary is None
        else doctor.inspect(machine.program(arguments.binary), root)
    )
    taken = snapshot.take(arguments)
    checkup = doctor.examine(taken, root, binary)
    if arguments.bundle:
        from accelmon.inspection import bundle

        bundle.write(arguments.bundle, checkup, taken, root)
    if arguments.json:
        output.print_json(checkup)
    else:
        output.print_facts(checkup_text.of_checkup(checkup, taken))
    if arguments.bundle:
        output.note(f"Wrote {arguments.bundle}. Read its report.txt before you post it.")
    return exit_codes.FAILED if checkup.has_error else exit_codes.DONE


def _check_bundle_path(path: str) -> None:
    if os.path.lexists(path):
        raise UserError(f"{path} exists already; name a new file")
    if not path or path.endswith((".zip", ".7z", ".xz", ".bz2", ".zst")):
        raise UserError("a bundle is a gzipped tar archive; give it a name such as bundle.tar.gz")
