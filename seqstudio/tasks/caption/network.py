"""An LSTM that attends to the regions of a photo.

Attention follows the LSTM instead of feeding it, so in training it runs on all words at once.
"""

from keras import ops

from seqstudio.core.task import Batch
from seqstudio.nn.attention import Attention, Memory
from seqstudio.nn.network import Kit, Measure, Network, State, Tensor, tied_logits, token_loss
from seqstudio.nn.recurrent import RecurrentStack
from seqstudio.nn.vgg16 import MAP_SHAPE
from seqstudio.tasks.caption.settings import CaptionSettings

_HEADS = 4

Cache = tuple[Tensor, Memory, State]
"""For each row: the photo as a whole, its regions, and the LSTM's state."""


class CaptionNetwork(Network):
    def __init__(self, settings: CaptionSettings, vocabulary_size: int) -> None:
        super().__init__()
        kit = Kit(settings.random_seed)
        size = settings.embedding
        regions, channels = MAP_SHAPE
        self.smoothing = settings.label_smoothing
        self.input_gain = size**0.5
        self.dropout = kit.dropout(settings.dropout)
        self.region = kit.dense(channels, size)
        self.place = kit.embedding(regions, size)
        self.region_norm = kit.norm(size)
        self.gist = kit.dense(channels, size)
        self.embedding = kit.embedding(vocabulary_size, size)
        self.recurrent = RecurrentStack(kit, "lstm", size, settings.width, 1, settings.dropout)
        self.projection = kit.dense(settings.width, size, gain=2)
        self.attention = Attention(kit, size, _HEADS)
        self.expand = kit.dense(size, 2 * size)
        self.contract = kit.dense(2 * size, size, gain=0.5)
        self.output_norm = kit.norm(size)

    def measure(self, batch: Batch, state: State, training: bool) -> Measure:
        features, inputs, targets = batch
        gist, memory = self._look(features, training)
        words = self.embedding(inputs) * self.input_gain + gist[:, None]
        hidden, _ = self.recurrent.run(self.dropout(words, training=training), None, training)
        return token_loss(self._logits(hidden, memory, training), targets, self.smoothing)

    def begin(self, features: Tensor) -> Cache:
        gist, memory = self._look(features, False)
        zeros = ops.zeros((ops.shape(features)[0], self.recurrent.width))
        return gist, memory, (zeros,) * self.recurrent.state_count

    def step(self, tokens: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        gist, memory, state = cache
        hidden, state = self.recurrent.step(self.embedding(tokens) * self.input_gain + gist, state)
        return self._logits(hidden[:, None], memory, False)[:, 0], (gist, memory, state)

    def _look(self, features: Tensor, training: bool) -> tuple[Tensor, Memory]:
        # VGG's activations have a long tail; the root keeps a few channels from ruling.
        features = ops.sqrt(features)
        # Whole channels are dropped: neighbouring regions would give a single value away.
        features *= self.dropout(ops.ones_like(features[:, :1]), training=training)
        regions = self.region_norm(ops.relu(self.region(features)) + self.place.embeddings)
        gist = self.gist(ops.mean(features, axis=1))
        return gist, self.attention.remember(regions)

    def _logits(self, hidden: Tensor, memory: Memory, training: bool) -> Tensor:
        hidden = self.projection(hidden)
        hidden += self.dropout(self.attention.attend(hidden, memory), training=training)
        hidden += self.dropout(self.contract(ops.relu(self.expand(hidden))), training=training)
        return tied_logits(self.output_norm(hidden), self.embedding)
