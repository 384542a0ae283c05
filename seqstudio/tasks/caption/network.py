"""An LSTM that writes about VGG16's features, in one of three ways.

Merge adds the photo to the LSTM's output, and inject to its input. Attention is inject with a look
at the regions, which follows the LSTM instead of feeding it and so trains on all words at once.
"""

from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.attention import Attention, Memory
from seqstudio.layers.network import (
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    tied_logits,
    token_loss,
)
from seqstudio.layers.recurrent import RecurrentStack
from seqstudio.models.vgg16 import CHANNELS, REGIONS, SUMMARY
from seqstudio.tasks.caption.settings import CaptionSettings

_HEADS = 4
# Adam moves every weight alike, so a layer with eight times the inputs would change far faster.
_SUMMARY_GAIN = 0.25

Photo = tuple[Tensor, Memory | tuple[()]]
"""For each row: the photo as a whole and, for attention, its regions."""
Cache = tuple[Photo, State]


class CaptionNetwork(Network):
    def __init__(self, settings: CaptionSettings, vocabulary_size: int) -> None:
        super().__init__()
        kit = LayerFactory(settings.random_seed)
        size = settings.embedding
        self.attends, self.merges = settings.decoder == "attention", settings.decoder == "merge"
        self.smoothing = settings.label_smoothing
        self.input_gain = size**0.5
        self.dropout = kit.dropout(settings.dropout)
        # So many inputs would soon tell every training photo from every other.
        self.summary_dropout = kit.dropout(min(2 * settings.dropout, 0.9))
        self.gist = kit.dense(CHANNELS, size, gain=0.7)
        self.summary = kit.dense(SUMMARY, size)
        self.embedding = kit.embedding(vocabulary_size, size)
        self.recurrent = RecurrentStack(kit, "lstm", size, settings.width, 1, settings.dropout)
        self.projection = kit.dense(settings.width, size, gain=2)
        if self.attends:
            self.region = kit.dense(CHANNELS, size)
            self.place = kit.embedding(REGIONS, size)
            self.region_norm = kit.norm(size)
            self.attention = Attention(kit, size, _HEADS)
        self.expand = kit.dense(size, 2 * size)
        self.contract = kit.dense(2 * size, size, gain=0.5)
        self.output_norm = kit.norm(size)

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        features, inputs, targets = batch
        photo = self._look(features, training)
        words = self.dropout(self._embed(inputs, photo), training=training)
        hidden, _ = self.recurrent.run(words, None, training)
        return token_loss(self._logits(hidden, photo, training), targets, self.smoothing)

    def begin(self, features: Tensor) -> Cache:
        zeros = ops.zeros((ops.shape(features)[0], self.recurrent.width))
        return self._look(features, False), (zeros,) * self.recurrent.state_count

    def step(self, tokens: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        photo, state = cache
        hidden, state = self.recurrent.step(self._embed(tokens[:, None], photo)[:, 0], state)
        return self._logits(hidden[:, None], photo, False)[:, 0], (photo, state)

    def gaze(self, features: Tensor, inputs: Tensor) -> Tensor:
        """Where it looks to choose the token after each of `inputs`: (rows, tokens, regions)."""
        _, regions = photo = self._look(features, False)
        assert regions
        hidden, _ = self.recurrent.run(self._embed(inputs, photo), None, False)
        return self.attention.gaze(self.projection(hidden), regions)

    def _look(self, features: Tensor, training: bool) -> Photo:
        # VGG's activations have a long tail; the root keeps a few channels from ruling.
        features = ops.sqrt(features)
        grid = ops.reshape(features[:, :-SUMMARY], (-1, REGIONS, CHANNELS))
        # Whole channels are dropped: neighbouring regions would give a single value away.
        grid *= self.dropout(ops.ones_like(grid[:, :1]), training=training)
        summary = self.summary_dropout(features[:, -SUMMARY:], training=training)
        gist = self.gist(ops.mean(grid, axis=1)) + self.summary(summary) * _SUMMARY_GAIN
        if not self.attends:
            return gist, ()
        regions = self.region_norm(ops.relu(self.region(grid)) + self.place.embeddings)
        return gist, self.attention.remember(regions)

    def _embed(self, tokens: Tensor, photo: Photo) -> Tensor:
        words = self.embedding(tokens) * self.input_gain
        return words if self.merges else words + photo[0][:, None]

    def _logits(self, hidden: Tensor, photo: Photo, training: bool) -> Tensor:
        gist, regions = photo
        hidden = self.projection(hidden)
        if self.merges:
            hidden += gist[:, None]
        elif regions:
            hidden += self.dropout(self.attention.attend(hidden, regions), training=training)
        hidden += self.dropout(self.contract(ops.relu(self.expand(hidden))), training=training)
        return tied_logits(self.output_norm(hidden), self.embedding)
