"""A toy vendor, to be copied into accelmon/probes/. One driver has files, the other a library."""

from accelmon.probes.records import DISPLAY_CLASS, KernelDriver, Vendor, VendorLibrary


def read_files(gauges):
    return {"util_percent": gauges.number(f"{gauges.folder}/toy_busy", maximum=100)}


VENDORS = [
    Vendor(
        "Toyco",
        0x70C0,
        gpu_classes=(DISPLAY_CLASS,),
        drivers={"toy_files": KernelDriver(read_files, gives_load=True)},
        library=VendorLibrary(
            "toy",
            "toy.prober:ToyProber",
            empty_text="libtoy reports no device.",
            label="libtoy",
            kernel_driver="toy_library",
        ),
    )
]
