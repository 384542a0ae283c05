"""Stacks that see a fixed number of positions back, and carry those as their state.

They are used like a recurrent stack, and so cost the same for every token of a long text.
"""

from math import gcd

import numpy as np
from keras import ops

from seqstudio.layers.attention import TransformerLayer, look_up, rotary, split_heads
from seqstudio.layers.network import Block, LayerFactory, State, Tensor
from seqstudio.layers.recurrent import RecurrentStack

_HEAD_WIDTH, _EXPANSION = 32, 3


class _Sliding(Block):
    def run(self, inputs: Tensor, state: State, training: bool) -> tuple[Tensor, State]:
        raise NotImplementedError

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, state = self.run(inputs[:, None], state, False)
        return hidden[:, 0], state


class SlidingTransformer(_Sliding):
    """Keys and values carry over from the window before (Dai et al., 2019)."""

    def __init__(
        self, kit: LayerFactory, inputs: int, width: int, depth: int, dropout: float, reach: int
    ) -> None:
        super().__init__()
        self.width, self._reach = width, reach
        self._heads = gcd(width // 2, max(1, width // _HEAD_WIDTH))
        self.lift = kit.dense(inputs, width)
        self.stack = [
            TransformerLayer(kit, width, self._heads, _EXPANSION * width, dropout, cross=False)
            for _ in range(depth)
        ]
        self.norm = kit.norm(width)

    def zeros(self, rows: int) -> State:
        """Which of the earlier positions are real, then each layer's keys and values."""
        memory = np.zeros((rows, self._heads, self._reach, self.width // self._heads), np.float32)
        return np.zeros((rows, self._reach), np.float32), *[memory] * (2 * len(self.stack))

    def run(self, inputs: Tensor, state: State, training: bool) -> tuple[Tensor, State]:
        reach, hidden = self._reach, self.lift(inputs)
        real = ops.concatenate([state[0], ops.ones_like(inputs[:, :, 0])], axis=1)
        ahead = ops.arange(ops.shape(real)[1])[None] - ops.arange(ops.shape(inputs)[1])[:, None]
        visible = ((ahead >= 0) & (ahead <= reach))[None] & (real[:, None] > 0)
        after = [real[:, -reach:]]
        for level, layer in enumerate(self.stack):
            attention, normed = layer.attention, layer.attention_norm(hidden)
            keys, values = (
                ops.concatenate([state[1 + 2 * level + place], new], axis=2)
                for place, new in enumerate(attention.remember(normed))
            )
            queries = split_heads(attention.query(normed), self._heads) * attention.head_width**-0.5
            found = look_up(rotary(queries, start=reach), (rotary(keys), values), visible)
            hidden += layer.dropout(attention.mix(found), training=training)
            hidden = layer.feed(hidden, training)
            after += keys[:, :, -reach:], values[:, :, -reach:]
        return self.norm(hidden), tuple(after)


class BidirectionalWindow(_Sliding):
    """Reads the window that ends at each position both ways, so it never sees what follows."""

    def __init__(
        self, kit: LayerFactory, inputs: int, width: int, depth: int, dropout: float, reach: int
    ) -> None:
        super().__init__()
        self.width, self._inputs, self._reach = 2 * width, inputs, reach
        self.forwards = RecurrentStack(kit, "lstm", inputs, width, depth, dropout)
        self.backwards = RecurrentStack(kit, "lstm", inputs, width, depth, dropout)

    def zeros(self, rows: int) -> State:
        return (np.zeros((rows, self._reach - 1, self._inputs), np.float32),)

    def run(self, inputs: Tensor, state: State, training: bool) -> tuple[Tensor, State]:
        rows, length, _ = ops.shape(inputs)
        known = ops.concatenate([state[0], inputs], axis=1)
        windows = ops.stack([known[:, at : at + length] for at in range(self._reach)], axis=2)
        windows = ops.reshape(windows, (-1, self._reach, self._inputs))
        ends = [
            self.forwards.run(windows, None, training)[0][:, -1],
            self.backwards.run(windows[:, ::-1], None, training)[0][:, -1],
        ]
        hidden = ops.reshape(ops.concatenate(ends, axis=-1), (rows, length, self.width))
        return hidden, (known[:, 1 - self._reach :],)
