"""The Keras network of a language model that is trained from scratch, and its own layers."""

from math import gcd
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.attention import TransformerLayer, dot_product_attention, rotary, split_heads
from seqstudio.layers.network import (
    Block,
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    floats,
    integers,
    log_probs,
    tied_logits,
)
from seqstudio.layers.recurrent import RecurrentStack
from seqstudio.models.vocabulary import PAD
from seqstudio.tasks.generate.inference import WINDOW
from seqstudio.tasks.generate.settings import ResolvedSettings

_HEAD_WIDTH, _EXPANSION = 32, 3
_KEY_WIDTH, _INVERSE_TEMPERATURE, _GATE_BIAS = 64, 12.0, 1.0


class LanguageNetwork(Network):
    """An embedding, a body that carries a state, a tied output and perhaps a pointer."""

    def __init__(self, settings: ResolvedSettings, vocabulary_size: int) -> None:
        super().__init__()
        factory, dropout = LayerFactory(settings.random_seed), settings.dropout
        size, kind = settings.embedding, settings.architecture
        self.input_gain = size**0.5
        self.embedding = factory.embedding(vocabulary_size, size)
        self.token_dropout = factory.dropout(dropout / 4)
        self.input_dropout = factory.dropout(dropout * 3 / 4)
        shape = size, settings.width, settings.layers
        sliding = {"transformer": SlidingTransformer, "bidirectional-lstm": BidirectionalWindow}
        self.body = (
            sliding[kind](factory, *shape, dropout / 2, settings.context)
            if kind in sliding
            else RecurrentStack(factory, kind, *shape, 0, dropout * 3 / 4)
        )
        self.output_dropout = factory.dropout(dropout)
        self.projection = factory.dense(self.body.width, size)
        self.pointer = (
            Pointer(factory, self.body.width, settings.memory) if settings.memory else None
        )
        self._body_states = len(self.body.zeros(1))

    def zeros(self, rows: int) -> State:
        return (*self.body.zeros(rows), *(self.pointer.zeros(rows) if self.pointer else ()))

    def first_state(self, batch: Batch) -> State:
        return self.zeros(len(batch[0]))

    def signatures(self) -> dict[str, tuple[Any, ...]]:
        shapes = [each.shape[1:] for each in self.zeros(1)]
        window = integers(None, WINDOW)  # tf2onnx gets attention wrong with two open axes.
        return {
            "start": (window,),
            "score": (window, window, tuple(floats(None, *shape) for shape in shapes)),
            "step": (integers(1), integers(1), tuple(floats(1, *shape) for shape in shapes)),
        }

    def start(self, inputs: Tensor) -> State:
        """The state before the first window, for as many rows as `inputs` has."""
        return tuple(ops.zeros((ops.shape(inputs)[0], *each.shape[1:])) for each in self.zeros(1))

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        inputs, targets = batch
        scores, state = self.score(inputs, targets, state, training)
        counted = ops.cast(ops.not_equal(targets, PAD), "float32")
        loss = -ops.sum(scores * counted)
        return LossOutput(loss, loss, ops.sum(counted), state)

    def score(
        self, inputs: Tensor, targets: Tensor, state: State, training: bool = False
    ) -> tuple[Tensor, State]:
        """The log-probability of each target, and the state after the window."""
        embedded = self.embedding(inputs) * self.input_gain
        if training:  # As Merity et al. (2018): whole tokens, and one mask for a window.
            kept = self.token_dropout(ops.ones((self.embedding.input_dim, 1)), training=True)
            embedded *= ops.take(kept, inputs, axis=0)
            embedded *= self.input_dropout(ops.ones_like(embedded[:, :1]), training=True)
        hidden, carried = self.body.run(embedded, state[: self._body_states], training)
        if training:
            hidden *= self.output_dropout(ops.ones_like(hidden[:, :1]), training=True)
        scores = log_probs(self._logits(hidden), targets)
        if not self.pointer:
            return scores, carried
        copies, recent = self.pointer.run(hidden, inputs, state[self._body_states :])
        right = ops.equal(copies.tokens[:, None], ops.cast(targets, "float32")[:, :, None])
        copied = ops.sum(ops.where(right, copies.probs, 0.0), axis=-1)
        return _mixture(scores, copies.log_rest, copied), (*carried, *recent)

    def step(self, token: Tensor, copyable: Tensor, state: State) -> tuple[Tensor, State]:
        """The logits of what follows one token. The pointer may offer it again if `copyable`."""
        embedded = self.embedding(token) * self.input_gain
        hidden, carried = self.body.step(embedded, state[: self._body_states])
        logits = self._logits(hidden)[0]
        if not self.pointer:
            return logits, carried
        offered = ops.where(copyable > 0, token, PAD)
        copies, recent = self.pointer.run(hidden[None], offered[None], state[self._body_states :])
        # As a segment sum, this would take most of an exported step's time.
        indices = ops.cast(copies.tokens[0], "int32")[:, None]
        copied = tf.tensor_scatter_nd_add(ops.zeros_like(logits), indices, copies.probs[0, 0])
        return _mixture(ops.log_softmax(logits), copies.log_rest[0], copied), (*carried, *recent)

    def _logits(self, hidden: Tensor) -> Tensor:
        return tied_logits(self.projection(hidden), self.embedding)


class _Sliding(Block):
    """A body whose state is its last few positions, so that every token costs the same."""

    def run(self, inputs: Tensor, state: State, training: bool) -> tuple[Tensor, State]:
        raise NotImplementedError

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, state = self.run(inputs[:, None], state, False)
        return hidden[:, 0], state


