"""The part that one line plays in a failure, judged by its form and not by its cause."""

import re
from enum import Enum, auto
from typing import NamedTuple

from accelmon.diagnose.logs import signals, stacks
from accelmon.text.log_prefix import without_prefix


class LineRole(Enum):
    RAISED = auto()  # an exception, a panic, a failed assertion or a scheduler's kill
    ERROR = auto()  # logged as an error, which a program may survive
    COMPLAINT = auto()  # sounds like one, but has no level
    KILLED = auto()  # by a signal that is a reason in itself
    CRASHED = auto()  # by a signal that often follows an error
    WRAPPER = auto()  # says that something failed, but not why
    ECHO = auto()  # says that another process failed
    STACK = auto()
    PROGRESS = auto()
    READY = auto()  # the program has started, or has done some work
    CARRIES_ON = auto()  # after the error before it
    PLAIN = auto()


class LineReading(NamedTuple):
    role: LineRole
    offset: int = 0  # of what shows it
    is_calm: bool = False  # logged as a warning or less


def _any_of(alternatives: str) -> re.Pattern[str]:
    """Each line is a choice."""
    return re.compile("|".join(line.strip() for line in alternatives.strip().splitlines()))


_LEVEL = _any_of(r"""
    (?:^|(?<=[\s\[<(:]))(?P<letter>[EFWID])(?:[\]>]|:(?![\\/])|\d{3,4} \d|/(?=\w{3,}\b[ (:]))
    ^(?:\[[^\]]*\]|[\d\s:.,+-])*(?P<bare>[EFWID]) +(?=[A-Za-z\[/])
    (?P<word>NCCL WARN|\b(?:ERROR|ERR|FATAL|CRITICAL|SEVERE|WARN(?:ING)?|INFO|DEBUG|TRACE)\b)
    (?:\[ ?|\b[Ll]evel"?[=:] ?"?|<)(?P<tag>(?i:err|fatal|crit|warn|info|debug))
    \b(?P<label>(?i:error|fatal|\w*warning|info|note|hint|usage))(?: ?:|!| -)
    ^(?P<opening>[Ee]rror) (?:while|when|during|in|loading|occurred|\w+ing)\b
""")
_EXCEPTION = _any_of(r"""
    (?<![\w.'"`/=-])(?:\w+\.)*(?:[A-Z_]\w*(?:Error|Exception)|Exception)(?:: |:?$| \[\w+\]: )
    (?<![\w.'"`/=-])(?:[a-z_]\w*\.)+(?:error|gaierror|timeout): (?=\S)|\w: (?=\[ONNXRuntimeError\])
    ^(?:torch|jax|triton)\.(?:[a-z_]\w*\.)+[A-Z][a-z]+[A-Z]\w*: (?=\S)
""")
_ENDS_A_TRACEBACK = re.compile(r"(?:\w+\.)*(?:[A-Z]\w*[a-z]\w*|error): ")
_BARE_EXCEPTION = re.compile(r"(?:(?:\w+\.)+[A-Z][a-z]+|(?:\w+\.)*(?:[A-Z][a-z]+){2,})$")
# Capitals matter in the patterns above. Those below are tried on the line in lower case.
_RAISED = _any_of(r"""
    what\(\): |terminat(?:e called|ing (?:with|due to) uncaught)|unhandled exception|panicked at
    (?:^|\s)panic: |fatal error: (?!unexpected signal)|llvm error|\bassertion\b.*\bfailed
    ggml_assert|\bcheck failed: |error while loading shared lib|symbol lookup error
    version `\S+' not found|command not found|^\S+: \d+: \S+: not found|bad interpreter
    ^\S*sh: .*(?:no such file or directory|permission denied)|exec format error
    : line \d+: (?:\S+: unbound variable|syntax error)
    is not recognized as (?:an internal|the name)|cannot execute|error response from daemon
    due to (?:time limit|preemption|node failure)|oom.?kill(?:ed\b(?!"?: *false)| event|er\b)
    out of memory: kill|result 'oom-kill|exceeded (?:job|step) memory
    job killed: |term_(?:run|mem)limit
    reason: +(?:deadlineexceeded|evicted)|caught collective operation timeout
    \b0/\d+ nodes are available|unexpectedadmissionerror|failed to pull image|node was low on res
    (?:job submission|unable to allocate resources)(?: failed)?: |execve\(\):
    \b(?:cuda|rocm|hip|rocblas|cublas|sycl) error: [a-z]
""")
_KILLED = _any_of(r"""
    (?:^|\d |\] ?|: |\dit/s\]|s/it\])killed(?:$|: 9|  | +\S*(?:python|\./))|\bsig(?:kill|ill|bus)\b
    illegal (?:hardware )?instruction(?! was)|(?<!pcie )\bbus error|0xc000001d|-1073741795
    trap invalid opcode
    (?:signal|return ?code|exit ?code|exited with(?: code)?|exit status)[ :=]*-(?:4|7|9)\b
    \bsignal[ :]*(?:4|7|9)\b|(?:exit ?code|exit status|exited with(?: code)?)[ :=]*13[257]\b
    by signal: killed|status=(?:4/ill|7/bus|9/kill)
""")
_CRASHED = _any_of(r"""
    segmentation (?:fault|violation)|\bsegfault|\bsig(?:segv|fpe)\b|signal[ :]*11\b|=11/segv
    floating point exception|access violation|0xc0000005|fatal python error: (?!aborted)
    double free|free\(\): invalid|malloc\(\): |corrupted (?:size|double)|stack smashing
    exit ?code[ :=]*(?:-11|139)\b
""")
_ECHO = _any_of(r"""
    childfailederror|process(?:raised|exited)exception|engine ?dead|root cause|actordiederror
    engine(?:core| core| process| loop)? (?:\w+ ){0,3}(?:failed|died|dead|encountered|hit an)
    worker ?proc\w* (?:\S+ ){0,2}(?:failed|died|hit an)|background loop|(?:see|check) .*\babove
    connection (?:closed|reset) by (?:remote )?peer|communicator was aborted|ncclremoteerror
    remote process exited|failed to recv, got 0|broken ?pipe|failed \(exitcode|exitcode +: -?[1-9]
    taking the entire process down|some nccl operations have failed|signalexception
    exits with return code|exited unexpectedly|(?:scheduler|tpworker\w*) hit an exception
    caught \w+ in (?:dataloader|replica|pin)|srun: error: .*(?:exited with|terminated|aborted)
    received (?:a dump|sigquit)|worker group failed|mpirun (?:detected|noticed)
    output_handler failed
""")
_WRAPPER = _any_of(r"""
    \baborted(?: \(core|$|  )|abort trap|\bsigabrt|core dumped|=6/abrt|cancelled at \S+ \*
    (?:exit(?:ed)?(?: with)?(?: exit)? (?:code|status)|non-zero exit \w+)[ :=]*(?:0x|-?[1-9])
    main process exited, code=(?:dumped|exited, status=[1-9])|failed with result|make\S*: \*\*\*
    calledprocesserror|subprocess-exited-with-error|exceptiongroup: |retryerror|^&&&& failed
    exiting due to|application startup failed|crashloopbackoff
    runner (?:process )?(?:has )?terminated$
    'nonetype' object|check_(?:success|expected)\w* failed|catch exception when|rknn init failed
    (?:failed|unable) to (?:load model|create (?:llama_)?context)(?: from (?:file)?|,)?[: ]*\S*$
    error (?:building|compiling objects for) extension|build stopped
    : (?:cuda|rocm|sycl) error$|^\S+:\d+: fatal error$
    exception (?:in asgi|during processing)|error in sys.excepthook|failed to import \S+ because
    error while terminating|failed building wheel|(?:not|to) build (?:installable )?wheels for
    failed to load all models|runner process (?:has terminated|no longer)[: ]*$
    has unexpectedly stopped|imagepullbackoff|errimagepull|back-off restarting failed
    kernel (?:crashed while|appears to have died)
""")
# Of a launcher that was itself told to end, unless by Ctrl-C. It logs that as a warning.
_ENDED = re.compile(r"received (?:1|15|signals.sig(?:hup|term)) death signal|got signal: (?:1|15)$")
_FAILED_ROW = re.compile(r"\| (?:unavailable|not loaded): ")  # in a table of models
# Some loggers give all of standard error the level ERROR.
_MISLABELLED = re.compile(r"(?:\S+ ){0,2}\W?\w*warning\W?: |[^|]{0,60}\d%\|[^|]*\|[^\]]*\]$")
_COMPLAINT = _any_of(r"""
    \b(?:fail(?:ed|ure|s)?|error|exception|fatal|can ?not|can't|could ?not|couldn't|unable to)\b
    not (?:found|supported|available|detected|connected|installed)|no such |permission denied
    \b(?:unsupported|invalid|timed out|refused|out of memory|already in use|mismatch|unavailable)\b
    ^no (?:\w+ ){1,3}(?:found|detected|available)|does(?: not|n't) (?:exist|match|support)
""")
_NOISE = _any_of(r"""
    keyboardinterrupt|cancellederror|systemexit|generatorexit|\bsig(?:term|int)\b
    signal[ :]*(?:15|2)\b|(?:code|status)[ :=]*(?:-15|130|143)\b|\bpassed(?:$| in |,| +\[)
    (?:\bno|without) (?:errors?|fail)|\b0 (?:errors|failures)
    (?:^|[^\w\s] ?|  |\b(?:and|with|passed|tests?|ok|succeeded) )0 (?:error|fail)
    (?:errors?|failed|failures?)"?[ :=]+(?:0|none|null|false)\b(?![.:x])
    error[ _](?:rate|bar|correction|count)|error_file|error\W{1,3}\d+\.\d|sigquit received
    unable to register \w+ factory|computation placer already|failed call to cuinit
    ^(?:--?[a-z]|\$ )
    \bif you (?:see|get|encounter)|layout failed|dependency resolver
    ^(?:during handling|the above exc)
    ^wandb: (?!error)|\[\], remoteexception|nativecommanderror
    ^for debugging consider|kernel errors might be|^compile with `|^search for `
    failed to send telemetry|unavailable: unload
    ^failures:|no devices found in platform|failed to write file hailo|module verification failed
""")
_CARRIES_ON = _any_of(r"""
    fall(?:ing|s)? ?back to|\bretrying\b|will retry|\bignoring\b|(?<!exception )\bignored\b
    \bskipping\b|\baccepting this
    \bcontinuing\b|(?:using|running on) (?:the )?cpu
""")
_READY = _any_of(r"""
    startup complete|uvicorn running on|running on (?:local url|http)|to see the gui go to
    (?:server is |^|")listening on|ready to roll|(?:llama )?runner started in|^&&&& passed
    (?:finished|completed) successfully
    training (?:complete|finished)|^(?:all )?done[.!]?$|^total time|^throughput:|exit code 0\b
""")
_PROGRESS = _any_of(r"""
    \d%\||\b(?:epoch|step|iter|iteration|batch|frame)\W{1,3}\d|\bloss['"]?[ :=]+\d
    \d ?(?:it/s|s/it|fps|tokens/s)\b|tokens per second|^prompt executed in
    post (?!.*/api/show).*\b200\b|\| 200 \|.* post (?!.*/api/show)
""")
_DIED = re.compile(r"exit|terminat|by signal|signal:|died|crash|killed|core dump")
_SOURCE_PLACE = re.compile(r"\.\w+:\d+\]")
_LEVEL_CHARACTERS = 140
_CALM = ("w", "i", "d")


