"""A language model trained from scratch."""

from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.network import (
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    log_probs,
    tied_logits,
)
from seqstudio.layers.pointer import Pointer, mixed
from seqstudio.layers.recurrent import RecurrentStack
from seqstudio.layers.sliding import BidirectionalWindow, SlidingTransformer
from seqstudio.models.vocabulary import PAD
from seqstudio.tasks.generate.settings import Plan

_SLIDING = {"transformer": SlidingTransformer, "bidirectional-lstm": BidirectionalWindow}


class LanguageNetwork(Network):
    """Its dropout follows Merity et al. (2018): whole tokens, and one mask for a window."""

    def __init__(self, settings: Plan, vocabulary_size: int) -> None:
        super().__init__()
        kit, dropout = LayerFactory(settings.random_seed), settings.dropout
        size, kind = settings.embedding, settings.architecture
        self.input_gain = size**0.5
        self.embedding = kit.embedding(vocabulary_size, size)
        self.token_dropout = kit.dropout(dropout / 4)
        self.input_dropout = kit.dropout(dropout * 3 / 4)
        shape = size, settings.width, settings.layers
        self.body = (
            _SLIDING[kind](kit, *shape, dropout / 2, settings.context)
            if kind in _SLIDING
            else RecurrentStack(kit, kind, *shape, 0, dropout * 3 / 4)
        )
        self.output_dropout = kit.dropout(dropout)
        self.projection = kit.dense(self.body.width, size)
        self.pointer = Pointer(kit, self.body.width, settings.memory) if settings.memory else None
        self._body_states = len(self.body.zeros(1))

    def zeros(self, rows: int) -> State:
        return (*self.body.zeros(rows), *(self.pointer.zeros(rows) if self.pointer else ()))

    def first_state(self, batch: Batch) -> State:
        return self.zeros(len(batch[0]))

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        inputs, targets = batch
        embedded = self.embedding(inputs) * self.input_gain
        if training:
            kept = self.token_dropout(ops.ones((self.embedding.input_dim, 1)), training=True)
            embedded *= ops.take(kept, inputs, axis=0)
            embedded *= self.input_dropout(ops.ones_like(embedded[:, :1]), training=True)
        hidden, carried = self.body.run(embedded, state[: self._body_states], training)
        if training:
            hidden *= self.output_dropout(ops.ones_like(hidden[:, :1]), training=True)
        found = log_probs(self._logits(hidden), targets)
        if self.pointer:
            recalled, recent = self.pointer.run(hidden, inputs, state[self._body_states :])
            right = ops.equal(recalled.tokens[:, None], ops.cast(targets, "float32")[:, :, None])
            copied = ops.sum(ops.where(right, recalled.shares, 0.0), axis=-1)
            found, carried = mixed(found, recalled.log_rest, copied), (*carried, *recent)
        counts = ops.cast(ops.not_equal(targets, PAD), "float32")
        loss = -ops.sum(found * counts)
        return LossOutput(loss, loss, ops.sum(counts), carried)

    def step(self, token: Tensor, copyable: Tensor, state: State) -> tuple[Tensor, State]:
        """The logits of what follows one token. The pointer may offer it again if `copyable`."""
        embedded = self.embedding(token) * self.input_gain
        hidden, carried = self.body.step(embedded, state[: self._body_states])
        logits = self._logits(hidden)[0]
        if not self.pointer:
            return logits, carried
        noted = ops.where(copyable > 0, token, PAD)
        recalled, recent = self.pointer.run(hidden[None], noted[None], state[self._body_states :])
        places = ops.cast(recalled.tokens[0], "int32")
        copied = ops.segment_sum(recalled.shares[0, 0], places, self.embedding.input_dim)
        return mixed(ops.log_softmax(logits), recalled.log_rest[0], copied), (*carried, *recent)

    def _logits(self, hidden: Tensor) -> Tensor:
        return tied_logits(self.projection(hidden), self.embedding)
