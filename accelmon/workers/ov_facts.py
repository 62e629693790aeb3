"""What OpenVINO really chose for a compiled model, which may not be what was asked."""

from __future__ import annotations

from collections import Counter
from typing import Any

_HEAVY_LAYERS = ("convolution", "deconvolution", "fullyconnected", "matmul", "gemm")


def describe(core: Any, compiled: Any, asked_for: str) -> dict[str, object]:
    devices = _property(compiled, "EXECUTION_DEVICES") or _before_2023(core, asked_for) or []
    if isinstance(devices, str):
        devices = [devices]
    # AUTO puts the CPU in brackets while it stands in for a device that is still compiling.
    devices = [device.strip("()") for device in devices]
    names = [_property(core, d, "FULL_DEVICE_NAME") for d in devices if "MYRIAD" not in d]
    places = [_property(core, d, "DEVICE_PCI_INFO") for d in devices if d[:3] in ("GPU", "NPU")]
    streams = _property(compiled, "NUM_STREAMS")
    return {
        "execution_devices": devices or None,
        "device_name": " + ".join(name.strip() for name in names if name) or None,
        "pci_addresses": [
            f"{p.domain:04x}:{p.bus:02x}:{p.device:02x}.{p.function:x}" for p in places if p
        ],
        "precision": _precision(compiled),
        "streams": int(streams) if isinstance(streams, int) else None,
    }


def _before_2023(core: Any, asked_for: str) -> list[str] | None:
    """A virtual device did not report what it uses, but can use only those that have a plugin."""
    head, _, listed = asked_for.partition(":")
    if not listed:
        return None if head == "AUTO" else [head]
    present = [name for name in listed.split(",") if _property(core, name, "SUPPORTED_PROPERTIES")]
    return present if len(present) == 1 else None


def _precision(compiled: Any) -> str | None:
    """That of the layers which do the arithmetic, commonest first.

    The precision hint alone would call a quantised model f32, and `runtimePrecision` may be that
    of compressed weights. So it is the type of the data that they take.
    """
    used: Counter[str] = Counter()
    try:
        for layer in compiled.get_runtime_model().get_ordered_ops():
            kind = dict(layer.get_rt_info().items()).get("layerType")
            if str(getattr(kind, "value", kind)).lower() in _HEAVY_LAYERS and layer.inputs():
                used[layer.input(0).get_element_type().get_type_name()] += 1
    except RuntimeError:  # not every plugin shows its graph
        used.clear()
    if used:
        return "+".join(precision for precision, _ in used.most_common())
    hint = _property(compiled, "INFERENCE_PRECISION_HINT")
    return str(hint.get_type_name()) if hasattr(hint, "get_type_name") else None


def _property(owner: Any, *key: str) -> Any:
    try:
        return owner.get_property(*key)
    except (RuntimeError, TypeError):
        return None
