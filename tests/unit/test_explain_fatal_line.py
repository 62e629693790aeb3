"""The line that killed a program, whatever surrounds it. `>>` marks it in each log."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from accelmon.diagnose.logs import explain


def raised(message, source="run()", prefix=""):
    marker, message = (">>", message[2:]) if message.startswith(">>") else ("", message)
    frames = [
        "Traceback (most recent call last):",
        '  File "a.py", line 3, in main',
        f"    {source}",
    ]
    return "".join(f"{prefix}{line}\n" for line in frames) + f"{marker}{prefix}{message}\n"


CHATTER = "INFO reading the next shard\n"
STEPS = "".join(f"step {n}: loss 0.{n}\n" for n in range(5))
HANDLING = "\nDuring handling of the above exception, another exception occurred:\n\n"
CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
CHILD_FAILED = raised("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
FOOTER = "E0101 10:00:00.1 7 api.py:9] failed (exitcode: 1) local_rank: 1 (pid: 8)\n" + CHILD_FAILED
PEER_GONE = raised("RuntimeError: Connection closed by peer [10.0.0.2]:5", prefix="[rank0]: ")
ENGINE = "(EngineCore pid=7) ERROR 01-01 10:00:00 [core.py:9] "
ENGINE_FAILED = "RuntimeError: Engine core initialization failed. See root cause above."
POWERSHELL = (
    "python : loading\n    + CategoryInfo : NotSpecified: (loading:String) [], RemoteException\n"
    "    + FullyQualifiedErrorId : NativeCommandError\n"
)
OOM = "torch.OutOfMemoryError: CUDA out of memory."

FAILURES = {
    "chain": (raised(">>OSError: bad disk") + CAUSED + raised("ValueError: no data"), None),
    "lookup": (raised("KeyError: 'x'") + HANDLING + raised(">>ValueError: no such kind"), None),
    "any class": (raised(">>engine.state.Fail: no good"), None),
    "first rank": (
        PEER_GONE + raised(">>KeyError: 'y'", prefix="[rank1]: ") + STEPS + FOOTER,
        None,
    ),
    "killed rank": (
        PEER_GONE
        + ">>E0101 10:00:00.1 7 api.py:9] failed (exitcode: -9) local_rank: 1\n"
        + CHILD_FAILED,
        "out-of-memory",
    ),
    "engine": (
        f"{ENGINE}EngineCore failed to start.\n"
        + raised(">>ValueError: bad head count", prefix=ENGINE)
        + CHATTER * 40
        + raised(ENGINE_FAILED),
        None,
    ),
    "source": (raised(">>ValueError: bad date", 'check("CUDA error: out of memory")'), None),
    "quoted raise": ('raise RuntimeError("CUDA out of memory")\n>>ValueError: bad date', None),
    "survived, then failed": (raised(OOM) + STEPS + raised(">>ValueError: bad date"), None),
    "optional import": (
        raised("ImportError: No module named 'apex'") + CHATTER * 6 + raised(">>KeyError: 'y'"),
        None,
    ),
    "destructor": (
        raised(">>ValueError: bad date") + "Exception ignored in: <f>\n" + raised("OSError: shut"),
        None,
    ),
    "last bar": (raised(f">>{OOM}") + " 10%|#  | 1/10 [00:01<00:09]\n", "out-of-memory"),
    "summary": (raised(">>KeyError: 1") + "wandb: loss 0.3\n" * 9, None),
    "bare root": (raised("ValueError") + HANDLING + raised(">>ValueError: no delegate"), None),
    "unmarked reason": (
        ">>rknn model is for RK3588, but current platform is RK3566\nCould not create it",
        "wrong-build",
    ),
    "warning, then a bug": (
        "UserWarning: CUDA unknown error\n" + raised(">>NameError: name 'x' is not defined"),
        None,
    ),
    "early warning": (
        "UserWarning: The NVIDIA driver on your system is too old\n"
        + STEPS
        + raised(">>RuntimeError: No CUDA GPUs are available"),
        "cuda-driver-too-old",
    ),
    "C++": (
        "terminate called after throwing an instance of 'std::range_error'\n"
        ">>  what():  index 9\nAborted (core dumped)",
        None,
    ),
    "Go": (
        ">>panic: runtime error: index out of range [3]\n\ngoroutine 1 [running]:\n"
        + "main.load(0x1, 0x2)\n\t/src/main.go:9 +0x1d\n" * 200
        + "exit status 2",
        None,
    ),
    "Go, SIGILL": (
        ">>SIGILL: illegal instruction\nPC=0x7f m=0 sigcode=2",
        "cpu-instruction-missing",
    ),
    "Rust": ("thread 'main' panicked at src/main.rs:2:5:\n>>no tokenizer\nnote: run with", None),
    "Java": (
        'Exception in thread "main" java.lang.RuntimeException: no engine\n\tat A.main(A.java:1)\n'
        ">>Caused by: java.io.IOException: bad header\n\tat A.read(A.java:9)",
        None,
    ),
    "glog": (
        ">>F0101 10:00:00.1 7 net.cc:9] Unknown blob data\n*** Check failure stack trace:",
        None,
    ),
    "cascade": (
        ">>[E] Plan 4 has no tactic\n[E] Engine set up failed\n&&&& FAILED TensorRT.trtexec",
        None,
    ),
    "far from its summary": (
        ">>E0101 10:00:00.1 1 repo.cc:9] bad config for 'ssd'\n"
        + CHATTER * 40
        + "error: creating server: Internal - failed to load all models",
        None,
    ),
    "shell": (">>run.sh: line 2: trtexec: command not found", "dependency-missing"),
    "Killed": ("ERROR: no cache\n" + STEPS + ">>Killed", "out-of-memory"),
    "segfault": ("ERROR: no cache\n" + CHATTER * 5 + ">>Segmentation fault (core dumped)", None),
    "Slurm": (
        STEPS + ">>slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n"
        "srun: error: n1: task 0: Out Of Memory",
        "out-of-memory",
    ),
    "Kubernetes": (
        "Last State: Terminated\n>>  Reason: OOMKilled\n  Exit Code: 137",
        "out-of-memory",
    ),
    "systemd": (
        ">>a.service: Main process exited, code=dumped, status=4/ILL\n"
        "a.service: Failed with result 'core-dump'.",
        "cpu-instruction-missing",
    ),
    "logfmt": (
        '>>time=1 level=ERROR source=s.go:9 msg="error loading" error="timed out waiting"\n'
        '[GIN] 10:00:00 | 200 | 1s | ::1 | POST "/api/chat"',
        None,
    ),
    "no message": (raised(">>StopAsyncIteration"), None),
    "German shell": (">>run.sh: Zeile 3: 812 Getötet    python a.py", "out-of-memory"),
    "Russian shell": (">>Ошибка сегментирования (образ памяти сброшен на диск)", None),
    "Chinese shell": (">>非法指令（核心已转储）", "cpu-instruction-missing"),  # noqa: RUF001
    "Mac": (">>Killed: 9", "out-of-memory"),
    "number 0": (">>compute: command buffer 0 failed with status 5", None),
    "hung up": (STEPS + ">>W0101 10:00:00.1 7 api.py:9] Received 1 death signal", None),
    "null check": (
        ">>[E] Plan 4 has no tactic\n[E] No plan\na: a.cc:9: Assertion `plan != nullptr' failed.",
        None,
    ),
    "nested": (
        "RuntimeError: Exception from core.cpp:1:\nNo build\nException from ocl.cpp:2:\n>>No queue",
        None,
    ),
    "NCCL's trace": (
        ">>n1:7:8 [0] a.cc:1 NCCL WARN No route\n"
        + "n1:7:8 [0] NCCL INFO a.cc:2 -> 2\n" * 6
        + "n1:7:8 [0] b.cc:3 NCCL WARN Proxy call failed",
        None,
    ),
    "table": (">>| ssd | 1 | UNAVAILABLE: Internal: no luck |\n| ocr | 1 | READY |", None),
    "unscheduled": (
        ">>Warning FailedScheduling 0/2 nodes are available: 2 Insufficient amd.com/gpu.",
        "device-not-available",
    ),
    "gives up": (STEPS + ">>ERROR: bad shard\nINFO exiting", None),
    "known, unfinished": (STEPS + ">>ERROR: CUDA out of memory", "out-of-memory"),
    "script goes on": (
        "job.sh: line 3: module: command not found\n" + raised(">>" + OOM),
        "out-of-memory",
    ),
    "conda": (
        "CommandNotFoundError: Your shell has not been configured\n"
        ">>slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***\n"
        + CHATTER
        + "INFO Received SIGTERM: 15",
        "job-time-limit",
    ),
    "shell's child": (
        ">>/bin/sh: 1: sox: not found\n" + raised("ValueError: no audio"),
        "dependency-missing",
    ),
    "appended runs": (
        "Using the small model\n"
        + raised("ValueError: old")
        + "Using the small model\n"
        + raised(">>ValueError: new"),
        None,
    ),
    "port, then a tidy end": (
        "INFO: Application startup complete.\n>>ERROR: [Errno 98] address already in use\n"
        "INFO: Waiting for application shutdown.",
        "port-in-use",
    ),
    "PowerShell": (
        POWERSHELL + ">>torch._inductor.exc.TritonMissing: Cannot find a working triton",
        "dependency-missing",
    ),
    "own keyword": (
        raised(">>TypeError: save() got an unexpected keyword argument 'x'")
        + "in site-packages/run.py",
        None,
    ),
    "accepted": (
        "Installed CUDA version 12.2 does not match the version torch was compiled with 12.8 but "
        "since the APIs are compatible, accepting this combination\n"
        + raised(">>IndexError: no row"),
        None,
    ),
    "cleans up": (raised(">>ValueError: bad date") + CHATTER * 20, None),
    "compiler": (
        '>>fused.cu(9): error: identifier "x" is undefined\n'
        + raised("RuntimeError: Error compiling objects for extension")
        + "ERROR: Failed building wheel for fused",
        None,
    ),
    "set -u": (">>job.sh: line 9: DATA: unbound variable", None),
    "no label": (CHATTER + ">>Could not read the calibration table", None),
}
HEALTHY = {
    "caught": raised("ValueError: bad sample") + STEPS,
    "one bar": raised("ValueError: bad sample") + "\r 9%|#" * 9,
    "optional": raised("ImportError: libGL.so.1: cannot open shared object file")
    + "Application startup complete.",
    "retried": raised("TimeoutError: slow mirror") + "Retrying in 1 s",
    "logged as a warning": raised("ImportError: no fast path", prefix="WARNING 01-01 [a.py:1] "),
    "at exit": STEPS + "Exception ignored in: <f>\n" + raised("OSError: already shut"),
    "Ctrl-C": STEPS + raised("KeyboardInterrupt"),
    "stopped": "Subprocess 7 crashed with exit code -15.",
    "PowerShell": POWERSHELL + CHATTER,
    "stops badly": STEPS
    + "INFO received signal=SIGTERM\n"
    + raised("EngineDeadError: gone", prefix=ENGINE),
    "lived to be stopped": raised("ValueError: bad page")
    + CHATTER * 15
    + "received signal 15, stopping",
    "caught and logged": raised("ValueError: bad page") + CHATTER * 15 + "INFO epoch 2",
    "logs its SIGTERM": "ERROR 15\n" + raised("SystemExit: 15", prefix="ERROR ") + "INFO bye",
    "two errors of a plugin": STEPS + "ERROR: no battery\nERROR: the monitor is off",
    "old error": "ERROR: no cache\n" + CHATTER * 30,
    "ends on an error": STEPS + "ERROR: upload 1 failed\nERROR: upload 2 failed",
    "long, ends on an error": CHATTER * 60 + "ERROR: no cache",
    "warning as an error": "ERROR a.py:3: UserWarning: this is slow",
    "bar as an error": "ERROR  50%|##  | 1/2 [00:01<00:01]",
    "cut off": "E trt: Skipping tactic 3\nE trt",
    "unloaded": "| ssd | 1 | READY |\nINFO | ocr | 1 | UNAVAILABLE: unloaded |",
    "everyday word": "Abandon de la recherche\nMorto il re",
    "metrics": "test error: 0.12\n3 passed, 0 failed\nErrors: 0",
    "drive letters": "E:\\models> run\nF:\\data is ready\nIt is 72 F outside",
    "ruler": "========\nModel: resnet",
    "settings": "INFO stop_signal=SIGKILL\nPCIe Bus Error: severity=Corrected\n" + CHATTER * 20,
    "no GPU wanted": 'INFO no compatible GPUs were discovered\n| 200 | POST "/api/chat"',
    "CPU build": "load_tensors: offloaded 0/33 layers to GPU",
}
PREFIXES = [
    "",
    "[rank3]: ",
    "2: ",
    "[1,0]<stderr>:",
    "\x1b[36m(Actor pid=12)\x1b[0m ",
    "2025-01-01 10:00:00.123456789  ",
    "[2025-01-01 10:00:00] ",
    "Mar  3 10:00:01 edge-1 demo[812]: ",
    "2025-03-03T10:00:01.123456789Z stderr F ",
    "web-1  | ",
]


def pasted(log, prefix, gap):
    """The log, and the number of its marked line."""
    lines = gap.join(log.split("\n")).split("\n")
    marked = [number for number, line in enumerate(lines, 1) if line.startswith(">>")]
    text = "\n".join(prefix + line.removeprefix(">>") for line in lines)
    return text.encode(), marked[0] if marked else None


@pytest.mark.parametrize("name", FAILURES)
def test_the_fatal_line_is_found_under_any_prefix(name):
    log, cause = FAILURES[name]
    for prefix, gap in [*((each, "\n") for each in PREFIXES), ("", "\n\n"), ("", "\r\n")]:
        text, number = pasted(log, prefix, gap)
        fatal_line, findings = explain([text])
        assert fatal_line, prefix
        assert (fatal_line.number, findings[0].id if findings else None) == (number, cause), prefix


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_log_has_no_fatal_line_and_no_finding(name):
    for prefix in PREFIXES:
        assert explain([pasted(HEALTHY[name], prefix, "\n")[0]]) == (None, ()), prefix


@given(st.lists(st.sampled_from([*HEALTHY.values(), *(log for log, _ in FAILURES.values())])))
def test_what_a_program_survived_does_not_change_its_fatal_line(history):
    before = "\n".join([*history[:4], STEPS]).replace(">>", "")
    fatal_line, _ = explain([(before + raised("ValueError: the real one")).encode()])
    assert (fatal_line.number, fatal_line.text) == (
        before.count("\n") + 4,
        "ValueError: the real one",
    )


def test_an_error_that_work_follows_is_a_warning_unless_the_machine_is_at_fault():
    fatal_line, (survived,) = explain([(raised(OOM) + STEPS * 2).encode()])
    assert (fatal_line, survived.id, survived.severity) == (None, "out-of-memory", "warning")
    lost = explain([("NVRM: Xid (PCI:0000:41:00): 79, pid=4\n" + STEPS * 2).encode()]).findings[0]
    assert (lost.id, lost.severity) == ("gpu-lost", "error")


def test_a_long_signature_of_cpp_leaves_room_for_the_reason():
    parameters = ", ".join(["const std::vector<std::string>&"] * 12)
    fatal_line, _ = explain([raised(f"RuntimeError: void check({parameters}) too new").encode()])
    assert fatal_line.text == "RuntimeError: void check(…) too new"


def test_a_long_path_keeps_the_name_of_its_file():
    log = raised(f"FileNotFoundError: No such file or directory: '{'/deep' * 30}/best.pt'")
    assert explain([log.encode()]).findings[0].title.endswith("/deep/best.pt does not exist")


def test_lines_are_counted_from_the_start_of_a_long_log():
    fatal_line, _ = explain([(CHATTER * 50_000 + "10%\r20%\rKeyError: 'y'").encode()])
    assert (fatal_line.number, fatal_line.text) == (50_001, "KeyError: 'y'")


def test_a_program_that_is_known_to_have_failed_died_of_its_last_error():
    fatal_line, _ = explain([(STEPS + "ERROR: no cache").encode()], has_failed=True)
    assert fatal_line.text == "ERROR: no cache"


def test_the_own_frame_is_the_innermost_of_that_rank_outside_libraries():
    log = """[rank1]: Traceback (most recent call last):
