"""The parser's side of `bench`'s flags, which `sweep` shares."""

import typing
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection
from typing import Any, Literal

from accelmon.cli.options import values
from accelmon.jobs.options import FLAGS, Flag
from accelmon.model.job import SHORT_HINTS, Benchmark, Runtime

_TRUTHS = dict.fromkeys(("yes", "true", "t", "y", "1"), True) | dict.fromkeys(
    ("no", "false", "f", "n", "0"), False
)
_NOT_OFFERED = (
    "-extensions --extensions -c --path_to_cldnn_config -lfile --load_from_file -inference_only "
    "--inference_only -iop --input_output_precision --mean_values --scale_values -pcsort "
    "--perf_counts_sort -pcseq --pcseq -exec_graph_path --exec_graph_path -dump_config "
    "-l -progress -stream_output -imean -iscale -use_device_mem -qb -compile_only"
)


class _Refuse(Action):
    def __call__(
        self, parser: ArgumentParser, _: Namespace, __: object, flag: str | None = None
    ) -> None:
        parser.exit(
            2,
            f"accelmon: benchmark_app's {flag} is not supported. To use it, supervise that tool "
            f"itself: accelmon run -- benchmark_app {flag} ...\n",
        )


def configure(parser: ArgumentParser, leaving_out: Collection[str] = ()) -> None:
    group = parser.add_argument_group("benchmark_app's flags")
    kinds = typing.get_type_hints(Benchmark)
    for flag in (flag for flag in FLAGS if flag.field not in leaving_out):
        options = _options(flag, kinds[flag.field])
        owner = group if flag.name[1] != "-" else parser
        owner.add_argument(
            *flag.names.split(), dest=flag.field, default=SUPPRESS, help=flag.help, **options
        )
    parser.add_argument(
        "--python", metavar="PATH", help="run under the OpenVINO of this interpreter"
    )
    parser.add_argument(
        "--setupvars", metavar="PATH", help="source this script of an OpenVINO archive first"
    )
    parser.add_argument(
        *_NOT_OFFERED.split(), action=_Refuse, nargs="?", default=SUPPRESS, help=SUPPRESS
    )


def benchmark(arguments: Namespace) -> Benchmark:
    fields = {f.field: getattr(arguments, f.field) for f in FLAGS if f.field in arguments}
    fields["inputs"] = tuple(fields.get("inputs", ()))
    if "iterations" in fields:
        fields.setdefault("duration_s", 0.0)
    if fields.get("api") == "sync":
        fields.setdefault("hint", "latency")
    if arguments.python or arguments.setupvars:
        fields["runtime"] = Runtime(python=arguments.python, setupvars=arguments.setupvars)
    return Benchmark(**fields)


def _hint(given: str) -> str:
    return SHORT_HINTS.get(given, given)


def _options(flag: Flag, kind: Any) -> dict[str, Any]:
    if flag.field == "inputs":
        return {"action": "extend", "nargs": "+", "metavar": "PATH"}
    if flag.field == "skip_warmup":
        return {"action": "store_true"}
    if kind is bool:
        return {"type": _truth, "nargs": "?", "const": True, "metavar": "BOOL"}
    kinds = (kind, *typing.get_args(kind))
    if choices := next((typing.get_args(k) for k in kinds if typing.get_origin(k) is Literal), ()):
        spell: Callable[[str], str] = {"hint": _hint, "pin": str.upper}.get(flag.field, str.lower)
        return {"choices": choices, "type": spell}
    if flag.limits and int in kinds:
        return {
            "type": values.count(int(flag.limits[1]), least=int(flag.limits[0])),
            "metavar": "N",
        }
    if flag.limits:
        unit = "seconds" if flag.field == "duration_s" else "a number"
        return {"type": values.seconds(*flag.limits, what=unit), "metavar": "X"}
    noun = flag.field.rpartition("_")[2]
    return {"metavar": {"model": "FILE", "folder": "DIR"}.get(noun, noun.upper())}


def _truth(given: str) -> bool:
    if given.lower() not in _TRUTHS:
        raise ArgumentTypeError(f"give true or false, not {given!r}")
    return _TRUTHS[given.lower()]
