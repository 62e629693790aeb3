"""The chain of an NVIDIA GPU."""

from collections.abc import Iterator

from accelmon.diagnose.doctor.chains import steps
from accelmon.diagnose.doctor.chains.steps import CheckResult, DeviceCheck

_WSL_LIBRARIES = "/usr/lib/wsl/"
_FIRST_TURING_ID = "1e00"


def gpu(case: DeviceCheck) -> Iterator[CheckResult]:
    yield steps.hardware(case)
    yield _module(case)
    yield _nodes(case)
    yield _libraries(case)
    if files := steps.icds_like(case.setup, "nvidia"):
        yield steps.icd(case, files, "warning")
    else:
        yield case.fault(
            "opencl-driver-missing",
            "no ICD, which only OpenCL programs need",
            "No .icd file names libnvidia-opencl.so.1, which comes with the driver.",
            fix="Run `sudo mkdir -p /etc/OpenCL/vendors && echo libnvidia-opencl.so.1 | sudo tee "
            "/etc/OpenCL/vendors/nvidia.icd`.",
            severity="info",
        )
    yield steps.openvino_elsewhere(case)


def _install_driver(case: DeviceCheck) -> str:
    if case.is_on("ubuntu"):
        return "Run `sudo ubuntu-drivers install`"
    if (case.device.pci_id or "ffff:ffff")[5:] < _FIRST_TURING_ID and not case.is_on("debian"):
        return "Install NVIDIA's closed driver of series 580 or older, the last for this GPU"
    command = case.install(
        apt="linux-headers-$(uname -r) nvidia-driver",
        dnf="akmod-nvidia xorg-x11-drv-nvidia-cuda",
        pacman="nvidia-open nvidia-utils",
    )
    needs_rpm_fusion = steps.package_manager(case.setup) == "dnf"
    return f"{command}, with RPM Fusion enabled" if needs_rpm_fusion else command


def _module(case: DeviceCheck) -> CheckResult:
    setup, install = case.setup, _install_driver(case)
    if case.device.driver in ("nouveau", "nova", "NovaCore"):
        return case.fault(
            "nvidia-driver-not-loaded",
            f"the driver is {case.device.driver}, which has no CUDA",
            f"/sys/bus/pci/devices/{case.device.id}/driver is {case.device.driver}",
            fix=f"{install}, which also blocks that driver, and reboot.",
        )
    if setup.nvidia_module_installed is False:
        why, fix = f"Kernel {setup.host.kernel} has no nvidia module.", f"{install}, and reboot."
    elif setup.host.secure_boot:
        why = "Secure Boot is on, and refuses a module that is not signed with an enrolled key."
        fix = (
            "Run `sudo modprobe nvidia`. If it says that the key was rejected, enroll it with "
            "`sudo mokutil --import`."
        )
    else:
        why = ""
        fix = (
            "Run `sudo modprobe nvidia` and read its error. If the module is missing, "
            f"{_mid_sentence(install)}, and reboot."
        )
    return steps.kernel_driver(case, fix, "nvidia-driver-not-loaded", why)


def _nodes(case: DeviceCheck) -> CheckResult:
    setup = case.setup
    if setup.host.wsl:
        return steps.nodes(case, ["/dev/dxg"])
    numbered = [
        node for path, node in setup.nodes.items() if path.removeprefix("/dev/nvidia").isdecimal()
    ]
    # Which number is whose can't be read without waking the GPU, so the best one speaks for all.
    own = min(numbered, key=lambda node: node.access != "ok").path if numbered else "/dev/nvidia0"
    paths = ["/dev/nvidiactl", own]
    answers = case.device.driver_version is not None and case.device.state != "denied"
    if answers and any(setup.node(path).access == "absent" for path in paths):
        return CheckResult("ok", "NVML can open this GPU")
    if case.asked("nvml") and case.device.state == "unknown" and setup.host.container:
        return CheckResult(
            "unneeded", "this container was given other GPUs, but not this one", is_last=True
        )
    if not setup.host.container and all(setup.node(path).access == "absent" for path in paths):
        return CheckResult("unknown", "NVIDIA's libraries create the device nodes on first use")
    return steps.nodes(case, paths, "--gpus all")


def _libraries(case: DeviceCheck) -> CheckResult:
    setup = case.setup
    module, library = setup.nvidia_module_version, setup.nvidia_library_version
    refused = case.snapshot.probe("nvml").error_code == "NVML_ERROR_LIB_RM_VERSION_MISMATCH"
    if refused or (module and library and module != library):
        return case.fault(
            "nvidia-driver-mismatch",
            "NVIDIA's library and kernel module differ in version",
            f"The loaded module is {module or 'of an unknown version'}.",
            f"{setup.libraries.get('libnvidia-ml.so.1', 'The library')} is "
            f"{library or 'of another'}.",
            fix="Remove NVIDIA's driver packages from the image; `--gpus all` brings the host's."
            if setup.host.container
            else "Run `sudo reboot`: the driver was upgraded while its old module was loaded. If "
            "that does not help, two drivers are installed. Remove both, and "
            f"{_mid_sentence(_install_driver(case))}.",
        )
    missing = [
        name for name in ("libnvidia-ml.so.1", "libcuda.so.1") if name not in setup.libraries
    ]
    if not missing:
        return CheckResult("ok", " ".join(filter(None, ("libcuda and libnvidia-ml", library))))
    if setup.host.container:
        fix = "Start the container with `--gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility`."
    elif setup.host.wsl:
        fix = (
            f"Update NVIDIA's driver in Windows, which provides {_WSL_LIBRARIES}lib. Install none "
            "here."
        )
    else:
        fix = f"{_install_driver(case)}."
    return case.fault(
        "library-not-found",
        f"{missing[0]} is not found",
        "This library comes with NVIDIA's driver, not with the CUDA toolkit.",
        fix=fix,
        severity="warning" if case.device.driver_version else "error",
    )


def _mid_sentence(words: str) -> str:
    return words[0].lower() + words[1:]
