"""What the ports of pretrained networks share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from seqstudio.layers.compiled import floats, graph
from seqstudio.layers.network import Block, Tensor, by_rows

Read = Callable[[str], np.ndarray]
"""A stored array by name, with a matrix as (inputs, outputs)."""


class Fixed(Block):
    """One pretrained array."""

    def __init__(self, array: np.ndarray) -> None:
        super().__init__()
        # TensorFlow would rearrange it too, but while holding the interpreter.
        plain = np.ascontiguousarray(array).astype(np.float32, copy=False)
        self.array = self.add_weight(array.shape, lambda *_, **__: plain, trainable=False)

    def project(self, inputs: Tensor) -> Tensor:
        return by_rows(inputs, lambda rows: ops.matmul(rows, self.array))

    def normalise(self, inputs: Tensor, epsilon: float = 1e-6) -> Tensor:
        power = ops.mean(ops.square(inputs), axis=-1, keepdims=True)
        return inputs * ops.rsqrt(power + epsilon) * self.array


def with_weights(template: Block, weights: list[Tensor], *inputs: Any) -> Any:
    """Run `template` as the layer whose weights these are."""
    fixed = map(ops.stop_gradient, weights)
    with keras.StatelessScope(list(zip(template.weights, fixed, strict=True))):
        return template.run(*inputs)


def layer_graph(template: Block, *signature: Any, fused: bool = False) -> Callable[..., Any]:
    """Runs any layer built like `template`. They share one trace: a dozen would take seconds."""
    shapes = [floats(*weight.shape) for weight in template.weights]
    traced = graph(partial(with_weights, template), shapes, *signature, fused=fused)
    return lambda layer, *inputs: traced([weight.value for weight in layer.weights], *inputs)
