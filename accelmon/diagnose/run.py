"""Findings about one run."""

import errno
from collections.abc import Iterator, Sequence
from dataclasses import replace

from accelmon.diagnose import server_run, stall
from accelmon.diagnose.about import about_run
from accelmon.jobs import engines, targets
from accelmon.model.finding import Finding, Severity
from accelmon.model.run import Run
from accelmon.text import advice, units
from accelmon.text.safe import shorten

_MAX_MESSAGE_CHARACTERS = 600

_FLOAT_TYPES = {"f32", "f16", "bf16"}


def reported_failure(run: Run, cause: str | None, message: str, fix: str | None) -> list[Finding]:
    """A failure that the worker caught and described."""
    engine, model_files = engines.of(run.job).title, engines.of(run.job).model_files
    model = engines.job_name(run.job)
    title, usual_fix = {
        "model-unreadable": (f"{model} can't be read as a model", f"Give {model_files}."),
        "device-not-available": (
            f"{engine} can't use {run.device or 'any device'} here",
            "`accelmon doctor` lists the devices that are offered, and says why others fail.",
        ),
        "shape-unsupported": (f"{model} needs another input shape", "Check -shape and -b."),
        "input-unusable": (
            f"An input does not fit {model}",
            "Check -i against the model's inputs.",
        ),
        "setting-refused": ("A setting can't be used", "Check the flags against this device."),
        "result-wrong": (f"{run.device_name or 'The device'} computed a wrong result", None),
        "out-of-memory": ("The run ran out of memory", "Try a smaller batch or shape."),
        "library-not-found": (f"{engine} can't be imported", f"Install {engine} for that Python."),
        **server_run.FAILURES,
    }.get(cause or "", (f"{engine} failed in the {run.phase} phase", None))
    evidence = shorten(message, _MAX_MESSAGE_CHARACTERS)
    fix = fix or usual_fix
    finding = about_run(run.id, cause or "run-failed", "error", title, evidence, fix=fix)
    lacks_plugin = cause == "device-not-available" and "is not registered" in message
    if not (lacks_plugin and targets.of(run.job).stick_ports):
        return [finding]
    fix = advice.GET_MYRIAD_RUNTIME
    version = f"OpenVINO {run.versions.get('openvino', '').partition('-')[0]}".strip()
    title = f"{version} has no MYRIAD plugin"
    no_plugin = about_run(run.id, "myriad-plugin-missing", "error", title, fix=fix)
    return [replace(finding, fix=fix), no_plugin]


def at_the_end(run: Run, last_output: Sequence[str]) -> Iterator[Finding]:
    explained = any(f.severity == "error" and f.id != "run-stalled" for f in run.findings)
    if run.state == "failed" and not explained:
        yield _unexplained_failure(run, last_output)
    if run.stalls:
        yield stall.fatal(run) if run.state == "killed" else stall.past(run)


def _unexplained_failure(run: Run, last_output: Sequence[str]) -> Finding:
    who = "The program" if run.job.program else "The worker"
    how = f"was killed by {run.signal}" if run.signal else f"exited with code {run.exit_code}"
    is_plain = run.job.program and run.phase in ("start", "measure")  # it has no such phases
    when = "" if is_plain else f" in the {run.phase} phase"
    fix = None
    if run.signal == "SIGKILL":
        fix = "accelmon did not send this signal. Look for the OOM killer in `dmesg`."
    elif run.signal and run.phase == "compile" and run.device != "CPU":
        fix = engines.of(run.job).compile_crash_fix
    evidence = (line for line in last_output if not line.startswith("Extension modules:"))
    return about_run(run.id, "run-failed", "error", f"{who} {how}{when}", *evidence, fix=fix)


def oom_killed(run: Run, proof: Sequence[str]) -> Finding:
    title = "The host's out-of-memory killer ended it"
    fix = (
        "Load less into RAM at once (fewer workers or ranks, a smaller batch or model), raise the "
        "container's or the job's memory limit, or add swap."
    )
    return about_run(run.id, "out-of-memory", "error", title, *proof, fix=fix)


def illegal_instruction(run: Run) -> Finding:
    title = "The program seems to use instructions that this CPU lacks"
    fix = "Install a build for an older CPU, or compile it here. In a VM, pass the host's CPU on."
    evidence = "It died of SIGILL, which some programs also raise to abort."
    guess = about_run(run.id, "cpu-instruction-missing", "error", title, evidence, fix=fix)
    return replace(guess, confidence="low")


def not_started(run: Run, error: Exception) -> Finding:
    title = f"The run could not be started: {getattr(error, 'strerror', None) or error}"
    no_format = isinstance(error, OSError) and error.errno == errno.ENOEXEC
    fix = "A script needs a first line such as #!/bin/sh." if no_format else None
    return about_run(run.id, "run-failed", "error", title, str(error), fix=fix)


def lost_supervisor(run: Run) -> Finding:
    fix = None
    if run.may_be_running:
        title = f"No updates from {run.host}; the run may still be active there"
        evidence = "The run was started on another host or in another container."
        fix = (
            f"Run `accelmon show {run.id}` there. If that host no longer exists, delete the "
            "run's folder; `prune` never will."
        )
    else:
        title = "Supervisor lost"
        evidence = (
            f"The last status is from the {run.phase} phase. The supervisor was killed, the "
            "machine restarted, or the disk became unwritable. The results so far are kept."
        )
        if run.worker_alive:
            title += "; the worker is still running"
            fix = f"`accelmon stop {run.id}` ends the worker."
            fix += " With --detach it only closes the run." if run.attached else ""
    return about_run(run.id, "run-lost", "warning", title, evidence, fix=fix)


