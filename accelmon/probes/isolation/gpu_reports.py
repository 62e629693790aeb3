"""Asking a resident child for its GPUs, and judging those whose driver does not answer."""

import asyncio
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from accelmon import debug_log
from accelmon.model.device import Device
from accelmon.model.snapshot import ProbeState
from accelmon.probes.isolation.child import ChildError, Conversation
from accelmon.probes.isolation.gpu_report import GpuReport
from accelmon.probes.prober import Reading, next_tick

_REPLY_DEADLINE_S = 3
_RECHECK_S = 0.25
_FIRST_WINDOW_S = 0.5


@dataclass(frozen=True)
class Reply:
    gpus: tuple[GpuReport, ...] = ()
    error: str | None = None  # beside GPUs, it is only a warning
    error_code: str | None = None


async def follow(
    child: Conversation, reply: Reply, interval_s: float
) -> AsyncGenerator[Reading, None]:
    """Readings from the first reply on. Loads are rates, so they need a second one to settle."""
    first_s: float | None = None
    while True:
        devices = tuple(gpu.verdict() for gpu in reply.gpus if gpu.ever_read or gpu.blocked)
        whole = len(devices) == len(reply.gpus)
        first_s = first_s or (time.monotonic() if whole else None)
        has_rates = first_s is not None and time.monotonic() - first_s >= _FIRST_WINDOW_S
        settled = whole and (has_rates or not any(map(_has_counters, devices)))
        state: ProbeState = "ok" if whole or devices else "starting"
        if faults := [debug_log.record("reading a GPU", g.fault) for g in reply.gpus if g.fault]:
            yield Reading(state="failed", error=faults[0], devices=devices, settled=settled)
        else:
            error, code = reply.error, reply.error_code
            yield Reading(
                state=state, error=error, error_code=code, devices=devices, settled=settled
            )

        undecided = any(gpu.late_s and not gpu.blocked for gpu in reply.gpus)
        if whole and not settled:
            await asyncio.sleep(_FIRST_WINDOW_S)
        else:
            await next_tick(_RECHECK_S if undecided else interval_s)
        reply = await child.ask(Reply, _REPLY_DEADLINE_S)


def without_child(error: ChildError, reason: str, gpus: tuple[Device, ...]) -> Reading:
    return Reading(
        state="stale" if error.failure == "hung" else "failed",
        error=reason,
        devices=tuple(gpu.without_readings("unresponsive", reason) for gpu in gpus),
    )


def _has_counters(gpu: Device) -> bool:
    return gpu.state == "ok" and (gpu.vendor != "NVIDIA" or bool(gpu.processes))
