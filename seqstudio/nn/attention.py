"""Multi-head attention whose keys and values can be computed once and kept."""

from keras import ops

from seqstudio.nn.network import Block, Kit, Tensor

Memory = tuple[Tensor, Tensor]
"""Keys and values, each (rows, heads, positions, width / heads)."""


class Attention(Block):
    def __init__(self, kit: Kit, width: int, heads: int, output_gain: float = 1.0) -> None:
        super().__init__()
        self.heads = heads
        self.head_width = width // heads
        self.query = kit.dense(width, width, gain=0.7)
        self.key = kit.dense(width, width, gain=0.7)
        self.value = kit.dense(width, width, gain=0.7)
        self.mix = kit.dense(width, width, gain=output_gain)

    def remember(self, source: Tensor) -> Memory:
        return self._split(self.key(source)), self._split(self.value(source))

    def attend(self, inputs: Tensor, memory: Memory, visible: Tensor | None = None) -> Tensor:
        """`visible` is (rows, queries or 1, positions): which positions each query may see."""
        keys, values = memory
        queries = self._split(self.query(inputs)) * self.head_width**-0.5
        scores = ops.einsum("bhqw,bhkw->bhqk", queries, keys)
        if visible is not None:
            scores = ops.where(visible[:, None], scores, -1e9)
        found = ops.einsum("bhqk,bhkw->bqhw", ops.softmax(scores), values)
        rows, length = ops.shape(inputs)[:2]
        return self.mix(ops.reshape(found, (rows, length, self.heads * self.head_width)))

    def _split(self, inputs: Tensor) -> Tensor:
        rows, length = ops.shape(inputs)[:2]
        by_head = ops.reshape(inputs, (rows, length, self.heads, self.head_width))
        return ops.transpose(by_head, (0, 2, 1, 3))
