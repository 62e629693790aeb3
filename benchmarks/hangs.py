"""Healthy and hung programs under `accelmon run`: false alarms, and hangs found and located."""

import argparse
import contextlib
import fnmatch
import json
import re
import shutil
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelmon.backports.toml import tomllib
from accelmon.model.run import ACTIVE_STATES
from tests.rigs.machine import Machine, new_machine

CORPUS = Path(__file__).with_name("hang_corpus")
PARTS = sorted(path.parent.name for path in CORPUS.glob("*/corpus.toml"))
GPU_PART = "cuda"  # run only when it is named, and then one program at a time
COMPILERS = {".c": ["gcc", "-O1", "-g", "-pthread"], ".cu": ["nvcc", "-g", "-arch=native"]}
TARGET_FOUND = 0.95
DEFAULT_STALL_AFTER_S = 30
ON_TIME_S, LATE_S = 10, 40  # after --stall-after
EVIDENCE_TIMEOUT_S = 5
START_TIMEOUT_S = 300
MAX_BUSY = 2
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
# torchrun's store listens on every interface, whatever --master-addr says.
ONLY_LOOPBACK = ["unshare", "--user", "--map-root-user", "--net"]
ONLY_LOOPBACK += ["sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"]

Status = dict[str, Any]


class NotJudgedError(Exception):
    """The program did not do what the corpus says, so it tells nothing about accelmon."""


@dataclass(frozen=True)
class Program:
    folder: Path
    file: str
    hangs: bool
    needs: Sequence[str] = ()
    busy: bool = False
    ranks: int | None = None

    @property
    def path(self) -> Path:
        return self.folder / self.file

    @property
    def part(self) -> str:
        return self.folder.name

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def hang_places(self) -> list[str]:
        lines = enumerate(self.path.read_text().splitlines(), 1)
        return [f"{self.file}:{n}" for n, line in lines if re.search(r"(#|/[/*]).*\bHANG\b", line)]


@dataclass(frozen=True)
class Settings:
    python: str = sys.executable
    stall_after_s: float = DEFAULT_STALL_AFTER_S
    jobs: int = 6
    keep: Path | None = None

    @property
    def pause_s(self) -> float:
        return max(50 * self.stall_after_s / DEFAULT_STALL_AFTER_S, self.stall_after_s + 14)


@dataclass
class Result:
    program: Program
    outcome: str = "not judged"  # or "no alarm", "false alarm", "found", "late" or "missed"
    problem: str = ""  # why it was not judged
    stalled_after_s: float | None = None  # from the start of the hang
    paused_after_s: float | None = None  # likewise, if progress was recognised
    place: str | None = None  # that the last stall blames

    @property
    def located(self) -> bool:
        return self.outcome in ("found", "late") and self.place in self.program.hang_places

    def __str__(self) -> str:
        details = [self.problem] if self.problem else []
        if self.stalled_after_s is not None:
            details.append(f"after {self.stalled_after_s:.1f} s")
        if self.outcome in ("found", "late"):
            details.append("located" if self.located else "not located")
        if self.place:
            details.append(f"blames {self.place}")
        if self.paused_after_s is not None:
            details.append(f"pause shown after {self.paused_after_s:.1f} s")
        name = f"{self.program.part}/{self.program.name}"
        truth = "hung" if self.program.hangs else "healthy"
        return f"{name:42} {truth:8} {self.outcome:12} {', '.join(details)}".rstrip()


