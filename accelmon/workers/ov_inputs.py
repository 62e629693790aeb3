"""Giving a model's inputs a fixed shape and random data, by `benchmark_app`'s conventions."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ov_runtime import PrePostProcessor, ov
from worker_channel import JobError

_DIMENSIONS = r"\[\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)\s*\]"
_SHAPE_ENTRY = re.compile(rf"\s*([^\[\]]*?)\s*{_DIMENSIONS}\s*(?:,|$)")
_MOST_COLOUR_CHANNELS = 4


def parse_shapes(text: str, names: list[str]) -> dict[str, list[int]]:
    """Read `[1,3,224,224]`, which is for every input, or `a[1,128],b[1,128]`."""
    shapes: dict[str, list[int]] = {}
    position = 0
    while position < len(text):
        entry = _SHAPE_ENTRY.match(text, position)
        dimensions = [int(size) for size in entry[2].split(",")] if entry else []
        if not entry or 0 in dimensions:
            raise JobError(
                "shape-unsupported",
                f"{text!r} is not a shape",
                "Write it as [1,3,224,224], or as name[1,128],other[1,128]. Sizes start at 1.",
            )
        if entry[1] and entry[1] not in names:
            raise JobError(
                "shape-unsupported",
                f"the model has no input named {entry[1]!r}",
                f"Its inputs are: {', '.join(names)}.",
            )
        shapes.update(dict.fromkeys([entry[1]] if entry[1] else names, dimensions))
        position = entry.end()
    return shapes


def fix_shapes(model: Any, shape_text: str | None, batch: int | None) -> None:
    names = [_name(port) for port in model.inputs]
    given = parse_shapes(shape_text or "", names)
    wanted = [
        ov.PartialShape(given.get(name, port.partial_shape))
        for name, port in zip(names, model.inputs)
    ]
    if batch:
        for port, shape in zip(model.inputs, wanted):
            if shape.rank.is_static and len(shape):
                shape[_batch_axis(port) or 0] = ov.Dimension(batch)
    if any(shape.is_dynamic for shape in wanted):  # it would run happily on an empty tensor
        listed = ",".join(f"{name}{shape}" for name, shape in zip(names, wanted))
        example = re.sub(r"(?<=[\[,])(\?|\d*\.\.+\d*)(?=[\],])", "1", listed)
        raise JobError(
            "shape-unsupported",
            f"the model's inputs have no fixed shape: {listed}",
            f"Give a number for each open size, as in -shape '{example}'",
        )
    if given or batch:
        model.reshape(dict(enumerate(wanted)))


def frames_per_inference(model: Any, batch: int | None) -> int:
    sizes = [port.shape[axis] for port in model.inputs if (axis := _batch_axis(port)) is not None]
    return batch or (int(sizes[0]) if sizes else 1)


def take_images_as_bytes(model: Any) -> Any:
    """Feed image inputs as u8, as cameras and `benchmark_app` do."""
    steps = PrePostProcessor(model)
    for index, port in enumerate(model.inputs):
        if _image_channels(port) == 3:
            steps.input(index).tensor().set_element_type(ov.Type.u8)
    return steps.build()


def describe(model: Any) -> list[str]:
    return [
        f"{_name(port)}{port.partial_shape} {port.element_type.get_type_name()}"
        for port in model.inputs
    ]


def fill(request: Any, compiled: Any) -> None:
    random = np.random.RandomState(0)
    for port in compiled.inputs:
        data = request.get_tensor(port).data
        if port.element_type == ov.Type.bf16:  # NumPy sees it as f16: write the bits ourselves
            floats = random.uniform(0, 1, data.shape).astype(np.float32)
            data.view(np.uint16)[...] = floats.view(np.uint32) >> 16
        elif data.dtype.kind == "f":
            data[...] = random.uniform(0, 1, data.shape)
        else:
            # Wide integers are token ids, masks or indices, for which 0 and 1 are always valid.
            data[...] = random.randint(0, 256 if data.dtype == np.uint8 else 2, data.shape)


def _name(port: Any) -> str:
    return str(port.any_name if port.names else port.node.friendly_name)


def _image_channels(port: Any) -> int | None:
    """The colour channels of an input that is shaped like NCHW or NHWC images."""
    shape = port.partial_shape
    if shape.rank.is_dynamic or len(shape) != 4:
        return None
    fewer, more = sorted(shape[axis].get_max_length() for axis in (1, 3))
    return int(fewer) if 0 < fewer <= _MOST_COLOUR_CHANNELS < more else None


def _batch_axis(port: Any) -> int | None:
    if port.node.layout.has_name("N"):
        return int(port.node.layout.get_index_by_name("N"))
    return 0 if _image_channels(port) else None
