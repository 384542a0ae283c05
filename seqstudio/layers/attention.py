"""Multi-head attention, rotary positions, and the Transformer layer."""

import numpy as np
from keras import ops

from seqstudio.layers.network import Block, LayerFactory, Tensor

Memory = tuple[Tensor, Tensor]
"""Keys and values, each (rows, heads, positions, width / heads)."""
# Branches start small, so that a deep stack starts near the identity and takes a high rate.
_BRANCH_GAIN = 0.5


class Attention(Block):
    """Multi-head attention whose keys and values can be computed once and kept."""

    def __init__(
        self, factory: LayerFactory, width: int, heads: int, output_gain: float = 1.0
    ) -> None:
        super().__init__()
        self.heads = heads
        self.head_width = width // heads
        self.query = factory.dense(width, width, gain=0.7)
        self.key = factory.dense(width, width, gain=0.7)
        self.value = factory.dense(width, width, gain=0.7)
        self.mix = factory.dense(width, width, gain=output_gain)

    def keys_and_values(self, source: Tensor) -> Memory:
        keys, values = self.key(source), self.value(source)
        return split_heads(keys, self.heads), split_heads(values, self.heads)

    def attend(self, inputs: Tensor, memory: Memory, visible: Tensor | None = None) -> Tensor:
        """`visible` is (rows, queries or 1, positions): which positions each query may see."""
        return self.mix(dot_product_attention(self._queries(inputs), memory, visible))

    def attention_weights(self, inputs: Tensor, memory: Memory) -> Tensor:
        """Where each query looks, over all heads: (rows, queries, positions)."""
        return ops.mean(_weights(self._queries(inputs), memory[0], None), axis=1)

    def _queries(self, inputs: Tensor) -> Tensor:
        return split_heads(self.query(inputs), self.heads) * self.head_width**-0.5


def split_heads(inputs: Tensor, heads: int) -> Tensor:
    """(rows, length, width) as (rows, heads, length, width / heads)."""
    rows, length, width = ops.shape(inputs)
    return ops.transpose(ops.reshape(inputs, (rows, length, heads, width // heads)), (0, 2, 1, 3))


def dot_product_attention(queries: Tensor, memory: Memory, visible: Tensor | None) -> Tensor:
    """What each query finds, with the heads joined again: (rows, queries, width)."""
    keys, values = memory
    found = ops.einsum("bhqk,bhkw->bqhw", _weights(queries, keys, visible), values)
    rows, heads, length, width = ops.shape(queries)
    return ops.reshape(found, (rows, length, heads * width))


def _weights(queries: Tensor, keys: Tensor, visible: Tensor | None) -> Tensor:
    scores = ops.einsum("bhqw,bhkw->bhqk", queries, keys)
    if visible is not None:
        scores = ops.where(visible[:, None], scores, -1e9)
    return ops.softmax(scores)


def rotary(by_head: Tensor, base: float = 10_000.0, start: Tensor = 0) -> Tensor:
    """Turn each pair of features by an angle that grows with position (Su et al., 2021)."""
    length, half = ops.shape(by_head)[2], by_head.shape[-1] // 2
    speeds = (base ** (-np.arange(half) / half)).astype(np.float32)
    angles = ops.cast(start + ops.arange(length), "float32")[:, None] * speeds
    cos, sin = ops.cos(angles), ops.sin(angles)
    first, second = by_head[..., :half], by_head[..., half:]
    return ops.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


class TransformerLayer(Block):
    """A pre-norm Transformer layer, for encoders and for decoders."""

    def __init__(
        self,
        factory: LayerFactory,
        width: int,
        heads: int,
        inner: int,
        dropout: float,
        *,
        cross: bool,
    ) -> None:
        super().__init__()
        self.attention_norm = factory.norm(width)
        self.attention = Attention(factory, width, heads, _BRANCH_GAIN)
        if cross:
            self.cross_norm = factory.norm(width)
            self.cross_attention = Attention(factory, width, heads, _BRANCH_GAIN)
        self.feed_norm = factory.norm(width)
        self.expand = factory.dense(width, inner)
        self.contract = factory.dense(inner, width, _BRANCH_GAIN)
        self.dropout = factory.dropout(dropout)

    def run(
        self,
        hidden: Tensor,
        visible: Tensor | None,
        *,
        source: Memory | None = None,
        source_visible: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        normed = self.attention_norm(hidden)
        found = self.attention.attend(normed, self.attention.keys_and_values(normed), visible)
        hidden += self.dropout(found, training=training)
        if source is not None:
            found = self.cross_attention.attend(self.cross_norm(hidden), source, source_visible)
            hidden += self.dropout(found, training=training)
        return self.feed(hidden, training)

    def feed(self, hidden: Tensor, training: bool) -> Tensor:
        fed = self.contract(ops.relu(self.expand(self.feed_norm(hidden))))
        return hidden + self.dropout(fed, training=training)
