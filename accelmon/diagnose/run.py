"""Findings about one run."""

import errno
from collections.abc import Iterator, Sequence
from dataclasses import replace

from accelmon.diagnose import stall
from accelmon.jobs import engines, targets
from accelmon.model.finding import Finding
from accelmon.model.run import Run
from accelmon.text import advice
from accelmon.text.safe import shorten

_MAX_MESSAGE_CHARACTERS = 600


def reported_failure(run: Run, cause: str | None, message: str, fix: str | None) -> list[Finding]:
    """A failure that the worker caught and described."""
    engine = engines.of(run.job).title
    title, usual_fix = {
        "model-unreadable": (
            f"{run.name} can't be read as a model",
            f"Give {engines.of(run.job).model_files}.",
        ),
        "device-not-available": (
            f"{engine} can't use {run.device or 'any device'} here",
            "`accelmon doctor` lists the devices that are offered, and says why others fail.",
        ),
        "shape-unsupported": (f"{run.name} needs another input shape", "Check -shape and -b."),
        "input-unusable": (
            f"An input does not fit {run.name}",
            "Check -i against the model's inputs.",
        ),
        "setting-refused": ("A setting can't be used", "Check the flags against this device."),
        "result-wrong": (f"{run.device_name or 'The device'} computed a wrong result", None),
        "out-of-memory": ("The run ran out of memory", "Try a smaller batch or shape."),
        "library-not-found": (f"{engine} can't be imported", f"Install {engine} for that Python."),
    }.get(cause or "", (f"{engine} failed in the {run.phase} phase", None))
    finding = Finding(
        id=cause or "run-failed",
        severity="error",
        title=title,
        evidence=(shorten(message, _MAX_MESSAGE_CHARACTERS),),
        fix=fix or usual_fix,
        subject=f"run {run.id}",
    )
    if (
        cause != "device-not-available"
        or not targets.of(run.job).stick_ports
        or "is not registered" not in message
    ):
        return [finding]
    finding = replace(finding, fix=advice.GET_MYRIAD_RUNTIME)
    version = f"OpenVINO {run.versions.get('openvino', '').partition('-')[0]}".strip()
    return [
        finding,
        replace(
            finding,
            id="myriad-plugin-missing",
            title=f"{version} has no MYRIAD plugin",
            evidence=(),
        ),
    ]


def at_the_end(run: Run, last_output: Sequence[str]) -> Iterator[Finding]:
    explained = any(f.severity == "error" and f.id != "run-stalled" for f in run.findings)
    if run.state == "failed" and not explained:
        yield _unexplained_failure(run, last_output)
    if run.stalls:
        yield stall.fatal(run) if run.state == "killed" else stall.past(run)


def _unexplained_failure(run: Run, last_output: Sequence[str]) -> Finding:
    who = "The program" if run.job.program else "The worker"
    how = f"died of {run.signal}" if run.signal else f"exited with code {run.exit_code}"
    when = "" if run.job.program and run.phase == "start" else f" in the {run.phase} phase"
    fix = None
    if run.signal == "SIGKILL":
        fix = "accelmon did not send this signal. Look for the OOM killer in `dmesg`."
    elif run.signal and run.phase == "compile" and run.device != "CPU":
        fix = engines.of(run.job).compile_crash_fix
    return Finding(
        id="run-failed",
        severity="error",
        title=f"{who} {how}{when}",
        evidence=tuple(line for line in last_output if not line.startswith("Extension modules:")),
        fix=fix,
        subject=f"run {run.id}",
    )


def not_started(run: Run, error: Exception) -> Finding:
    no_format = isinstance(error, OSError) and error.errno == errno.ENOEXEC
    return Finding(
        id="run-failed",
        severity="error",
        title=f"The run could not be started: {getattr(error, 'strerror', None) or error}",
        evidence=(str(error),),
        fix="A script needs a first line such as #!/bin/sh." if no_format else None,
        subject=f"run {run.id}",
    )