class SlidingTransformer(_Sliding):
    """A Transformer whose keys and values carry over between windows (Dai et al., 2019)."""

    def __init__(
        self, factory: LayerFactory, inputs: int, width: int, depth: int, dropout: float, span: int
    ) -> None:
        super().__init__()
        self.width, self._span = width, span
        self._heads = gcd(width // 2, max(1, width // _HEAD_WIDTH))
        self.lift = factory.dense(inputs, width)
        self.stack = [
            TransformerLayer(factory, width, self._heads, _EXPANSION * width, dropout, cross=False)
            for _ in range(depth)
        ]
        self.norm = factory.norm(width)

    def zeros(self, rows: int) -> State:
        """Which of the earlier positions are real, then each layer's keys and values."""
        memory = np.zeros((rows, self._heads, self._span, self.width // self._heads), np.float32)
        return np.zeros((rows, self._span), np.float32), *[memory] * (2 * len(self.stack))

    def run(self, inputs: Tensor, state: State, training: bool) -> tuple[Tensor, State]:
        span, hidden = self._span, self.lift(inputs)
        real = ops.concatenate([state[0], ops.ones_like(inputs[:, :, 0])], axis=1)
        ahead = ops.arange(ops.shape(real)[1])[None] - ops.arange(ops.shape(inputs)[1])[:, None]
        visible = ((ahead >= 0) & (ahead <= span))[None] & (real[:, None] > 0)
        after = [real[:, -span:]]
        for level, layer in enumerate(self.stack):
            attention, normed = layer.attention, layer.attention_norm(hidden)
            keys, values = (
                ops.concatenate([state[1 + 2 * level + index], new], axis=2)
                for index, new in enumerate(attention.keys_and_values(normed))
            )
            queries = split_heads(attention.query(normed), self._heads) * attention.head_width**-0.5
            attended = dot_product_attention(
                rotary(queries, start=span), (rotary(keys), values), visible
            )
            hidden += layer.dropout(attention.mix(attended), training=training)
            hidden = layer.feed(hidden, training)
            after += keys[:, :, -span:], values[:, :, -span:]
        return self.norm(hidden), tuple(after)


class BidirectionalWindow(_Sliding):
    """LSTMs that read the window ending at each position both ways, never what follows it."""

    def __init__(
        self, factory: LayerFactory, inputs: int, width: int, depth: int, dropout: float, span: int
    ) -> None:
        super().__init__()
        self.width, self._inputs, self._span = 2 * width, inputs, span
        self.forwards = RecurrentStack(factory, "lstm", inputs, width, depth, dropout)
        self.backwards = RecurrentStack(factory, "lstm", inputs, width, depth, dropout)

    def zeros(self, rows: int) -> State:
        return (np.zeros((rows, self._span - 1, self._inputs), np.float32),)

    def run(self, inputs: Tensor, state: State, training: bool) -> tuple[Tensor, State]:
        rows, length, _ = ops.shape(inputs)
        known = ops.concatenate([state[0], inputs], axis=1)
        windows = ops.stack([known[:, at : at + length] for at in range(self._span)], axis=2)
        windows = ops.reshape(windows, (-1, self._span, self._inputs))
        ends = [
            self.forwards.run(windows, None, training)[0][:, -1],
            self.backwards.run(windows[:, ::-1], None, training)[0][:, -1],
        ]
        hidden = ops.reshape(ops.concatenate(ends, axis=-1), (rows, length, self.width))
        return hidden, (known[:, 1 - self._span :],)


class PointerOutput(NamedTuple):
    """How each position divides its probability between recent tokens and the vocabulary."""

    tokens: Tensor
    """(rows, recent): the recent tokens."""
    probs: Tensor
    """(rows, time, recent): for copying each of them."""
    log_rest: Tensor
    """(rows, time): the log of what is left for the vocabulary."""


class Pointer(Block):
    """A layer that copies what followed recent contexts like this one (Merity et al., 2017).

    That is how a model goes on using a name that training never met.
    """

    def __init__(self, factory: LayerFactory, inputs: int, span: int) -> None:
        super().__init__()
        self._span = span
        self.key = factory.dense(inputs, _KEY_WIDTH)
        self.gate = factory.dense(inputs, 1, gain=0.1)

    def zeros(self, rows: int) -> State:
        keys = np.zeros((rows, self._span, _KEY_WIDTH), np.float32)
        return keys, np.zeros((rows, self._span), np.float32)

    def run(self, hidden: Tensor, inputs: Tensor, state: State) -> tuple[PointerOutput, State]:
        span, queries = self._span, self.key(hidden)
        queries *= ops.rsqrt(ops.sum(ops.square(queries), axis=-1, keepdims=True) + 1e-6)
        # Each key is the context before the token in the same place.
        keys = ops.concatenate([state[0], queries], axis=1)
        tokens = ops.concatenate([state[1], ops.cast(inputs, "float32")], axis=1)[:, 1:]
        age = ops.arange(ops.shape(inputs)[1])[:, None] - ops.arange(ops.shape(tokens)[1])[None]
        visible = ((age <= 0) & (age > -span))[None] & (tokens[:, None] > 0)
        similarity = ops.matmul(queries, ops.transpose(keys[:, :-1], (0, 2, 1)))
        weights = ops.where(visible, ops.exp(_INVERSE_TEMPERATURE * (similarity - 1)), 0.0)
        gate = ops.clip(self.gate(hidden) + _GATE_BIAS, -20, 20)
        total = ops.sum(weights, axis=-1, keepdims=True) + ops.exp(gate)
        output = PointerOutput(tokens, weights / total, (gate - ops.log(total))[:, :, 0])
        return output, (keys[:, -span:], tokens[:, -span:])


def _mixture(vocabulary_log_probs: Tensor, log_rest: Tensor, copied: Tensor) -> Tensor:
    return ops.logaddexp(vocabulary_log_probs + log_rest, ops.log(copied + 1e-30))
