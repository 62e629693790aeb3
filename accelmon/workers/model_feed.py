"""The data that a model is fed: from -i's files, or seeded and random."""

from __future__ import annotations

import os
import sys
from typing import Any

import numpy as np

import model_shapes
from model_shapes import Input
from worker_channel import JobError

Arrays = Any  # one for each input

_IMAGES = (
    ".bmp",
    ".dib",
    ".jpeg",
    ".jpg",
    ".jpe",
    ".jp2",
    ".png",
    ".pbm",
    ".pgm",
    ".ppm",
    ".tiff",
    ".tif",
    ".webp",
)
_READABLE = (*_IMAGES, ".npy", ".bin")
_MAX_TURNS = 256
_NUMPY_KINDS = {"f": "float", "i": "int", "u": "uint"}


class Feed:
    def __init__(self, inputs: list[Input], job: dict[str, Any]) -> None:
        self._inputs = inputs
        self._random = np.random.RandomState(0)
        self._files = _assigned(job["inputs"], inputs)
        self._used = dict.fromkeys(self._files, 0)
        for each in inputs:
            if not each.data_shapes:  # then its files say
                each.data_shapes = [
                    _own_shape(path, each) for path in self._files.get(each.name, [])[:_MAX_TURNS]
                ]
        model_shapes.demand_shapes(inputs)
        self.turns = max((len(each.data_shapes) for each in inputs), default=1)

    def take(self, turn: int) -> list[Arrays]:
        """Each call goes on to the next files."""
        return [
            self._array(each, each.data_shapes[turn % len(each.data_shapes)])
            for each in self._inputs
        ]

    def _array(self, each: Input, shape: list[int]) -> Any:
        if each.name in self._files:
            return _typed(self._from_files(each, shape), each)
        if each.element_type[0] == "f" or each.element_type == "bf16":
            return _typed(self._random.uniform(0, 1, shape), each)
        # Wide integers are token ids, masks or indices, for which 0 and 1 are always valid.
        return _typed(self._random.randint(0, 256 if each.element_type == "u8" else 2, shape), each)

    def _from_files(self, each: Input, shape: list[int]) -> Any:
        """A file holds the whole input, or one item of its batch."""
        axis = max(0, each.layout.find("N"))
        item_shape = [
            1 if at == axis and each.layout not in ("CHW", "HWC") else size
            for at, size in enumerate(shape)
        ]
        items: list[Any] = []
        while not items or (shape and len(items) < shape[axis] // item_shape[axis]):
            paths = self._files[each.name]
            path = paths[self._used[each.name] % len(paths)]
            self._used[each.name] += 1
            array = _read(path, each, item_shape)
            if (
                array.size == np.prod(shape)
                and not items
                and (path.endswith(".bin") or _same(array.shape, shape))
            ):
                return array.reshape(shape)
            if array.size != np.prod(item_shape) or not (
                path.endswith(".bin") or _same(array.shape, item_shape)
            ):
                raise _unfit(path, f"holds {list(array.shape)}, but {each.name} takes {shape}")
            items.append(array.reshape(item_shape))
        return np.concatenate(items, axis)


def numpy_type(element_type: str) -> Any:
    """NumPy has no bf16, whose bits are kept in an integer."""
    special = {"boolean": "bool", "bool": "bool", "bf16": "uint16"}
    try:
        return np.dtype(
            special.get(element_type) or _NUMPY_KINDS[element_type[0]] + element_type[1:]
        )
    except (KeyError, TypeError):
        raise JobError(
            "precision-unsupported", f"accelmon can't make inputs of type {element_type}"
        ) from None


def _typed(array: Any, each: Input) -> Any:
    if each.element_type == "bf16" and array.dtype != np.uint16:
        array = np.asarray(array, np.float32).view(np.uint32) >> 16
    return np.array(array, numpy_type(each.element_type), order="C")


def _same(shape: tuple[int, ...], wanted: list[int]) -> bool:
    return [size for size in shape if size != 1] == [size for size in wanted if size != 1]


def _assigned(entries: list[str], inputs: list[Input]) -> dict[str, list[str]]:
    """Files without an input's name are dealt out to the inputs in turn."""
    files: dict[str, list[str]] = {}
    dealt = 0
    for entry in entries:
        name, _, path = (
            ("", "", entry[1:])
            if entry.startswith("/") and os.path.exists(entry)
            else entry.partition(":/")
        )
        if name and name not in [each.name for each in inputs]:
            raise model_shapes.no_such_input("input-unusable", name, inputs)
        for file in _listed(f"/{path}"):
            files.setdefault(name or inputs[dealt % len(inputs)].name, []).append(file)
            dealt += not name
    return files


def _listed(path: str) -> list[str]:
    inside = (
        [os.path.join(path, name) for name in sorted(os.listdir(path))]
        if os.path.isdir(path)
        else [path]
    )
    found = [file for file in inside if file.lower().endswith(_READABLE) and os.path.isfile(file)]
    if not found:
        raise _unfit(path, "is no image, .npy or .bin file, nor a folder with any")
    return found


def _own_shape(path: str, each: Input) -> list[int]:
    shape = list(_read(path, each, None).shape)
    if len(shape) + 1 == len(each.sizes or ()):
        shape.insert(0, 1)
    if not model_shapes.fits(each, shape):
        raise _unfit(path, f"holds {shape}, which does not fit {each}")
    return shape


def _read(path: str, each: Input, shape: list[int] | None) -> Any:
    try:
        if path.lower().endswith(".bin"):
            return np.memmap(path, numpy_type(each.element_type), "r")
        if path.lower().endswith(".npy"):
            array = np.load(path, mmap_mode="r", allow_pickle=False)
            if array.dtype.kind not in "biuf":
                raise ValueError(f"it holds {array.dtype}, not numbers")
            return array
        return _image(path, each, shape)
    except (OSError, ValueError, EOFError) as error:
        reason = "it is not a NumPy array of numbers" if "pickle" in str(error) else error
        raise _unfit(path, f"can't be read: {reason}") from None


def _image(path: str, each: Input, shape: list[int] | None) -> Any:
    if not {"C", "H", "W"} <= set(each.layout):
        raise JobError(
            "input-unusable",
            f"{path} is an image, but {each} is not known to take one",
            "Say which axis is which, as in -layout [NCHW].",
        )
    try:
        from PIL import Image
    except ImportError:
        raise JobError(
            "input-unusable",
            "reading images needs Pillow",
            f"Run `{sys.executable} -m pip install pillow`.",
        ) from None
    sizes = dict(zip(each.layout, shape or ()))
    with Image.open(path) as opened:
        image = opened.convert("L" if sizes.get("C") == 1 else "RGB")
    if shape:
        image = image.resize((sizes["W"], sizes["H"]), Image.Resampling.BILINEAR)
    pixels = np.atleast_3d(np.asarray(image))[None, ..., ::-1]  # BGR, as benchmark_app has it
    pixels = pixels if "N" in each.layout else pixels[0]
    axes = "NHWC"[-pixels.ndim :]
    return pixels.transpose([axes.index(letter) for letter in each.layout])


def _unfit(path: str, why: str) -> JobError:
    return JobError("input-unusable", f"{path} {why}")
