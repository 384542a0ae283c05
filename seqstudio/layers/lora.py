"""Fine-tuning a Llama with LoRA (Hu et al., 2021): a low-rank change to each of its matrices."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import keras
import numpy as np
from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.attention import dot_product_attention, rotary, split_heads
from seqstudio.layers.network import (
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    by_rows,
    fused,
    token_loss,
)

Adapters = Sequence[Tensor]
"""For each of a layer's four matrices in turn, the two factors of the change to it."""


class FrozenLlama:
    """A pretrained Llama with grouped queries and a tied output, whose weights never change.

    Each layer is its two norms and four matrices, as `LlamaCheckpoint.arrays` gives them.
    """

    def __init__(
        self,
        embedding: np.ndarray,
        norm: np.ndarray,
        layers: Iterable[Sequence[np.ndarray]],
        *,
        head_width: int,
        rotary_base: float,
        norm_epsilon: float,
    ) -> None:
        self._head_width, self._rotary_base, self._epsilon = head_width, rotary_base, norm_epsilon
        self._output, self._norm = _transposed(embedding), _transposed(norm)
        self._layers = [list(map(_transposed, layer)) for layer in layers]
        attention_in, attention_out = self._layers[0][2:4]
        self._heads = attention_out.shape[0] // head_width
        self._key_heads = (attention_in.shape[1] // head_width - self._heads) // 2
        # One compiled function serves every layer. All of them together would take minutes.
        self._run_layer, self._run_loss = fused(self._layer), fused(self._loss)

    def loss(self, inputs: Tensor, targets: Tensor, adapters: Sequence[Adapters]) -> LossOutput:
        """The loss of whole rows of tokens."""
        hidden = self._embed(inputs)
        for weights, changes in zip(self._layers, adapters, strict=True):
            [hidden] = self._run_layer(weights, changes, hidden)
        return self._run_loss(self._norm, self._output, hidden, targets)

    def generate(
        self,
        prompt: list[int],
        count: int,
        choose: Callable[[np.ndarray], int],
        adapters: Sequence[Adapters],
    ) -> Iterator[int]:
        """`count` tokens after `prompt`, each chosen from its logits."""
        # A key-value cache of one size lets one compiled step serve every token.
        empty = ops.zeros((2, self._key_heads, len(prompt) + count, self._head_width))
        caches, start, unread = [empty] * len(self._layers), 0, prompt
        for _ in range(count):
            hidden, position = self._embed(np.array([unread])), ops.array(start, "int32")
            for level, weights in enumerate(self._layers):
                hidden, caches[level] = self._run_layer(
                    weights, adapters[level], hidden, position, caches[level]
                )
            logits = ops.matmul(self._normalise(hidden[:, -1], self._norm), self._output)
            start, unread = start + len(unread), [choose(np.array(logits)[0])]
            yield unread[0]

    def _embed(self, tokens: Tensor) -> Tensor:
        return ops.transpose(ops.take(self._output, tokens, axis=1), (1, 2, 0))

    def _normalise(self, inputs: Tensor, gain: Tensor) -> Tensor:
        power = ops.mean(ops.square(inputs), axis=-1, keepdims=True)
        return inputs * ops.rsqrt(power + self._epsilon) * ops.stop_gradient(gain)

    def _loss(self, norm: Tensor, output: Tensor, hidden: Tensor, targets: Tensor) -> LossOutput:
        return token_loss(
            _project(self._normalise(hidden, norm), ops.stop_gradient(output)), targets
        )

    def _layer(
        self,
        weights: Sequence[Tensor],
        adapters: Adapters,
        hidden: Tensor,
        start: Tensor = 0,
        cache: Tensor = None,
    ) -> list[Tensor]:
        """A layer's output and, if one row follows `start` tokens in a `cache`, the new cache."""
        attention_norm, feed_norm, *matrices = weights
        heads, key_heads, width = self._heads, self._key_heads, self._head_width

        def project(inputs: Tensor, index: int) -> Tensor:
            down, up = adapters[2 * index : 2 * index + 2]
            change = _project(_project(inputs, down), up)
            return _project(inputs, ops.stop_gradient(matrices[index])) + change

        rows, length, _ = ops.shape(hidden)
        normed = self._normalise(hidden, attention_norm)
        by_head = split_heads(project(normed, 0), heads + 2 * key_heads)
        rotated = rotary(by_head[:, :-key_heads], self._rotary_base, start)
        keys, values = rotated[:, heads:], by_head[:, -key_heads:]
        if cache is not None:
            new = ops.concatenate([keys, values])
            cache = ops.slice_update(cache, ops.stack([0, 0, start, 0]), new)
            keys, values = cache[:1], cache[1:]
        # Heads that share keys are run as one head with more queries, which copies no key.
        group = heads // key_heads
        queries = ops.reshape(rotated[:, :heads], (rows, key_heads, group * length, width))
        positions = start + ops.arange(group * length) % length
        visible = ops.arange(ops.shape(keys)[2])[None] <= positions[:, None]
        attended = dot_product_attention(queries * width**-0.5, (keys, values), visible[None])
        attended = ops.reshape(attended, (rows, group, length, key_heads, width))
        attended = ops.reshape(ops.transpose(attended, (0, 2, 3, 1, 4)), (rows, length, -1))
        hidden += project(attended, 1)
        gate, up = ops.split(project(self._normalise(hidden, feed_norm), 2), 2, axis=-1)
        hidden += project(ops.silu(gate) * up, 3)
        return [hidden] if cache is None else [hidden, cache]


class LowRank(keras.Layer):
    """The change to one matrix of every layer. It starts as no change."""

    def __init__(
        self, factory: LayerFactory, depth: int, inputs: int, outputs: int, rank: int
    ) -> None:
        super().__init__()
        initializer = keras.initializers.RandomNormal(stddev=inputs**-0.5, seed=factory.seed())
        self.down = self.add_weight((depth, inputs, rank), initializer, name="down")
        self.up = self.add_weight((depth, rank, outputs), "zeros", name="up")
        self.built = True


class LoraLlama(Network):
    """A network whose weights are the changes to a Llama, which it needs only to be trained."""

    fused = False  # `FrozenLlama` compiles its own layers.
    llama: FrozenLlama

    def __init__(
        self, shapes: Iterable[tuple[int, int, int]], rank: int, dropout: float, seed: int
    ) -> None:
        """`shapes` has the depth, the inputs and the outputs of each of a layer's matrices."""
        super().__init__()
        factory = LayerFactory(seed)
        self.changes = [LowRank(factory, *shape, rank) for shape in shapes]
        self.dropout = factory.dropout(dropout)

    def adapters(self, training: bool = False) -> list[Adapters]:
        """Each layer's share of the changes."""
        stacked = [
            ops.unstack(half)
            for change in self.changes
            for half in (self.dropout(change.down.value, training=training), change.up.value)
        ]
        return [list(layer) for layer in zip(*stacked, strict=True)]

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        inputs, targets = batch
        return self.llama.loss(inputs, targets, self.adapters(training))


def _project(inputs: Tensor, matrix: Tensor) -> Tensor:
    return by_rows(inputs, lambda rows: ops.matmul(rows, matrix))


def _transposed(array: np.ndarray) -> Tensor:
    return ops.convert_to_tensor(np.ascontiguousarray(array.T))
