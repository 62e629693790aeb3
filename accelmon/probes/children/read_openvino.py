"""List the devices that OpenVINO offers."""

import contextlib
from typing import Any

from accelmon.probes.children.channel import Channel, serve


def probe(channel: Channel) -> None:
    from accelmon.workers.ov_runtime import ov  # here, so that a failure is reported

    core = ov.Core()
    # The GPU plugin loads every OpenCL driver, and a broken one ends this process. So the
    # devices that don't depend on it are sent first.
    safe: list[str] = []
    for plugin in ("CPU", "NPU"):
        with contextlib.suppress(RuntimeError):
            ids = core.get_property(plugin, "AVAILABLE_DEVICES")
            safe += [f"{plugin}.{id_}" for id_ in ids] if len(ids) > 1 else [plugin] * len(ids)
        channel.send(devices=_describe(core, safe), complete=False)
    channel.send(devices=_describe(core, core.available_devices), complete=True)


def _describe(core: Any, names: list[str]) -> list[dict[str, str]]:
    devices = [{"name": name} for name in names]
    for device in devices:
        with contextlib.suppress(RuntimeError):
            device["full_name"] = core.get_property(device["name"], "FULL_DEVICE_NAME").strip()
    return devices


if __name__ == "__main__":
    serve(probe)
