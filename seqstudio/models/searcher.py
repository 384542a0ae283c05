"""Beam search over any network that can begin from an input and then step with a cache."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from seqstudio.core.jobs import Monitor
from seqstudio.layers.compiled import graph, integers
from seqstudio.layers.network import Tensor
from seqstudio.models.decoding import beam_search


class Searcher:
    """The cache is any nest of tensors with a row for each candidate.

    In an attention memory, which has four axes, the number of positions may change.
    """

    def __init__(
        self,
        begin: Callable[[Tensor], Any],
        step: Callable[[Tensor, Any], tuple[Tensor, Any]],
        inputs: tf.TensorSpec,
    ) -> None:
        self._begin = graph(begin, inputs)
        self._step = step
        self._advance: Callable[..., Any] | None = None

    def search(
        self,
        inputs: np.ndarray,
        limits: np.ndarray,
        monitor: Monitor,
        *,
        width: int,
        length_penalty: float,
        no_repeat: int,
        keep: int = 1,
    ) -> list[list[list[int]]]:
        cache = self._begin(inputs)
        advance = self._advance = self._advance or self._trace(cache)

        def step(tokens: np.ndarray, parents: np.ndarray) -> np.ndarray:
            nonlocal cache
            monitor.check()
            scores, cache = advance(tokens, parents, cache)
            return np.asarray(scores)

        return beam_search(step, limits, width, length_penalty, no_repeat, keep)

    def _trace(self, cache: Any) -> Callable[..., Any]:
        def advance(tokens: Tensor, parents: Tensor, cache: Any) -> tuple[Tensor, Any]:
            cache = tf.nest.map_structure(lambda rows: tf.gather(rows, parents), cache)
            logits, cache = self._step(tokens, cache)
            return tf.nn.log_softmax(logits), cache

        def any_length(tensor: Tensor) -> tf.TensorSpec:
            shape = [None if axis in (0, 2) else size for axis, size in enumerate(tensor.shape)]
            return tf.TensorSpec(shape, tensor.dtype)

        signature = tf.nest.map_structure(any_length, cache)
        return graph(advance, integers(None), integers(None), signature)
