"""Refusing a benchmark that can't work, and making its paths absolute."""

import os
import re
import shutil
import stat
from dataclasses import replace

from accelmon.jobs import options
from accelmon.model.errors import UserError
from accelmon.model.job import Benchmark, Job, Runtime
from accelmon.settings import config

_SIZE = r"[1-9]\d{0,8}"
_OPEN_SIZE = rf"(?:\?|-1|\d{{0,9}}\.\.\d{{0,9}}|{_SIZE})"
_FOR_DEVICES = r"(?:[\w.()]+:)?{0}(?:,[\w.()]+:{0})*"
# The form of each flag that has one, and an example.
_FORMS = {
    "shape": (
        rf"(?:[^\[\]]*\[ *{_OPEN_SIZE}(?: *, *{_OPEN_SIZE})* *\] *(?:,|$))+",
        "a shape like [1,3,224,224] or a[1,8],b[1,8]",
    ),
    "data_shape": (
        rf"(?:[^\[\]]*(?:\[ *{_SIZE}(?: *, *{_SIZE})* *\])+ *(?:,|$))+",
        "a list of shapes like [1,64][1,128] or a[1,8],b[1,8]",
    ),
    "layout": (r"(?:[^\[\]]*\[[A-Za-z?., ]+\] *(?:,|$))+", "a layout like [NCHW] or a[NHWC],b[NC]"),
    "streams": (
        _FOR_DEVICES.format(r"(?:-?\d{1,4}|AUTO|NUMA)"),
        "a number of streams like 2 or CPU:2,GPU:4",
    ),
    "infer_precision": (
        _FOR_DEVICES.format(r"[A-Za-z]+\d*"),
        "a precision like f32 or CPU:bf16,GPU:f16",
    ),
}
_MOST_CHARACTERS = 4096
_MOST_INPUTS = 1000


def checked(job: Job) -> Benchmark:
    assert job.benchmark is not None
    benchmark = job.benchmark
    _check_values(benchmark)
    if benchmark.engine == "onnxruntime" and not benchmark.model:
        raise UserError("--engine onnxruntime needs a model: -m FILE.onnx")
    writes_report = benchmark.report_type is not None
    return replace(
        benchmark,
        model=benchmark.model if benchmark.model is None else _file(benchmark.model, "the model"),
        inputs=tuple(_inputs(benchmark.inputs)),
        config_file=benchmark.config_file and _file(benchmark.config_file, "the configuration"),
        cache_folder=benchmark.cache_folder and _absolute(benchmark.cache_folder),
        report_folder=_writable(_absolute(benchmark.report_folder or "."))
        if writes_report
        else benchmark.report_folder,
        runtime=_runtime(job, benchmark),
    )


def _writable(folder: str) -> str:
    """Found out now, and not once the run is over."""
    nearest = folder
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK | os.X_OK):
        raise UserError(f"-report_folder: can't write in {nearest}")
    return folder


def _check_values(benchmark: Benchmark) -> None:
    for flag in options.given(benchmark):
        value = getattr(benchmark, flag.field)
        if benchmark.engine not in flag.engines:
            raise UserError(f"--engine {benchmark.engine} has no use for {flag.name}")
        unlimited = flag.field == "duration_s" and not value and benchmark.iterations is not None
        if flag.limits and not unlimited and not flag.limits[0] <= value <= flag.limits[1]:
            raise UserError(f"{flag.name} must be from {flag.limits[0]:g} to {flag.limits[1]:.0f}")
        if isinstance(value, str) and len(value) > _MOST_CHARACTERS:
            raise UserError(f"{flag.name} is longer than {_MOST_CHARACTERS} characters")
        form, example = _FORMS.get(flag.field, (None, None))
        if form and value and not re.fullmatch(form, value, re.ASCII):
            raise UserError(f"{value[:60]!r} is not {example}")
    if len(benchmark.inputs) > _MOST_INPUTS:
        raise UserError(f"-i takes up to {_MOST_INPUTS} paths; name their folder instead")


def _inputs(given: tuple[str, ...]) -> list[str]:
    """Each as NAME:PATH or PATH, from lists such as `a:one.npy,two.npy,b:three.npy`."""
    entries = []
    for listed in given:
        name = ""
        for entry in [listed] if os.path.exists(_split(listed)[1]) else listed.split(","):
            own_name, path = _split(entry)
            name = own_name or name
            if not path or not os.path.exists(path):
                raise UserError(f"-i: there is no file or folder {path!r}")
            entries.append(f"{name}:{_absolute(path)}" if name else _absolute(path))
    return entries


def _split(entry: str) -> tuple[str, str]:
    """An input's name may hold a colon itself, as TensorFlow's do."""
    name, _, path = ("", "", entry) if os.path.exists(entry) else entry.rpartition(":")
    return name, os.path.expanduser(path)


def _runtime(job: Job, benchmark: Benchmark) -> Runtime | None:
    runtime, named = benchmark.runtime, config.load().runtime
    kinds = {device.partition(".")[0] for device in job.devices}
    if name := benchmark.runtime_name:
        config.refuse_unknown_runtime(name, named)
    elif runtime is None and benchmark.engine == "openvino":
        name = next((n for n, each in named.items() if kinds.intersection(each.devices)), None)
    if name:
        runtime = Runtime(python=named[name].python, setupvars=named[name].setupvars)
    if runtime is None:
        return None
    python = runtime.python and shutil.which(os.path.expanduser(runtime.python))
    if runtime.python and not python:
        raise UserError(f"can't run the interpreter {runtime.python}: no such program")
    script = runtime.setupvars and _file(runtime.setupvars, "the script")
    return Runtime(python=python and _absolute(python), setupvars=script)


def _absolute(given: str) -> str:
    if os.path.expanduser(given).partition("/")[0] == "~":
        raise UserError(f"there is no home folder for {given}; set HOME, or give the whole path")
    try:
        path = os.path.abspath(os.path.expanduser(given))
        path.encode()
    except OSError:
        raise UserError("the current folder no longer exists") from None
    except ValueError:
        raise UserError(f"OpenVINO can't open {given}: its path is not valid UTF-8") from None
    return path


def _file(given: str, what: str) -> str:
    path = _absolute(given)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            hint = "; give an IR .xml or an .onnx file" if what == "the model" else ""
            raise UserError(f"{given} is not a file{hint}")
        os.close(os.open(path, os.O_RDONLY))
    except OSError as error:
        raise UserError(f"can't read {what} {given}: {error.strerror}") from None
    except ValueError:
        raise UserError(f"can't read {what}: its path holds a NUL character") from None
    return path