def read(line: str, *, after_frames: bool) -> LineReading:
    """`after_frames` says that a Python traceback leads up to it."""
    message = without_prefix(line)
    lower, start = signals.in_english(message).lower(), len(line) - len(message)
    exception = _exception(message, after_frames)
    if not message or (stacks.is_frame(message) and not exception):
        return LineReading(LineRole.STACK)
    if _ENDED.search(lower):
        return LineReading(LineRole.WRAPPER, start)
    level = _level(line) if exception else _meant_level(line, lower)
    calm = level in _CALM
    is_thrown = bool(exception and level != "w" and (after_frames or not calm))
    if not (is_thrown and after_frames) and _CARRIES_ON.search(lower):
        return LineReading(LineRole.CARRIES_ON, is_calm=calm)
    noise = _NOISE.search(lower)
    if noise and not (is_thrown and exception and noise.start() >= exception.end()):
        return LineReading(LineRole.PLAIN, is_calm=calm)
    may_report = is_thrown or not calm
    may_be_signal = "send" not in lower and (may_report or _DIED.search(lower))
    for role, pattern, counts in (
        (LineRole.KILLED, _KILLED, may_be_signal),
        (LineRole.CRASHED, _CRASHED, may_be_signal),
        (LineRole.ECHO, _ECHO, may_report and (is_thrown or level or _COMPLAINT.search(lower))),
        (LineRole.WRAPPER, _WRAPPER, may_report),
        (LineRole.RAISED, _RAISED, may_report),
    ):
        if counts and (found := pattern.search(lower)):
            return LineReading(role, start + found.start())
    if exception and is_thrown:
        return LineReading(LineRole.RAISED, start + exception.start())
    return _by_tone(lower, level, start)


