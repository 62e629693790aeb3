"""Every finding id, once, under the traits that code may ask about. docs/json.md explains them."""

from enum import Flag, auto


class Trait(Flag):
    NONE = 0
    RUN_STATUS = auto()  # tells what happened to a run, but not why
    SKEWS_RESULT = auto()  # the run's figures may not be the device's own
    USB = auto()  # about a Myriad or a USB port
    OPENCL = auto()  # matters only to a program that uses OpenCL
    CUDA_CODE = auto()  # the CUDA code in the program's files may explain it
    SERVER_BENCHMARK = auto()  # about the server's answers, whatever state this machine is in
    MACHINE_WIDE = auto()  # one problem, however many devices and probes report it


_IDS = {
    Trait.RUN_STATUS: """run-failed run-left-processes run-log-torn run-lost run-pattern-slow
        run-exit-unknown run-needed-sigkill run-output-unread run-storage run-sweep-ended
        run-not-restarted run-unreadable""",
    Trait.RUN_STATUS | Trait.SKEWS_RESULT: "run-stalled",
    Trait.SKEWS_RESULT: "device-busy device-fallback requests-failed tokens-estimated",
    Trait.SERVER_BENCHMARK: """answers-short server-error server-key-refused server-model-unknown
        server-stream-broken server-unreachable""",
    Trait.USB: """myriad-boot-failed myriad-flapping myriad-link-lost myriad-lock-unusable
        myriad-missing myriad-not-found myriad-plugin-missing myriad-slow-link myriad-wedged
        usb-errors usb-power""",
    Trait.OPENCL: "opencl-driver-missing opencl-icd-broken opencl-no-platform",
    Trait.OPENCL | Trait.MACHINE_WIDE: "opencl-platforms-hidden",
    Trait.MACHINE_WIDE: "device-permission nvidia-driver-mismatch nvidia-driver-not-loaded",
    Trait.CUDA_CODE: """cuda-arch-mismatch cuda-arch-partial cuda-driver-too-old cuda-gpu-unknown
        cuda-ptx-jit cuda-unknown-error""",
    Trait.NONE: """binary-incomplete binary-wrong-machine collective-timeout config-entry-ignored
        config-unreadable container-lost-gpu container-no-device cpu-instruction-missing
        dependency-missing device-firmware-crash device-hidden device-node-missing
        device-not-available device-passed-through disk-full driver-starting dsp-skel-not-loaded
        fabric-manager-mismatch fabric-manager-missing fabric-manager-stopped file-not-found
        gpu-ecc-error gpu-hang gpu-init-failed gpu-lost gpu-memory-full gpu-memory-idle
        gpu-program-fault gpu-stuck-kernel gpu-throttled gpu-xid gpus-withheld history-not-written
        home-missing home-not-responding host-unreachable input-unusable internal-error
        job-time-limit kernel-driver-missing library-not-found model-unreadable notify-failed
        network-unreachable too-many-open-files
        npu-firmware-missing npu-library-stale nvswitch-error op-unsupported out-of-memory
        package-missing port-in-use precision-unsupported probe-failed pynvml-outdated result-wrong
        rocm-arch-unsupported runs-die-at-logout server-stalled service-not-running setting-refused
        setting-unused shape-unsupported shm-too-small version-mismatch vm-no-gpu wrong-build
        wsl-gpu wsl-no-gpu""",
}
TRAITS = {finding_id: traits for traits, ids in _IDS.items() for finding_id in ids.split()}


def has_trait(finding_id: str, trait: Trait) -> bool:
    """An id from another version of accelmon may be unknown here, and then has no traits."""
    return trait in TRAITS.get(finding_id, Trait.NONE)
