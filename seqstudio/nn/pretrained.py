"""What the ports of pretrained networks share."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from seqstudio.nn.compiled import floats, graph
from seqstudio.nn.network import Block, Tensor, by_rows

Read = Callable[[str], np.ndarray]
"""A stored array by name, with a matrix as (inputs, outputs)."""


class Fixed(Block):
    """One pretrained array."""

    def __init__(self, array: np.ndarray) -> None:
        super().__init__()
        self.array = self.add_weight(
            array.shape, lambda *_, **__: array.astype(np.float32, copy=False), trainable=False
        )

    def project(self, inputs: Tensor) -> Tensor:
        return by_rows(inputs, lambda rows: ops.matmul(rows, self.array))

    def normalise(self, inputs: Tensor, epsilon: float = 1e-6) -> Tensor:
        power = ops.mean(ops.square(inputs), axis=-1, keepdims=True)
        return inputs * ops.rsqrt(power + epsilon) * self.array


def layer_graph(template: Block, *signature: Any, fused: bool = False) -> Callable[..., Any]:
    """Runs any layer built like `template`. They share one trace: a dozen would take seconds."""

    def run(weights: list[Tensor], *inputs: Any) -> Any:
        with keras.StatelessScope(list(zip(template.weights, weights, strict=True))):
            return template.run(*inputs)

    traced = graph(
        run, [floats(*weight.shape) for weight in template.weights], *signature, fused=fused
    )
    return lambda layer, *inputs: traced([weight.value for weight in layer.weights], *inputs)
