"""Refusing a job that can't work, before a run is made for it."""

import os
import shutil
from dataclasses import replace

from accelmon.jobs import building, engines, targets
from accelmon.model.errors import UserError
from accelmon.model.job import Job, Program
from accelmon.runs import benchmark_checks, environment

_MAX_ARGUMENT_CHARACTERS = 128 * 2**10


def checked(job: Job) -> Job:
    """The job as it will be run, with absolute paths. Raises UserError if it can't be."""
    building.validate(job)
    variables = environment.kept(os.environ if job.environment is None else job.environment)
    if "\0" in "".join(variables.values()):
        raise UserError("an environment variable holds a NUL character")
    job = replace(job, environment=variables)
    if job.program:
        job = replace(job, program=_runnable(job.program, variables.get("PATH", os.defpath)))
    # `benchmark_app -d MYRIAD` needs the boot guard even if the user forgot to ask for it.
    default = (
        targets.myriad_among(job.program.arguments[1:])
        if job.program
        else engines.of(job).default_device
    )
    job = replace(job, device=targets.spelled(job.device or default or "") or None)
    return replace(job, benchmark=benchmark_checks.checked(job)) if job.benchmark else job


def _runnable(program: Program, search_path: str) -> Program:
    arguments = program.arguments
    if not arguments or not arguments[0]:
        raise UserError("name a program to run, as in: accelmon run -- ./darknet detect ...")
    if sum(map(len, arguments)) > _MAX_ARGUMENT_CHARACTERS or "\0" in "".join(arguments):
        raise UserError("the command line is over 128 KiB, or holds a NUL character")
    try:
        cwd = program.cwd or os.getcwd()
    except OSError:
        raise UserError("the current folder no longer exists") from None
    if not os.path.isdir(cwd):
        raise UserError(f"the program's working folder {cwd} no longer exists")
    name = arguments[0]
    path = os.path.join(cwd, name) if "/" in name else name
    folders = (os.path.join(cwd, folder) for folder in search_path.split(os.pathsep))
    if shutil.which(path, path=os.pathsep.join(folders)) is None:
        why = "it is not executable" if "/" in name and os.path.exists(path) else "no such program"
        advice = ". No shell is used: give each argument on its own" if " " in name else ""
        raise UserError(f"can't run {name}: {why}{advice}")
    return replace(program, cwd=cwd)