[rank1]:   File "/w/train.py", line 30, in <module>
[rank1]:   File "/w/train.py", line 10, in step
[rank1]:     net(x)
[rank0]:   File "/w/other.py", line 5, in save
[rank1]:   File "/env/site-packages/net.py", line 7, in forward
[rank1]: ValueError: bad date"""
    assert explain([log.encode()]).fatal_line.own_frame.described == "train.py:10 in step"
    assert explain([log.replace("/w/", "/site-packages/").encode()]).fatal_line.own_frame is None


def test_a_guess_is_made_only_from_the_fatal_line():
    guess = "Error: unsupported data type 10\n"
    assert [(f.id, f.confidence) for f in explain([guess.encode()]).findings] == [
        ("precision-unsupported", "low")
    ]
    assert explain([(guess + raised("ValueError: bad date")).encode()]).findings == ()


@pytest.mark.parametrize(
    ("log", "named", "absent"),
    [
        ("ImportError: /env/fused.so: undefined symbol: _ZN2at4_ops3addE", "fused", "LD_LIBRARY"),
        (
            "Error: Driver version (4.20.0) is different from library version (4.18.0)",
            "4.18.0",
            "{",
        ),
        ("ModuleNotFoundError: No module named 'einops'", "einops", "{"),
        ("[rank2]: RuntimeError: Timed out waiting 8000ms for recv operation", "Rank 2", "{"),
        ("Error: listen tcp 127.0.0.1:11434: bind: address already in use", ":11434", "{"),
        (
            'File "/Users/me/a.py", line 1\nAssertionError: Torch not compiled with CUDA enabled',
            "mps",
            "Install",
        ),
    ],
)
def test_the_fix_names_what_the_log_names_even_if_it_is_wrapped(log, named, absent):
    wrapped = "\n".join(textwrap.fill(line, 45) for line in log.splitlines())
    for text in (log, wrapped):
        fix = explain([text.encode()]).findings[0].fix
        assert named in fix
        assert absent not in fix