class Trial:
    """One program's run, on a machine of its own."""

    def __init__(
        self, program: Program, settings: Settings, machine: Machine, cancelled: threading.Event
    ) -> None:
        self._program = program
        self._settings = settings
        self._machine = machine
        self._cancelled = cancelled
        self._work = machine.folder / "work"
        self._result = Result(program)

    def run(self) -> Result:
        try:
            self._start()
            try:
                self._result.outcome = self._judge_hung() if self._program.hangs else self._judge()
                self._result.place = blamed_place(self._machine.status(1))
            finally:
                self._keep()
                self._machine.run("stop", "--now", 1)
        except NotJudgedError as error:
            self._result.problem = str(error)
        return self._result

    def _start(self) -> None:
        self._work.mkdir()
        shutil.copy(self._program.path, self._work)
        self._machine.environment |= ONE_THREAD
        self._machine.environment |= {
            "PAUSE_S": f"{self._settings.pause_s:.0f}",
            "GLOO_SOCKET_IFNAME": "lo",
            "NCCL_SOCKET_IFNAME": "lo",
        }
        run = [*self._machine.command, "run", "--detach"]
        if self._settings.stall_after_s != DEFAULT_STALL_AFTER_S:
            run += ["--stall-after", str(self._settings.stall_after_s)]
        if self._program.ranks:
            run = ONLY_LOOPBACK + run
        self._call(*run, "--", *self._prepare_command())

    def _prepare_command(self) -> list[str]:
        program, python = self._program, self._settings.python
        if compiler := COMPILERS.get(program.path.suffix):
            self._call(*compiler, program.file, "-lm", "-o", program.name)
            return [f"./{program.name}"]
        for module in program.needs:
            find = f"import importlib.util as u; u.find_spec({module!r}) or exit('not installed')"
            self._call(python, "-c", find, subject=f"module {module}")
        if not program.ranks:
            return [python, program.file]
        torchrun = [python, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
        return [*torchrun, "--nproc-per-node", str(program.ranks), program.file]

    def _call(self, *command: str, subject: str = "") -> None:
        subject = subject or Path(command[0]).name
        try:
            done = subprocess.run(
                command, cwd=self._work, env=self._machine.environment, capture_output=True
            )
        except OSError as error:
            raise NotJudgedError(f"{subject}: {error.strerror}") from error
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise NotJudgedError(f"{subject}: {reason}")

    def _statuses(self, limit_s: float) -> Iterator[Status]:
        """Until the run has ended, or the time is up."""
        end_s = time.monotonic() + limit_s
        while time.monotonic() < end_s:
            if self._cancelled.wait(0.1):
                raise NotJudgedError("cancelled")
            if status := self._machine.status(1):
                yield status
                if status["state"] not in ACTIVE_STATES:
                    return

    def _judge(self) -> str:
        for _ in self._statuses(START_TIMEOUT_S + 4 * self._settings.pause_s):
            pass
        status = self._machine.status(1)
        if status["stalls"]:
            return "false alarm"
        if status["exit_code"] != 0:
            raise NotJudgedError(f"no exit with 0: {_ending(status)}")
        return "no alarm"

    def _judge_hung(self) -> str:
        marker = self._work / "hang-began"
        for status in self._statuses(START_TIMEOUT_S):
            if marker.exists():
                return self._await_stall(marker.stat().st_mtime)
            if status["stalls"]:  # read before the look for the marker, so it came first
                return "false alarm"
        raise NotJudgedError(f"its hang never began: {_ending(self._machine.status(1))}")

    def _await_stall(self, began_time: float) -> str:
        result, stall_after_s = self._result, self._settings.stall_after_s
        for status in self._statuses(stall_after_s + LATE_S):
            hung_s = time.time() - began_time
            if status["state"] not in ACTIVE_STATES:
                raise NotJudgedError(f"its hang ended: {_ending(status)}")
            paused = status["progress_source"] and status["pause_s"] is not None
            if paused and result.paused_after_s is None:
                result.paused_after_s = hung_s
            if status["state"] == "stalled":
                result.stalled_after_s = hung_s
                self._await_evidence()
                return "found" if hung_s <= stall_after_s + ON_TIME_S else "late"
        return "missed"

    def _await_evidence(self) -> None:
        for status in self._statuses(EVIDENCE_TIMEOUT_S):
            if status["stalls"][-1]["processes"]:
                return

    def _keep(self) -> None:
        if self._settings.keep:
            folder = self._settings.keep / self._program.part / self._program.name
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "run.json").write_text(json.dumps(self._machine.status(1), indent=1))
            for output in self._machine.state.glob("runs/1/output.*.log"):
                shutil.copy(output, folder)
            (folder / "debug.log").write_text(self._machine.take_debug_log())


def _ending(status: Status) -> str:
    if status["state"] in ACTIVE_STATES:
        return "still running at the time limit"
    return status["signal"] or f"exit code {status['exit_code']}"


def blamed_place(status: Status) -> str | None:
    processes = status["stalls"][-1]["processes"] if status["stalls"] else []
    frame = processes[0]["own_frame"] if processes else None
    return frame and f"{Path(frame['file'] or frame['function']).name}:{frame['line']}"


