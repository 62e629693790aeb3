"""`doctor --binary` without the command around it."""

from accelmon.diagnose.doctor.binary import diagnose
from accelmon.model.device import Device
from accelmon.probes.binaries.binary import inspect
from accelmon.probes.binaries.libraries import Libraries
from accelmon.probes.sysroot import LIVE

LIBRARIES = Libraries(LIVE, {})


MISMATCH, JIT = ("cuda-arch-mismatch", "error"), ("cuda-ptx-jit", "info")
OLD_DRIVER = ("cuda-driver-too-old", "error")


def check(path):
    return inspect(str(path), LIBRARIES)


def gpu(capability, cuda="13.0", index=0):
    known = {"compute_capability": capability, "cuda_version": cuda}
    return Device(id=f"nvml:{index}", kind="gpu", name="Card", state="ok", index=index, **known)


def verdicts(binary, *gpus):
    return [(finding.id, finding.severity) for finding in diagnose(binary, gpus)]
