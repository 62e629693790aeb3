"""The chain of an AMD GPU."""

from collections.abc import Iterator

from accelmon.diagnose.doctor.chains import steps
from accelmon.diagnose.doctor.chains.steps import CheckResult, DeviceCheck


def gpu(case: DeviceCheck) -> Iterator[CheckResult]:
    yield steps.hardware(case)
    yield steps.kernel_driver(
        case, "Run `sudo modprobe amdgpu`; `sudo dmesg` names any missing firmware."
    )
    rocm = case.setup.libraries.get("libhsa-runtime64.so.1")
    needs_kfd = rocm or case.setup.node("/dev/kfd").access != "absent"
    yield steps.nodes(case, [*steps.compute_nodes(case.device), *["/dev/kfd"] * bool(needs_kfd)])
    yield (
        CheckResult("ok", f"ROCm's {rocm}")
        if rocm
        else CheckResult("unneeded", "ROCm is not installed")
    )
    if files := steps.icds_like(case.setup, "amdocl|rusticl|mesaopencl"):
        yield steps.icd(case, files, "warning")
    else:
        install = case.install(
            apt="mesa-opencl-icd", dnf="rocm-opencl", pacman="rocm-opencl-runtime"
        )
        yield case.fault(
            "opencl-driver-missing",
            "no OpenCL driver, which only OpenCL programs need",
            "No .icd file names ROCm's or Mesa's driver.",
            fix=f"{install}.",
            severity="info",
        )
    yield steps.openvino_elsewhere(case)
