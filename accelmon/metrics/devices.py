"""The metrics of one GPU, NPU or stick."""

from functools import partial
from typing import get_args

from accelmon.metrics.families import Family, Samples, scaled
from accelmon.model.device import Device, GpuState, MyriadState
from accelmon.model.gpu import Ecc, PcieLink

_PERCENT = 0.01
_MEGA = 1e6

_INFO = Family("device_info", "What the device is, in labels. Always 1.")
_STATE = Family("device_state", "1 for the state that the device is in, 0 for the others.")
_LOAD = Family("device_utilization_ratio", "Load. Unless bound is exact, only a bound on it.")
_ENGINE_LOAD = Family("device_engine_utilization_ratio", "One engine's load, or a bound on it.")
_PROCESSES = Family("device_processes", "Processes that this user sees on the device.")
_THROTTLED = Family("device_throttle_reason", "1 for each reason that throttles the clock now.")
_ECC_ERRORS = Family("device_ecc_errors_total", "Memory errors since the driver was loaded.")
_PCIE_GENERATION = Family("device_pcie_generation", "The PCIe link's generation now.")
_PCIE_LANES = Family("device_pcie_lanes", "The PCIe link's width now.")
_MIG_USED = Family("device_mig_memory_used_bytes", "Memory in use in a MIG instance.")
_MIG_SIZE = Family("device_mig_memory_size_bytes", "Total memory of a MIG instance.")
_USB_SPEED = Family("device_usb_speed_bytes_per_second", "The USB link's signalling rate.")

# A field of Device, the factor to its base unit, and its family.
_READINGS = (
    ("late_s", 1, Family("device_reading_delay_seconds", "Age of readings while a call is slow.")),
    ("awake_percent", _PERCENT, Family("device_awake_ratio", "Share of time spent awake.")),
    ("memory_used_bytes", 1, Family("device_memory_used_bytes", "Memory in use.")),
    ("memory_reserved_bytes", 1, Family("device_memory_reserved_bytes", "Reserved by the driver.")),
    ("memory_total_bytes", 1, Family("device_memory_size_bytes", "Total memory.")),
    ("temperature_c", 1, Family("device_temperature_celsius", "Temperature.")),
    ("power_w", 1, Family("device_power_watts", "Power draw.")),
    ("power_limit_w", 1, Family("device_power_limit_watts", "Power limit.")),
    ("clock_mhz", _MEGA, Family("device_clock_hertz", "Core clock.")),
    ("max_clock_mhz", _MEGA, Family("device_clock_max_hertz", "Highest core clock.")),
    ("memory_clock_mhz", _MEGA, Family("device_memory_clock_hertz", "Memory clock.")),
    ("fan_percent", _PERCENT, Family("device_fan_ratio", "Fan speed as a share of full speed.")),
    ("fan_rpm", 1 / 60, Family("device_fan_hertz", "Fan speed in revolutions a second.")),
)


def describe(device: Device, samples: Samples) -> None:
    add = partial(samples.add, device=device.id, kind=device.kind)
    add(
        _INFO,
        1,
        name=device.name,
        vendor=device.vendor,
        uuid=device.uuid,
        index=None if device.index is None else str(device.index),
        driver=device.driver,
        driver_version=device.driver_version,
    )
    for state in get_args(MyriadState if device.kind == "myriad" else GpuState):
        add(_STATE, state == device.state, state=state)

    add(_LOAD, scaled(device.util_percent, _PERCENT), bound=device.util_bound or "exact")
    for engine in device.engines:
        bound = engine.util_bound or "exact"
        add(_ENGINE_LOAD, scaled(engine.util_percent, _PERCENT), engine=engine.name, bound=bound)
    for field, factor, family in _READINGS:
        add(family, scaled(getattr(device, field), factor))
    if device.processes is not None:
        add(_PROCESSES, len({process.pid for process in device.processes}))
    for reason in device.throttle_reasons or ():
        add(_THROTTLED, 1, reason=reason)

    ecc, pcie = device.ecc or Ecc(enabled=False), device.pcie or PcieLink()
    add(_ECC_ERRORS, ecc.corrected_errors, outcome="corrected")
    add(_ECC_ERRORS, ecc.uncorrected_errors, outcome="uncorrected")
    add(_PCIE_GENERATION, pcie.generation)
    add(_PCIE_LANES, pcie.width)
    for instance in device.mig_instances or ():
        add(_MIG_USED, instance.memory_used_bytes, mig=str(instance.index))
        add(_MIG_SIZE, instance.memory_total_bytes, mig=str(instance.index))
    if device.usb:
        add(_USB_SPEED, scaled(device.usb.speed_mbps, _MEGA / 8))
