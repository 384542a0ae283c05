"""A pre-norm Transformer layer, for encoders and for decoders with a key-value cache."""

import numpy as np
from keras import ops

from seqstudio.nn.attention import Attention, Memory
from seqstudio.nn.network import Block, Kit, Tensor

# Branches start small, so that a deep stack starts near the identity and takes a high rate.
_BRANCH_GAIN = 0.5


def sinusoids(length: int, width: int) -> np.ndarray:
    angles = np.arange(length)[:, None] * 1000.0 ** (-2 * np.arange(width // 2) / width)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)


class TransformerLayer(Block):
    def __init__(
        self, kit: Kit, width: int, heads: int, inner: int, dropout: float, *, cross: bool
    ) -> None:
        super().__init__()
        self.attention_norm = kit.norm(width)
        self.attention = Attention(kit, width, heads, _BRANCH_GAIN)
        if cross:
            self.cross_norm = kit.norm(width)
            self.cross_attention = Attention(kit, width, heads, _BRANCH_GAIN)
        self.feed_norm = kit.norm(width)
        self.expand = kit.dense(width, inner)
        self.contract = kit.dense(inner, width, _BRANCH_GAIN)
        self.dropout = kit.dropout(dropout)

    def run(
        self,
        hidden: Tensor,
        visible: Tensor | None,
        *,
        past: Memory | None = None,
        source: Memory | None = None,
        source_visible: Tensor | None = None,
        training: bool = False,
    ) -> tuple[Tensor, Memory]:
        """Return the output, and the keys and values so far to pass back as `past`."""
        normed = self.attention_norm(hidden)
        keys, values = self.attention.remember(normed)
        if past is not None:
            keys = ops.concatenate([past[0], keys], axis=2)
            values = ops.concatenate([past[1], values], axis=2)
        found = self.attention.attend(normed, (keys, values), visible)
        hidden += self.dropout(found, training=training)
        if source is not None:
            found = self.cross_attention.attend(self.cross_norm(hidden), source, source_visible)
            hidden += self.dropout(found, training=training)
        fed = self.contract(ops.relu(self.expand(self.feed_norm(hidden))))
        return hidden + self.dropout(fed, training=training), (keys, values)
