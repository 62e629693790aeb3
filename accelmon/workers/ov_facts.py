"""What OpenVINO really chose for a compiled model, which may not be what was asked."""

from __future__ import annotations

from collections import Counter
from typing import Any

_HEAVY_LAYERS = ("convolution", "deconvolution", "fullyconnected", "matmul", "gemm")


def describe(core: Any, compiled: Any) -> dict[str, object]:
    devices = _property(compiled, "EXECUTION_DEVICES")
    if isinstance(devices, str):
        devices = [devices]
    # AUTO puts the CPU in brackets while it stands in for a device that is still compiling.
    devices = [device.strip("()") for device in devices] if devices else None
    names = [_property(core, device, "FULL_DEVICE_NAME") for device in devices or ()]
    streams = _property(compiled, "NUM_STREAMS")
    return {
        "execution_devices": devices,
        "device_name": " + ".join(name.strip() for name in names if name) or None,
        "precision": _precision(compiled),
        "streams": int(streams) if isinstance(streams, int) else None,
    }


def _precision(compiled: Any) -> str | None:
    """That of the layers which do the arithmetic, commonest first.

    The precision hint alone would call a quantised model f32.
    """
    used: Counter[str] = Counter()
    try:
        for layer in compiled.get_runtime_model().get_ordered_ops():
            facts = {key: str(value.value).lower() for key, value in layer.get_rt_info().items()}
            if facts.get("layerType") in _HEAVY_LAYERS and "runtimePrecision" in facts:
                used[facts["runtimePrecision"]] += 1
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
