"""Findings about one run."""

import re
from collections.abc import Sequence

from accelmon.model.finding import Finding
from accelmon.model.run import Run
from accelmon.text.safe import shorten

_MOST_MESSAGE_CHARACTERS = 600


def reported_failure(run: Run, cause: str | None, message: str, fix: str | None) -> Finding:
    """A failure that the worker caught and described."""
    title, usual_fix = {
        "model-unreadable": (
            f"{run.name} can't be read as a model",
            "Give an ONNX file, or an IR .xml with its whole .bin beside it.",
        ),
        "device-not-available": (
            f"OpenVINO can't use {run.device} here",
            "`accelmon snapshot` lists the devices that OpenVINO offers.",
        ),
        "shape-unsupported": (f"{run.name} needs another input shape", "Check -shape and -b."),
        "out-of-memory": ("The run ran out of memory", "Try a smaller batch or shape."),
        "library-not-found": ("OpenVINO can't be imported", "Reinstall the openvino package."),
    }.get(cause or "", (f"OpenVINO failed in the {run.phase} phase", None))
    return Finding(
        id=cause or "run-failed",
        severity="error",
        title=title,
        evidence=(shorten(message, _MOST_MESSAGE_CHARACTERS),),
        fix=fix or usual_fix,
        subject=f"run {run.id}",
    )


def unexplained_failure(run: Run, last_output: Sequence[str]) -> Finding:
    how = f"died of {run.signal}" if run.signal else f"exited with code {run.exit_code}"
    killed_from_outside = "Nobody asked accelmon to stop it. Look for the OOM killer in `dmesg`."
    return Finding(
        id="run-failed",
        severity="error",
        title=f"The worker {how} in the {run.phase} phase",
        evidence=tuple(line for line in last_output if not line.startswith("Extension modules:")),
        fix=killed_from_outside if run.signal == "SIGKILL" else None,
        subject=f"run {run.id}",
    )


def lost_supervisor(run: Run) -> Finding:
    return Finding(
        id="run-lost",
        severity="warning",
        title="Its supervisor is gone",
        evidence=(f"The last status is from the {run.phase} phase.",),
        fix="The supervisor was killed, or the machine restarted. The figures so far are kept.",
        subject=f"run {run.id}",
    )


def fallback(run: Run) -> Finding | None:
    """`AUTO:GPU,CPU` runs on the CPU without a word when the GPU is not to be had."""
    first_choice = re.match(r"(?:AUTO|MULTI|HETERO):([A-Z]+)", run.device)
    used = run.execution_devices
    if not first_choice or not used or any(name.startswith(first_choice[1]) for name in used):
        return None
    return Finding(
        id="device-fallback",
        severity="warning",
        title=f"It ran on {'+'.join(used)}, not on {first_choice[1]}",
        evidence=(f"Asked for {run.device}; OpenVINO executes on {', '.join(used)}.",),
        fix=f"Run with -d {first_choice[1]} to see why that device was passed over.",
        subject=f"run {run.id}",
    )


def unreadable_folder(run_id: str, reason: str) -> Finding:
    return Finding(
        id="run-unreadable",
        severity="warning",
        title=f"Run {run_id} can't be read",
        evidence=(reason,),
        fix="Other runs are not affected. Delete its folder to be rid of this warning.",
        subject=f"run {run_id}",
    )