def survivors(run: Run, processes: Sequence[str], *, signalled: bool) -> Finding:
    if signalled:
        title = "Some of the run's processes survived SIGKILL"
        fix: str | None = (
            "They are stuck in the kernel or belong to another user. `dmesg` may say more."
        )
    else:
        title = "Some of the run's processes are still running"
        fix = None if run.attached else f"`accelmon show {run.id}` shows their further output."
    severity: Severity = "error" if signalled else "info"
    return about_run(run.id, "run-left-processes", severity, title, ", ".join(processes), fix=fix)


def needed_sigkill(run: Run, processes: Sequence[str], grace_s: float | None) -> Finding:
    """`grace_s` is None if the user cut it short."""
    title = "SIGKILL was needed to end the run"
    when = "the grace was cut short" if grace_s is None else f"the grace of {grace_s:g} s ended"
    evidence = f"Still running when {when}: {', '.join(processes)}"
    fix = "Check any file that the program was saving. --grace S gives it more time."
    return about_run(
        run.id,
        "run-needed-sigkill",
        "warning",
        title,
        evidence,
        fix=fix if run.job.program else None,
    )


def output_unread(run: Run, destination: str) -> Finding:
    title = "The process's output can't be read, so its progress is unknown"
    evidence = f"Its standard output goes to {destination}. Only regular text files are read."
    fix = "Next time, send the output to a file, or start the program with `accelmon run`."
    return about_run(run.id, "run-output-unread", "info", title, evidence, fix=fix)


def exit_unknown(run: Run) -> Finding:
    title = "The process has ended, and whether it succeeded is unknown"
    evidence = "Before Linux 6.15, only a process's parent is sure to learn its exit code."
    return about_run(run.id, "run-exit-unknown", "warning", title, evidence)


def other_load(run: Run, evidence: str) -> Finding:
    title = "Other work shared the run's device"
    fix = "The results may be too low. Repeat the run when the device is idle."
    return about_run(run.id, "device-busy", "warning", title, evidence, fix=fix)


def storage_failed(run: Run, reason: str) -> Finding:
    title = "The run's folder could not be written, so its output and graph have gaps"
    fix = "Free some space, or set XDG_STATE_HOME to another disk."
    return about_run(run.id, "run-storage", "warning", title, reason, fix=fix)


def folder_deleted(run: Run) -> Finding:
    title = "The run's folder was deleted, so its earlier output and graph are gone"
    return about_run(run.id, "run-storage", "warning", title)


def slow_pattern(run: Run, expression: str) -> Finding:
    title = "An output pattern took too long, and was switched off for this run"
    evidence = shorten(expression, _MAX_MESSAGE_CHARACTERS)
    fix = "Rewrite that [[pattern]] in config.toml without nested repeats such as (a+)+."
    return about_run(run.id, "run-pattern-slow", "warning", title, evidence, fix=fix)


def sweep_cut_short(run: Run, reason: str) -> Finding:
    title = "The next run of the sweep could not be started"
    return about_run(run.id, "run-sweep-ended", "warning", title, reason)


def not_restarted(run: Run, reason: str) -> Finding:
    title = "The program was not restarted"
    return about_run(run.id, "run-not-restarted", "warning", title, reason)


def torn_log(run_id: str, path: str) -> Finding:
    title = "A log of the run ends in an incomplete line, which is skipped"
    return about_run(run_id, "run-log-torn", "info", title, path)


def unapplied_settings(run: Run) -> Iterator[str]:
    """An engine may take a setting without a word, and then do otherwise."""
    if (asked := run.job.benchmark) is None:
        return
    wanted, used = (asked.infer_precision or "").lower(), set((run.precision or "").split("+"))
    if wanted in _FLOAT_TYPES and wanted not in used and used & _FLOAT_TYPES:
        yield f"-infer_precision {wanted} was not applied: the device computed in {run.precision}"
    if asked.requests and run.requests and asked.requests != run.requests:
        ran = units.count(run.requests, "request")
        yield f"-nireq {asked.requests} was not applied: it ran {ran} at a time"
    if (asked.streams or "").isdecimal() and run.streams and int(asked.streams or 0) > run.streams:
        ran = units.count(run.streams, "stream")
        yield f"-nstreams {asked.streams} was not applied: the device ran {ran}"


def fallback(run: Run) -> Finding | None:
    """`AUTO:GPU,CPU` silently runs on the CPU when the GPU is not available."""
    target, own_fix = targets.of(run.job), engines.of(run.job).fallback_fix
    wanted, used = target.first_choice, run.execution_devices
    if not wanted or not used or not (target.is_list or own_fix):
        return None
    evidence = f"Asked for {run.device}; the model runs on {', '.join(used)}."
    if any(name.upper().startswith(wanted) for name in used):
        if not own_fix or len(used) == 1:
            return None
        title = f"Only part of the model ran on {wanted}"
        fix = f"`accelmon show {run.id}` has the number of nodes that each provider took."
        # Only info, because even a GPU's provider leaves shape arithmetic to the CPU.
        return about_run(run.id, "device-fallback", "info", title, evidence, fix=fix)
    title = f"The model ran on {'+'.join(used)}, not on {wanted}"
    usual_fix = f"Run with -d {wanted} to see why that device was skipped."
    fix = own_fix.format(id=run.id) if own_fix else usual_fix
    return about_run(run.id, "device-fallback", "warning", title, evidence, fix=fix)


def unreadable_folder(run_id: str, reason: str) -> Finding:
    title = f"Run {run_id} can't be read"
    fix = "Other runs are not affected. Delete this run's folder to remove the warning."
    return about_run(run_id, "run-unreadable", "warning", title, reason, fix=fix)
