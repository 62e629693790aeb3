"""Benchmark a model, or an OpenCL device."""

from argparse import ArgumentParser, Namespace

from accelmon.cli import output
from accelmon.cli.options import bench_flags, supervision
from accelmon.model.job import Job


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-d",
        "--target_device",
        dest="device",
        help="an OpenVINO device such as GPU or AUTO:GPU,CPU, an OpenCL device, or an ONNX "
        "Runtime provider (default: CPU; for OpenCL, the first GPU)",
    )
    bench_flags.configure(parser)
    supervision.configure(parser)
    output.add_format(parser)


def execute(arguments: Namespace) -> int:
    job = Job(device=arguments.device, benchmark=bench_flags.benchmark(arguments))
    return supervision.execute(arguments, job)
