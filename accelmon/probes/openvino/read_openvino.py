"""List the devices that OpenVINO offers. Each message is a Reading."""

import contextlib
from typing import Any

from accelmon.probes.isolation.channel import Channel, serve
from accelmon.probes.myriad import usb_sysfs


def probe(channel: Channel) -> None:
    from accelmon.workers.ov_runtime import ov  # here, so that a failure is reported

    core = ov.Core()
    # The GPU plugin loads every OpenCL driver, and a broken one ends this process. So the
    # devices that don't depend on it are sent first.
    safe: list[str] = []
    for plugin in ("CPU", "NPU"):
        safe += _devices_of(core, plugin)
        channel.send(openvino_devices=_describe(core, safe), settled=False)
    channel.send(openvino_devices=_describe(core, _all_devices(core)), settled=True)


def _all_devices(core: Any) -> list[str]:
    """Listing devices asks every plugin, and MYRIAD's would scan the bus during a boot."""
    try:
        core.get_versions("MYRIAD")["MYRIAD"]
    except (RuntimeError, KeyError):
        return list(core.available_devices)
    named = [name for plugin in ("CPU", "GPU", "NPU") for name in _devices_of(core, plugin)]
    return [*named, "MYRIAD"] if usb_sysfs.myriad_links() else named


def _devices_of(core: Any, plugin: str) -> list[str]:
    try:
        ids = core.get_property(plugin, "AVAILABLE_DEVICES")
    except RuntimeError:
        return []
    return [plugin] if len(ids) == 1 else [f"{plugin}.{id_}" for id_ in ids]


def _describe(core: Any, names: list[str]) -> list[dict[str, str]]:
    devices = [{"name": name} for name in names]
    for device in (device for device in devices if device["name"] != "MYRIAD"):
        with contextlib.suppress(RuntimeError):
            device["full_name"] = core.get_property(device["name"], "FULL_DEVICE_NAME").strip()
        with contextlib.suppress(RuntimeError, TypeError, AttributeError):  # older releases lack it
            at = core.get_property(device["name"], "DEVICE_PCI_INFO")
            device["pci_address"] = f"{at.domain:04x}:{at.bus:02x}:{at.device:02x}.{at.function:x}"
    return devices


if __name__ == "__main__":
    serve(probe)