def _by_tone(lower: str, level: str | None, start: int) -> LineReading:
    calm = level in _CALM
    if level and not calm:
        return LineReading(LineRole.RAISED if level == "f" else LineRole.ERROR, start)
    if _READY.search(lower):
        return LineReading(LineRole.READY)
    if not calm and (found := _COMPLAINT.search(lower)):
        return LineReading(LineRole.COMPLAINT, start + found.start())
    return LineReading(
        LineRole.PROGRESS if _PROGRESS.search(lower) else LineRole.PLAIN, is_calm=calm
    )


def _exception(message: str, after_frames: bool) -> re.Match[str] | None:
    last = after_frames and (_ENDS_A_TRACEBACK.match(message) or _BARE_EXCEPTION.match(message))
    return last or _EXCEPTION.search(message)


def is_calm(line: str) -> bool:
    """It is logged as a warning or less."""
    return _level(line) in _CALM


def _meant_level(line: str, lower: str) -> str | None:
    level = "e" if _FAILED_ROW.search(lower) else _level(line)
    return "w" if level == "e" and _MISLABELLED.match(lower) else level


def _level(line: str) -> str | None:
    """`f`, `e`, `w`, `i` or `d`. The first one on a line outweighs the words after it."""
    if not (found := _LEVEL.search(line, 0, _LEVEL_CHARACTERS)):
        return None
    name = found[found.lastgroup or 0].lower()
    if name == "f" and not _SOURCE_PLACE.search(line):
        return None  # only glog's is sure to mean fatal
    if name.endswith("warning"):
        return "w"
    if name in ("nccl warn", "severe"):
        return "e"
    if name.startswith("crit"):
        return "f"
    return name[0] if name[0] in "fewid" else "i"
