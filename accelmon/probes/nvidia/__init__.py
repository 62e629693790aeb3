"""NVIDIA GPUs, through NVML."""

from accelmon.probes.records import (
    ACCELERATOR_CLASS,
    DISPLAY_CLASS,
    KernelDriver,
    Vendor,
    VendorLibrary,
)
from accelmon.probes.sysfs import soc

NVML = VendorLibrary(
    "nvml",
    "nvidia.prober:NvmlProber",
    empty_text="The NVIDIA driver reports no GPU.",
    label="NVML",
    kernel_driver="nvidia",
    other_drivers=("nvgpu",),
    finds_unlisted=True,  # under WSL
)
VENDORS = [
    Vendor(
        "NVIDIA",
        0x10DE,
        gpu_classes=(DISPLAY_CLASS, ACCELERATOR_CLASS),
        drivers={"nvgpu": KernelDriver(soc.jetson, gives_load=True)},
        find=soc.find_jetson,
        library=NVML,
    )
]
