"""SqueezeNet 1.1's topology with seeded weights: the real one's work, with meaningless output."""

from __future__ import annotations

from typing import Any

import numpy as np

INPUT_SHAPE = (1, 3, 227, 227)
CLASSES = 1000
# Each stage pools, then runs fire modules that squeeze to this many channels.
STAGES = ((16, 16), (32, 32), (48, 48, 64, 64))


def build(ops: Any) -> tuple[list[Any], list[Any], str]:
    """Its results, parameters and name, in OpenVINO's operations or in those of 2021's nGraph."""
    random = np.random.RandomState(0)  # the one generator whose stream NumPy never changes

    def convolve(node: Any, channels: int, size: int, stride: int = 1, pad: int = 0) -> Any:
        shape = (channels, node.shape[1], size, size)
        # This scale keeps activations clear of overflow and denormals, which would skew timing.
        weights = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape).astype(np.float32)
        bias = random.normal(0, 0.01, (1, channels, 1, 1)).astype(np.float32)
        node = ops.convolution(node, weights, [stride] * 2, [pad] * 2, [pad] * 2, [1, 1])
        return ops.relu(ops.add(node, bias))

    def fire(node: Any, squeezed: int) -> Any:
        node = convolve(node, squeezed, 1)
        wide = 4 * squeezed
        return ops.concat([convolve(node, wide, 1), convolve(node, wide, 3, pad=1)], axis=1)

    image = ops.parameter(INPUT_SHAPE, np.float32, name="data")
    node = convolve(image, 64, 3, stride=2)
    for stage in STAGES:
        dilations = [] if ops.__name__.startswith("ngraph") else [[1, 1]]  # new in opset 8
        node = ops.max_pool(node, [2, 2], *dilations, [0, 0], [0, 0], [3, 3], "ceil")
        node = node.output(0) if dilations else node
        for squeezed in stage:
            node = fire(node, squeezed)
    scores = ops.reduce_mean(convolve(node, CLASSES, 1), np.array([2, 3]))
    return [ops.softmax(scores, 1)], [image], "squeezenet1.1-synthetic"
