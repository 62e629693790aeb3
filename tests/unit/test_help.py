"""`--help` has examples, and they work."""

import shlex

import pytest

from accelmon.cli.main import build_parser

PARSER = build_parser()
COMMANDS = PARSER._subparsers._group_actions[0].choices


@pytest.mark.parametrize("name", [None, *COMMANDS])
def test_each_command_has_examples_that_parse_and_fit_80_columns(name):
    parser = COMMANDS[name] if name else PARSER
    lines = parser.format_help().partition("examples:\n")[2].splitlines()

    assert lines
    for line in lines:
        arguments = PARSER.parse_args(shlex.split(line.partition(" > ")[0], comments=True)[1:])
        assert (arguments.module, len(line) < 80) == (parser.get_default("module"), True)
