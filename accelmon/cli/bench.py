"""Benchmark a model with OpenVINO."""

from argparse import ArgumentParser, Namespace

from accelmon.cli import supervision, values
from accelmon.model.job import HINTS, MAX_DURATION_S, MIN_DURATION_S, Benchmark, Job

_SHORT_HINTS = {"tput": "throughput", "ctput": "cumulative_throughput"}
_MOST_BATCH = 65536


def configure(parser: ArgumentParser) -> None:
    default = Benchmark()
    parser.add_argument(
        "-m",
        "--path_to_model",
        dest="model",
        help="an IR .xml or an .onnx file (default: SqueezeNet 1.1 with synthetic weights)",
    )
    parser.add_argument(
        "-d",
        "--target_device",
        dest="device",
        default="CPU",
        help="an OpenVINO device, such as GPU or AUTO:GPU,CPU (default %(default)s)",
    )
    parser.add_argument(
        "-t",
        "--time",
        type=values.seconds(MIN_DURATION_S, MAX_DURATION_S),
        default=default.duration_s,
        metavar="S",
        help="seconds to measure (default %(default)g)",
    )
    parser.add_argument(
        "-hint",
        "--perf_hint",
        dest="hint",
        type=lambda hint: _SHORT_HINTS.get(hint, hint),
        choices=HINTS,
        default=default.hint,
        help="what OpenVINO tunes for (default %(default)s)",
    )
    parser.add_argument(
        "-b", "--batch_size", dest="batch", type=values.count(_MOST_BATCH), help="the batch size"
    )
    parser.add_argument("-shape", help="input shapes: [1,3,224,224] or a[1,128],b[1,128]")
    parser.add_argument("--engine", choices=("openvino",), default="openvino")
    supervision.configure(parser)


def execute(arguments: Namespace) -> int:
    benchmark = Benchmark(
        model=arguments.model,
        hint=arguments.hint,
        duration_s=arguments.time,
        batch=arguments.batch,
        shape=arguments.shape,
    )
    return supervision.execute(arguments, Job(device=arguments.device, benchmark=benchmark))
