"""Print the script that lets a shell complete accelmon's commands and flags."""

import re
from argparse import ArgumentParser, Namespace

from accelmon.cli import exit_codes, output

# What shtab offers for an argument, by the name that stands for its value in the help.
_PATHS = {"DIR": "directory"} | dict.fromkeys(("FILE", "PATH", "MODEL", "CMD"), "file")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to write it for")


def execute(arguments: Namespace) -> int:
    import shtab

    from accelmon.cli.main import build_parser

    parser = build_parser()
    _mark_paths(parser)
    script = shtab.complete(parser, arguments.shell)
    if arguments.shell == "fish":  # shtab would make -hint into -h -i -n -t
        script = re.sub(r"(?m)^(complete -c accelmon -n '[^']*') -s (?=\w\w)", r"\1 -o ", script)
    if arguments.json:
        output.print_json(script=script)
    else:
        print(script)
    return exit_codes.DONE


def _mark_paths(parser: ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                if isinstance(command, ArgumentParser):
                    _mark_paths(command)
        elif action.nargs != 0 and (kind := _PATHS.get(str(action.metavar or action.dest).upper())):
            vars(action)["complete"] = kind
