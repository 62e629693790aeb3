"""`bench`'s flags. They keep `benchmark_app`'s names and meanings."""

from dataclasses import dataclass

from accelmon.model.job import Benchmark, Engine, Job

_MODELS: tuple[Engine, ...] = ("openvino", "onnxruntime")
_ALL: tuple[Engine, ...] = (*_MODELS, "opencl")


@dataclass(frozen=True, slots=True)
class Flag:
    field: str  # of a Benchmark
    names: str
    help: str
    engines: tuple[Engine, ...] = ("openvino",)
    limits: tuple[float, float] | None = None

    @property
    def name(self) -> str:
        return self.names.split()[0]


FLAGS = (
    Flag("engine", "--engine", "what runs it (default openvino)", _ALL),
    Flag(
        "model",
        "-m --path_to_model",
        "an IR .xml or an .onnx file (default: a built-in SqueezeNet)",
        _MODELS,
    ),
    Flag(
        "hint",
        "-hint --perf_hint",
        "what to tune for (default throughput; latency with -api sync)",
        _MODELS,
    ),
    Flag(
        "duration_s",
        "-t --time",
        "seconds to measure (default 30; none with -niter)",
        _ALL,
        (0.1, 30 * 86400),
    ),
    Flag(
        "iterations",
        "-niter --number_iterations",
        "inferences to measure; 0 only compiles",
        _MODELS,
        (0, 10**12),
    ),
    Flag(
        "max_rate_fps",
        "-max_irate --maximum_inference_rate",
        "frames a second, at most",
        _MODELS,
        (0, 10**9),
    ),
    Flag("skip_warmup", "-no_warmup", "measure the first inference too", _MODELS),
    Flag("batch", "-b --batch_size", "the batch size", _MODELS, (1, 65536)),
    Flag("shape", "-shape", "input shapes: [1,3,224,224] or a[1,128],b[1,?]", _MODELS),
    Flag(
        "data_shape",
        "-data_shape",
        "shapes to feed a dynamic model in turn: a[1,64][1,128]",
        _MODELS,
    ),
    Flag("layout", "-layout", "input layouts: [NCHW] or a[NHWC],b[NC]", _MODELS),
    Flag(
        "inputs",
        "-i --paths_to_input",
        "images, .npy or .bin files, or folders; NAME:PATH for one input",
        _MODELS,
    ),
    Flag("input_type", "-ip --input_precision", "the type of every input"),
    Flag("output_type", "-op --output_precision", "the type of every output"),
    Flag("api", "-api --api_type", "one request at a time, or several", _MODELS),
    Flag("requests", "-nireq --number_infer_requests", "requests in flight", _MODELS, (1, 4096)),
    Flag("streams", "-nstreams --number_streams", "streams: 2 or CPU:2,GPU:4"),
    Flag("threads", "-nthreads --number_threads", "CPU threads", _MODELS, (0, 4096)),
    Flag("pin", "-pin --infer_threads_pinning", "pin threads to cores"),
    Flag("infer_precision", "-infer_precision", "compute in this: f32 or CPU:bf16,GPU:f16"),
    Flag("cache_folder", "-cdir --cache_dir", "keep compiled models here"),
    Flag("config_file", "-load_config", "a JSON file of properties for each device"),
    Flag(
        "latency_percentile",
        "-latency_percentile --latency_percentile",
        "report this one too",
        _MODELS,
        (1, 100),
    ),
    Flag("counters", "-pc --perf_counts", "print each layer's time"),
    Flag("report_type", "-report_type --report_type", "write benchmark_app's report files"),
    Flag("report_folder", "-report_folder --report_folder", "where to write them (default: here)"),
    Flag("json_report", "-json_stats --json_stats", "write them as JSON, not CSV"),
    Flag("runtime_name", "--runtime", "run under this [runtime.NAME] of the settings", _MODELS),
)


def given(benchmark: Benchmark) -> list[Flag]:
    """Those whose value is not the default."""
    default = Benchmark()
    return [f for f in FLAGS if getattr(benchmark, f.field) != getattr(default, f.field)]


def command_line(job: Job) -> tuple[str, ...]:
    """One that would run it again."""
    if (benchmark := job.benchmark) is None:
        return job.program.arguments if job.program else ()
    always = [
        f for f in FLAGS if f.field in ("hint", "duration_s") and benchmark.engine in f.engines
    ]
    shown = {*given(benchmark), *always}
    words = []
    for flag in (flag for flag in FLAGS if flag in shown):
        value = getattr(benchmark, flag.field)
        if flag.field == "hint":
            words += ["-d", job.device] if job.device else []
        if isinstance(value, tuple):
            words += [word for each in value for word in (flag.name, each)]
        elif value is True:
            words.append(flag.name)
        elif value or flag.field != "duration_s":
            words += [flag.name, f"{value:.10g}" if isinstance(value, float) else str(value)]
    if job.device and "-d" not in words:
        words += ["-d", job.device]
    if (runtime := benchmark.runtime) and not benchmark.runtime_name:
        paths = {"--python": runtime.python, "--setupvars": runtime.setupvars}
        words += [word for name, path in paths.items() if path for word in (name, path)]
    return ("accelmon", "bench", *words)
