"""GPUs that are part of a system-on-chip: Adreno, Jetson, Mali and VideoCore."""

import re

from accelmon.model.gpu import Engine
from accelmon.probes.linux.drm_clients import busiest
from accelmon.probes.sysfs.gauges import Fields, Gauges, percent

_V3D_QUEUE = re.compile(r"^(\w+)\s+(\d{1,20})\s+\d+\s+(\d{1,20})\s*$", re.MULTILINE | re.ASCII)
_PROFILING_MASKS = {"panfrost": 1, "panthor": 3}


def kgsl(gauges: Gauges) -> Fields:
    folder = gauges.class_folder
    model = re.fullmatch(r"Adreno ?(\w{1,20})", gauges.text(f"{folder}/gpu_model"), re.ASCII)
    clock_mhz = gauges.megahertz(f"{folder}/gpuclk", per=1e6)
    return {
        "name": f"Qualcomm Adreno {model[1]}" if model else None,
        "util_percent": _kgsl_load_percent(gauges),
        "clock_mhz": gauges.megahertz(f"{folder}/clock_mhz") if clock_mhz is None else clock_mhz,
        "max_clock_mhz": gauges.megahertz(f"{folder}/max_gpuclk", per=1e6),
        "temperature_c": gauges.celsius(f"{folder}/temp"),
    }


def jetson(gauges: Gauges) -> Fields:
    return gauges.devfreq(gauges.class_folder) | {
        "util_percent": gauges.number(f"{gauges.folder}/load", per=10, most=100),
        "temperature_c": gauges.gpu_zone_celsius(),
    }


def v3d(gauges: Gauges) -> Fields:
    engines = []
    for queue, clock_ns, busy_ns in _V3D_QUEUE.findall(gauges.text(f"{gauges.folder}/gpu_stats")):
        passed_ns = gauges.growth(f"{queue} clock", int(clock_ns))
        worked_ns = gauges.growth(f"{queue} work", int(busy_ns))
        if passed_ns and worked_ns is not None:
            engines.append(Engine(name=queue, util_percent=percent(worked_ns / passed_ns)))
    return other(gauges) | {"engines": tuple(engines), "util_percent": busiest(engines)}


def mali(gauges: Gauges) -> Fields:
    switch = f"{gauges.folder}/profiling"
    mask = _PROFILING_MASKS[gauges.device.driver or ""]
    off = f"Its driver counts load only after: echo {mask} | sudo tee {switch}"
    return other(gauges) | {"notes": (off,) if gauges.number(switch) == 0 else ()}


def other(gauges: Gauges) -> Fields:
    """Any driver without a reader of its own. Its load comes from its clients."""
    hwmon = gauges.hwmon()
    celsius = gauges.celsius(f"{hwmon}/temp1_input")
    if celsius is None and gauges.device.kind == "gpu" and not gauges.device.pci_id:
        celsius = gauges.gpu_zone_celsius()
    return gauges.devfreq() | {
        "temperature_c": celsius,
        "power_w": gauges.number(f"{hwmon}/power1_input", per=1e6, most=3000),
        "memory_shared": gauges.device.memory_shared or gauges.device.driver == "amdxdna",
    }


def _kgsl_load_percent(gauges: Gauges) -> float | None:
    """Both files describe the driver's last window, not all time."""
    window, rounded = (f"{gauges.class_folder}/{n}" for n in ("gpubusy", "gpu_busy_percentage"))
    gauges.text(window)  # after a power-off the first read is stale, and clears itself
    if times := re.fullmatch(r"([0-9]{1,19})\s+([0-9]{1,19})", gauges.text(window)):
        busy, total = map(int, times.groups())
        if 0 < total >= busy:
            return percent(busy / total)
    if told := re.fullmatch(r"(100|[0-9]{1,2}) ?%", gauges.text(rounded)):
        return int(told[1])
    return 0 if times and times.groups() == ("0", "0") else None