def lost_supervisor(run: Run) -> Finding:
    if run.may_be_running:
        return Finding(
            id="run-lost",
            severity="warning",
            title=f"No updates from {run.host}; the run may still be active there",
            evidence=("The run was started on another host or in another container.",),
            fix=f"Run `accelmon show {run.id}` there. If that host no longer exists, delete the "
            "run's folder; `prune` never will.",
            subject=f"run {run.id}",
        )
    return Finding(
        id="run-lost",
        severity="warning",
        title="Supervisor lost" + ("; the worker is still running" if run.worker_alive else ""),
        evidence=(
            f"The last status is from the {run.phase} phase. The supervisor was killed, the "
            "machine restarted, or the disk became unwritable. The results so far are kept.",
        ),
        fix=f"`accelmon stop {run.id}` ends the worker." if run.worker_alive else None,
        subject=f"run {run.id}",
    )


def survivors(run: Run, processes: Sequence[str], *, signalled: bool) -> Finding:
    stuck = "They are stuck in the kernel or belong to another user. `dmesg` may say more."
    return Finding(
        id="run-left-processes",
        severity="error" if signalled else "info",
        title="Some of the run's processes "
        + ("survived SIGKILL" if signalled else "are still running"),
        evidence=(", ".join(processes),),
        fix=stuck if signalled else f"`accelmon show {run.id}` shows their further output.",
        subject=f"run {run.id}",
    )


def other_load(run: Run, evidence: str) -> Finding:
    return Finding(
        id="device-busy",
        severity="warning",
        title="Other work shared the run's device",
        evidence=(evidence,),
        fix="The results may be too low. Repeat the run when the device is idle.",
        subject=f"run {run.id}",
    )


def storage_trouble(run: Run, reason: str) -> Finding:
    return Finding(
        id="run-storage",
        severity="warning",
        title="The run's folder could not be written, so its output and graph have gaps",
        evidence=(reason,),
        fix="Free some space, or set XDG_STATE_HOME to another disk.",
        subject=f"run {run.id}",
    )


def folder_deleted(run: Run) -> Finding:
    return Finding(
        id="run-storage",
        severity="warning",
        title="The run's folder was deleted, so its earlier output and graph are gone",
        subject=f"run {run.id}",
    )


def slow_pattern(run: Run, expression: str) -> Finding:
    return Finding(
        id="run-pattern-slow",
        severity="warning",
        title="An output pattern took too long, and was switched off for this run",
        evidence=(shorten(expression, _MAX_MESSAGE_CHARACTERS),),
        fix="Rewrite that [[pattern]] in config.toml without nested repeats such as (a+)+.",
        subject=f"run {run.id}",
    )


def sweep_cut_short(run: Run, reason: str) -> Finding:
    return Finding(
        id="run-sweep-ended",
        severity="warning",
        title="The next run of the sweep could not be started",
        evidence=(reason,),
        subject=f"run {run.id}",
    )


def torn_log(run_id: str, path: str) -> Finding:
    return Finding(
        id="run-log-torn",
        severity="info",
        title="A log of the run ends in an incomplete line, which is skipped",
        evidence=(path,),
        subject=f"run {run_id}",
    )


def fallback(run: Run) -> Finding | None:
    """`AUTO:GPU,CPU` silently runs on the CPU when the GPU is not available."""
    target, own_fix = targets.of(run.job), engines.of(run.job).fallback_fix
    wanted, used = target.first_choice, run.execution_devices
    if not wanted or not used or not (target.is_list or own_fix):
        return None
    if any(name.upper().startswith(wanted) for name in used):
        if not own_fix or len(used) == 1:
            return None
        return Finding(
            id="device-fallback",
            severity="info",  # even a GPU's provider leaves shape arithmetic to the CPU
            title=f"Only part of the model ran on {wanted}",
            evidence=(f"Asked for {run.device}; the model runs on {', '.join(used)}.",),
            fix=f"`accelmon show {run.id}` has the number of nodes that each provider took.",
            subject=f"run {run.id}",
        )
    return Finding(
        id="device-fallback",
        severity="warning",
        title=f"The model ran on {'+'.join(used)}, not on {wanted}",
        evidence=(f"Asked for {run.device}; the model runs on {', '.join(used)}.",),
        fix=own_fix.format(id=run.id)
        if own_fix
        else f"Run with -d {wanted} to see why that device was skipped.",
        subject=f"run {run.id}",
    )


def unreadable_folder(run_id: str, reason: str) -> Finding:
    return Finding(
        id="run-unreadable",
        severity="warning",
        title=f"Run {run_id} can't be read",
        evidence=(reason,),
        fix="Other runs are not affected. Delete this run's folder to remove the warning.",
        subject=f"run {run_id}",
    )
