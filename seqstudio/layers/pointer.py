"""Copying a recent token, such as a name that training never met (Merity et al., 2017)."""

from typing import NamedTuple

import numpy as np
from keras import ops

from seqstudio.layers.network import Block, LayerFactory, State, Tensor

_KEY_WIDTH, _SHARPNESS, _FIRST_RELUCTANCE = 64, 12.0, 1.0


class Recalled(NamedTuple):
    """Each position's shares of its probability, which add up to 1."""

    tokens: Tensor
    """(rows, places): the recent tokens."""
    shares: Tensor
    """(rows, time, places): for copying each of them."""
    log_rest: Tensor
    """(rows, time): the log of what is left for the vocabulary."""


class Pointer(Block):
    """Finds recent contexts like the present one, and offers the tokens that followed them."""

    def __init__(self, kit: LayerFactory, inputs: int, reach: int) -> None:
        super().__init__()
        self._reach = reach
        self.key = kit.dense(inputs, _KEY_WIDTH)
        self.gate = kit.dense(inputs, 1, gain=0.1)

    def zeros(self, rows: int) -> State:
        keys = np.zeros((rows, self._reach, _KEY_WIDTH), np.float32)
        return keys, np.zeros((rows, self._reach), np.float32)

    def run(self, hidden: Tensor, inputs: Tensor, state: State) -> tuple[Recalled, State]:
        reach, queries = self._reach, self.key(hidden)
        queries *= ops.rsqrt(ops.sum(ops.square(queries), axis=-1, keepdims=True) + 1e-6)
        # Each key is the context before the token in the same place.
        keys = ops.concatenate([state[0], queries], axis=1)
        tokens = ops.concatenate([state[1], ops.cast(inputs, "float32")], axis=1)[:, 1:]
        age = ops.arange(ops.shape(inputs)[1])[:, None] - ops.arange(ops.shape(tokens)[1])[None]
        visible = ((age <= 0) & (age > -reach))[None] & (tokens[:, None] > 0)
        likeness = ops.matmul(queries, ops.transpose(keys[:, :-1], (0, 2, 1)))
        pulls = ops.where(visible, ops.exp(_SHARPNESS * (likeness - 1)), 0.0)
        reluctance = ops.clip(self.gate(hidden) + _FIRST_RELUCTANCE, -20, 20)
        total = ops.sum(pulls, axis=-1, keepdims=True) + ops.exp(reluctance)
        recalled = Recalled(tokens, pulls / total, (reluctance - ops.log(total))[:, :, 0])
        return recalled, (keys[:, -reach:], tokens[:, -reach:])


def mixed(log_chances: Tensor, log_rest: Tensor, copied: Tensor) -> Tensor:
    return ops.logaddexp(log_chances + log_rest, ops.log(copied + 1e-30))
