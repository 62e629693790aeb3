"""Why a run failed: from its output, refined by the machine as it is just afterwards."""

import os
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

from accelmon.diagnose import run as diagnose_run
from accelmon.jobs import targets
from accelmon.model.errors import UserError
from accelmon.model.finding import FatalLine, Finding, worst_first
from accelmon.model.finding_ids import Trait, has_trait
from accelmon.model.run import Run
from accelmon.probes.linux import oom_kills
from accelmon.probes.linux.oom_kills import KillCounter
from accelmon.probes.sysroot import LIVE
from accelmon.runs import output

_KILLED_EXIT_CODE = 128 + signal.SIGKILL
_KILL = re.compile(r"kill|-9\b|\b137\b", re.IGNORECASE)
_ONLY_IF_FATAL = (
    *("dependency-missing", "disk-full", "file-not-found", "network-unreachable"),
    *("port-in-use", "service-not-running", "too-many-open-files"),
)


async def explained(run: Run, folder: Path, kill_counter: KillCounter) -> Run:
    """With its fatal line, and the likeliest cause first among its findings."""
    from accelmon.inspection.explanation import with_local_facts  # only a failure pays for this

    # A benchmark's worker may have named the cause itself.
    errors = (finding for finding in run.findings if finding.severity == "error")
    named = [finding for finding in errors if not has_trait(finding.id, Trait.RUN_STATUS)]
    if any(has_trait(finding.id, Trait.SERVER_BENCHMARK) for finding in named):
        return run
    fatal_line, from_log = (None, tuple(named)) if named else _from_output(run, folder)
    if proof := _proof_of_oom_kill(run, from_log, kill_counter):
        killed = diagnose_run.oom_killed(run, proof)
        if run.signal == "SIGKILL":  # it had no last words, so any error in its output is older
            return _told(run, None, (killed,))
        return _told(run, fatal_line, (killed, *(f for f in from_log if f.id != killed.id)))
    hardware = targets.hardware(run.job)  # a program's --device may be any name
    asked_for = hardware if run.job.benchmark or any(hardware) else None
    causes = await with_local_facts(from_log, LIVE, program=_program(run), asked_for=asked_for)
    # What the worker said stays first, where scripts look for it; what lies behind it follows.
    said_first = sorted(causes, key=lambda cause: not named or cause.id != named[0].id)
    return _told(run, fatal_line, tuple(said_first))


def with_cause_from_output(run: Run, folder: Path) -> Run:
    """A run that was stored without a cause may have one by today's signatures."""
    if not run.went_wrong or any(not has_trait(f.id, Trait.RUN_STATUS) for f in run.findings):
        return run
    return _told(run, *_from_output(run, folder))


def _from_output(run: Run, folder: Path) -> tuple[FatalLine | None, tuple[Finding, ...]]:
    from accelmon.diagnose import logs

    if run.state == "failed" and run.signal == "SIGILL":
        return None, (diagnose_run.illegal_instruction(run),)
    try:
        fatal_line, findings = logs.explain(output.kept(folder), has_failed=run.state == "failed")
    except UserError:  # it is not text
        return None, ()
    findings = tuple(
        replace(each, evidence=tuple(f"output {line}" for line in each.evidence))
        for each in findings
    )
    if fatal_line and not run.job.program:  # a worker's frames are not the user's
        fatal_line = replace(fatal_line, own_frame=None)
    if run.state == "failed" and run.signal != "SIGKILL":
        return fatal_line, findings
    # It was killed from outside, or is lost, so nothing that it printed is known to be fatal.
    return None, tuple(each for each in findings if each.id not in _ONLY_IF_FATAL)


def _proof_of_oom_kill(run: Run, from_log: tuple[Finding, ...], counter: KillCounter) -> list[str]:
    """Both sources tell of other programs too, so the run must itself show a SIGKILL."""
    words = " ".join(line for f in from_log[:1] if f.id == "out-of-memory" for line in f.evidence)
    if run.state != "failed" or not (run.exit_code == _KILLED_EXIT_CODE or _KILL.search(words)):
        return []
    reported = map(
        int, re.findall(r"(?:pid:? ?|: +(?=\d+ Killed))(\d{1,10})", words, re.IGNORECASE)
    )
    pids = {run.pid or 0, *(pid for pid, _ in run.members), *reported}
    proof = oom_kills.logged_kills(pids, run.start_time)[-1:]
    if kills := counter.new_kills():
        proof.append(f"oom_kill rose by {kills} during the run, in {counter.path}")
    return proof


def _told(run: Run, fatal_line: FatalLine | None, causes: tuple[Finding, ...]) -> Run:
    """The first finding is all that some places show, so its evidence has the fatal line."""
    findings = _before(causes, run)
    if fatal_line and findings:
        first, label = findings[0], f"output line {fatal_line.number}: "
        quoted, *place = fatal_line.in_a_run
        if first.id == "run-failed" and run.job.program:  # in place of the output's last lines
            first = replace(first, evidence=())
        has_it = [fatal_line.text in each or label in each for each in first.evidence]
        evidence = list(first.evidence) if any(has_it) else [quoted, *first.evidence]
        after = has_it.index(True) + 1 if any(has_it) else 1
        evidence[after:after] = place
        findings = (replace(first, evidence=tuple(evidence)), *findings[1:])
    return replace(run, fatal_line=fatal_line or run.fatal_line, findings=findings)


def _before(causes: tuple[Finding, ...], run: Run) -> tuple[Finding, ...]:
    told = {cause.id for cause in causes}
    own = [finding for finding in run.findings if finding.id not in told]
    return worst_first([*causes, *own])


def _program(run: Run) -> str | None:
    if not (program := run.job.program):
        return None
    name = program.arguments[0]
    if "/" in name:
        return os.path.join(program.cwd or "", name)
    return shutil.which(name, path=(run.job.environment or {}).get("PATH"))
