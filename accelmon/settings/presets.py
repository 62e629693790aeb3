"""The `[[preset]]` tables of the settings, each of which binds a job to a key."""

import re
import shlex
import typing
from typing import Any

from accelmon.jobs.options import FLAGS
from accelmon.model import codec
from accelmon.model.job import Benchmark, Job, Preset, Program
from accelmon.model.keys import MAIN
from accelmon.settings.keys import refuse_unknown

_USABLE_KEY = re.compile("[A-Za-z0-9]|[fF][1-8]")
_TAKEN_KEYS = sorted(name for key in MAIN for name in key.names if _USABLE_KEY.fullmatch(name))
_OF_ANY = ["key", "name", "device", "share", "kill_after_s", "longest_pause_s"]
_OF_COMMANDS = ["command", "cwd", "stall_after_s"]
_OF_BENCHMARKS = [flag.field for flag in FLAGS]


def parse(tables: object) -> tuple[Preset, ...]:
    """Raises ValueError."""
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError("write each preset under [[preset]], with two pairs of brackets")
    presets: dict[str, Preset] = {}
    for number, table in enumerate(tables, 1):
        try:
            preset = _preset(table)
            if presets.setdefault(preset.key, preset) is not preset:
                raise ValueError(f"`key` = {preset.key!r} is an earlier preset's")
        except ValueError as error:
            raise ValueError(f"[[preset]] {number}: {error}") from None
    return tuple(presets.values())


def _preset(table: dict[str, Any]) -> Preset:
    refuse_unknown(table, _OF_ANY + _OF_COMMANDS + _OF_BENCHMARKS, "preset's setting")
    is_command = "command" in table
    own, others = (_OF_COMMANDS, _OF_BENCHMARKS) if is_command else (_OF_BENCHMARKS, _OF_COMMANDS)
    if stray := [name for name in others if name in table]:
        raise ValueError(
            f"`{stray[0]}` {'does not go with' if is_command else 'needs'} a `command`"
        )
    key = table.get("key")
    if not isinstance(key, str) or not _USABLE_KEY.fullmatch(key):
        raise ValueError("`key` must be a letter, a digit or one of f1 to f8")
    if (key.lower() if len(key) > 1 else key) in _TAKEN_KEYS:
        raise ValueError(
            f"`key` = {key!r} is the dashboard's own; it takes {' '.join(_TAKEN_KEYS)}"
        )
    fields = {name: table[name] for name in own if name in table}
    work = {"program": _program(fields)} if is_command else {"benchmark": _benchmark(fields)}
    common = {name: table[name] for name in _OF_ANY[2:] if name in table}
    job = codec.convert(
        common | {name: codec.parse(codec.to_json(w)) for name, w in work.items()}, Job
    )
    return Preset(
        key=key.lower() if len(key) > 1 else key, name=str(table.get("name", job.name)), job=job
    )


def _program(fields: dict[str, Any]) -> Program:
    command = fields.pop("command")
    arguments = shlex.split(command) if isinstance(command, str) else command
    if (
        not isinstance(arguments, list)
        or not arguments
        or not all(isinstance(a, str) for a in arguments)
    ):
        raise ValueError("`command` must be a command line, or a list of its words")
    return codec.convert(fields | {"arguments": arguments}, Program)


def _benchmark(fields: dict[str, Any]) -> Benchmark:
    for name, kind in typing.get_type_hints(Benchmark).items():
        literals = (
            k for k in (kind, *typing.get_args(kind)) if typing.get_origin(k) is typing.Literal
        )
        choices = [choice for literal in literals for choice in typing.get_args(literal)]
        if choices and name in fields:
            refuse_unknown([str(fields[name])], choices, f"value of `{name}`")
    if isinstance(fields.get("streams"), int):
        fields["streams"] = str(fields["streams"])
    if isinstance(fields.get("inputs"), str):
        fields["inputs"] = [fields["inputs"]]
    return codec.convert(
        {"duration_s": 0} | fields if "iterations" in fields else fields, Benchmark
    )
