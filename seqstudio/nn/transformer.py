"""A pre-norm Transformer layer, for encoders and for decoders."""

from keras import ops

from seqstudio.nn.attention import Attention, Memory
from seqstudio.nn.network import Block, Kit, Tensor

# Branches start small, so that a deep stack starts near the identity and takes a high rate.
_BRANCH_GAIN = 0.5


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
        source: Memory | None = None,
        source_visible: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        normed = self.attention_norm(hidden)
        found = self.attention.attend(normed, self.attention.remember(normed), visible)
        hidden += self.dropout(found, training=training)
        if source is not None:
            found = self.cross_attention.attend(self.cross_norm(hidden), source, source_visible)
            hidden += self.dropout(found, training=training)
        return self.feed(hidden, training)

    def feed(self, hidden: Tensor, training: bool) -> Tensor:
        fed = self.contract(ops.relu(self.expand(self.feed_norm(hidden))))
        return hidden + self.dropout(fed, training=training)