def programs_of(part: str) -> list[Program]:
    tables = tomllib.loads((CORPUS / part / "corpus.toml").read_text())["program"]
    return [Program(CORPUS / part, **table) for table in tables]


def judge_all(programs: list[Program], settings: Settings) -> Iterator[Result]:
    """In the order in which they end. Closing the iterator stops the rest."""
    cancelled = threading.Event()
    on_gpu = any(program.part == GPU_PART for program in programs)
    cores = threading.Semaphore(MAX_BUSY)
    slots = threading.Semaphore(1 if on_gpu else settings.jobs)

    def judge(program: Program) -> Result:
        with (
            cores if program.busy else contextlib.nullcontext(),
            slots,
            new_machine(has_real_gpus=on_gpu) as machine,
        ):
            if cancelled.is_set():
                return Result(program)
            return Trial(program, settings, machine, cancelled).run()

    with ThreadPoolExecutor(len(programs)) as pool:
        try:
            busy_first = sorted(programs, key=lambda program: not program.busy)
            for future in as_completed([pool.submit(judge, program) for program in busy_first]):
                yield future.result()
        finally:
            cancelled.set()


def count(results: list[Result], outcome: str) -> int:
    return sum(result.outcome == outcome for result in results)


def meets_target(results: list[Result]) -> bool:
    hung = sum(result.program.hangs for result in results)
    faults = count(results, "false alarm") + count(results, "not judged")
    return not faults and count(results, "found") >= TARGET_FOUND * hung


def totals(results: list[Result]) -> str:
    hung = sum(result.program.hangs for result in results)
    lines = [
        f"{count(results, 'false alarm')} false alarms in {len(results)} programs (target 0); "
        f"{count(results, 'not judged')} not judged",
        f"{count(results, 'found')} of {hung} hangs found (target {TARGET_FOUND:.0%}), "
        f"{count(results, 'late')} more late; {sum(result.located for result in results)} located",
    ]
    for name, times_s in (
        ("stalled", [result.stalled_after_s for result in results]),
        ("pause shown", [result.paused_after_s for result in results]),
    ):
        if known_s := [time_s for time_s in times_s if time_s is not None]:
            lines.append(
                f"{name} after a median of {statistics.median(known_s):.1f} s, "
                f"at worst {max(known_s):.1f} s, in {len(known_s)} hangs"
            )
    return "\n  ".join(lines)


def parse_arguments() -> tuple[list[Program], Settings]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these programs; 'ranks_*' is a pattern")
    parser.add_argument("--part", choices=PARTS, help="only this part of the corpus")
    parser.add_argument("--python", default=sys.executable, help="with PyTorch and the rest")
    parser.add_argument("--stall-after", type=float, default=DEFAULT_STALL_AFTER_S, metavar="S")
    parser.add_argument("--jobs", type=int, default=Settings.jobs, help="programs at a time")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for each run's JSON and output")
    arguments = parser.parse_args()
    if not (python := shutil.which(arguments.python)):
        parser.error(f"--python: {arguments.python} is not a program")
    if arguments.jobs < 1 or arguments.stall_after <= 0:
        parser.error("--jobs and --stall-after must be above 0")
    parts = [arguments.part] if arguments.part else [part for part in PARTS if part != GPU_PART]
    corpus = [program for part in parts for program in programs_of(part)]
    names = set()
    for pattern in arguments.names or ["*"]:
        if not (matches := fnmatch.filter([program.name for program in corpus], pattern)):
            parser.error(f"no program matches {pattern}")
        names.update(matches)
    python = str(Path(python).absolute())
    settings = Settings(python, arguments.stall_after, arguments.jobs, arguments.keep)
    return [program for program in corpus if program.name in names], settings


def main() -> int:
    programs, settings = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the runs are stopped
    by_part: dict[str, list[Result]] = {program.part: [] for program in programs}
    try:
        with contextlib.closing(judge_all(programs, settings)) as results:
            for result in results:
                print(result, flush=True)
                by_part[result.program.part].append(result)
    except KeyboardInterrupt:
        return 130
    for part, part_results in by_part.items():
        print(f"{part}:\n  {totals(part_results)}")
    return 0 if all(map(meets_target, by_part.values())) else 1


if __name__ == "__main__":
    sys.exit(main())
