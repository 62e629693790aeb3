"""NVML from its start on: find the GPUs, then read them at each request."""

import os
import sys

from accelmon.model.device import Device
from accelmon.model.snapshot import PYNVML_UNUSABLE
from accelmon.probes.isolation.channel import Channel
from accelmon.probes.isolation.gpu_threads import GpuThread, read_all
from accelmon.probes.linux import inventory, process_facts, processes, sleep
from accelmon.probes.nvidia.nvml_binding import nvml, outdated
from accelmon.probes.nvidia.nvml_calls import Calls
from accelmon.probes.nvidia.nvml_gpu import NvmlGpu
from accelmon.probes.nvidia.nvml_xids import XidWatch
from accelmon.probes.sysroot import LIVE

_CONTROL_NODE = "nvidiactl"


def probe(channel: Channel) -> None:
    bound = inventory.bound_to(LIVE, "nvidia")
    any_asleep = any(sleep.is_asleep(LIVE, f"{inventory.PCI_DEVICES}/{gpu}") for gpu in bound)
    try:
        nvml.nvmlInit()
        count = nvml.nvmlDeviceGetCount()
    except nvml.NVMLError as error:
        channel.send(error=str(error), error_code=_error_name(error.value))
        return
    driver, xids = _driver(), XidWatch()
    places = bound if any_asleep and len(bound) == count else range(count)
    threads = [GpuThread(NvmlGpu(place, driver, xids)) for place in places]
    facts = None if "--bare-pids" in sys.argv else process_facts.ProcessFacts(LIVE, _is_genuine)
    warning = outdated() if threads else None
    code = warning and PYNVML_UNUSABLE
    for _ in channel.requests():
        channel.send(gpus=read_all(threads, facts), error=warning, error_code=code)


def _driver() -> Device:
    """What all its GPUs have in common."""
    cuda = Calls().value(nvml.nvmlSystemGetCudaDriverVersion)
    return Device(
        id="",
        kind="gpu",
        state="unresponsive",
        vendor="NVIDIA",
        driver_version=Calls().value(nvml.nvmlSystemGetDriverVersion),
        cuda_version=f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
    )


def _is_genuine(pid: int) -> bool:
    """In a container NVML may give the host's ids, and a stranger here may have the same one."""
    if not processes.holds(os.getpid(), _CONTROL_NODE):  # as under WSL, so it proves nothing
        return True
    holds = processes.holds(pid, _CONTROL_NODE)
    return processes.sees_all() if holds is None else holds


def _error_name(value: int) -> str:
    names = (name for name in dir(nvml) if name.startswith("NVML_ERROR_"))
    return next((name for name in names if getattr(nvml, name) == value), f"NVML error {value}")
