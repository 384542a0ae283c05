"""An LSTM that writes about VGG16's features in one of three ways, and its training.

Merge adds the photo to the LSTM's output, and inject to its input. Attention is inject with a look
at the regions, which follows the LSTM instead of feeding it and so trains on all words at once.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from seqstudio.core.jobs import Monitor
from seqstudio.data.buckets import Buckets
from seqstudio.data.captions import CaptionDataset
from seqstudio.data.dataset import Batch, Split
from seqstudio.layers.attention import Attention, Memory
from seqstudio.layers.network import (
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    floats,
    integers,
    tied_logits,
    token_loss,
)
from seqstudio.layers.recurrent import RecurrentStack
from seqstudio.models.spec import Evaluation, ModelSpec
from seqstudio.models.vgg16 import CHANNELS, FEATURES, REGIONS, SUMMARY, Vgg16
from seqstudio.models.vocabulary import END, START, Vocabulary
from seqstudio.tasks.caption.novelty import NOVELTY_FILE
from seqstudio.tasks.caption.settings import CaptionSettings
from seqstudio.tasks.caption.vgg import Encoded, VggCaptioner
from seqstudio.training.task import DataLoaders, KerasModel
from seqstudio.training.warm_start import load_base_weights

_HEADS = 4
_LIVE_SCORE_PHOTOS, _VALIDATION_CAPTIONS, _LEAST_STEPS_PER_EPOCH = 64, 1500, 4
# Adam moves every weight alike, so a layer with eight times the inputs would change far faster.
_SUMMARY_GAIN = 0.25

Photo = tuple[Tensor, Memory | tuple[()]]
"""For each row: the photo as a whole and, for attention, its regions."""
Cache = tuple[Photo, State]
Example = tuple[Path, list[int]]
"""The file of a photo's features, which is read when a batch needs it, and a caption's tokens."""


class CaptionNetwork(Network):
    """The decoder, from features to tokens. Its attribute names key the stored weights."""

    def __init__(self, settings: CaptionSettings, vocabulary_size: int) -> None:
        super().__init__()
        layers = LayerFactory(settings.random_seed)
        size = settings.embedding
        self.attends, self.merges = settings.decoder == "attention", settings.decoder == "merge"
        self.smoothing = settings.label_smoothing
        self.input_gain = size**0.5
        self.dropout = layers.dropout(settings.dropout)
        # So many inputs would soon tell every training photo from every other.
        self.summary_dropout = layers.dropout(min(2 * settings.dropout, 0.9))
        self.gist = layers.dense(CHANNELS, size, gain=0.7)
        self.summary = layers.dense(SUMMARY, size)
        self.embedding = layers.embedding(vocabulary_size, size)
        self.recurrent = RecurrentStack(layers, "lstm", size, settings.width, 1, settings.dropout)
        self.projection = layers.dense(settings.width, size, gain=2)
        if self.attends:
            self.region = layers.dense(CHANNELS, size)
            self.place = layers.embedding(REGIONS, size)
            self.region_norm = layers.norm(size)
            self.attention = Attention(layers, size, _HEADS)
        self.expand = layers.dense(size, 2 * size)
        self.contract = layers.dense(2 * size, size, gain=0.5)
        self.output_norm = layers.norm(size)

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        features, inputs, targets = batch
        photo = self._encode(features, training)
        words = self.dropout(self._embed(inputs, photo), training=training)
        hidden, _ = self.recurrent.run(words, None, training)
        return token_loss(self._logits(hidden, photo, training), targets, self.smoothing)

    def begin(self, features: Tensor) -> Cache:
        zeros = ops.zeros((ops.shape(features)[0], self.recurrent.width))
        return self._encode(features, False), (zeros,) * self.recurrent.state_count

    def step(self, tokens: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        photo, state = cache
        hidden, state = self.recurrent.step(self._embed(tokens[:, None], photo)[:, 0], state)
        return self._logits(hidden[:, None], photo, False)[:, 0], (photo, state)

    def look(self, tokens: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """A step that gives the attention on each region in place of the logits."""
        photo, state = cache
        assert photo[1]
        hidden, state = self.recurrent.step(self._embed(tokens[:, None], photo)[:, 0], state)
        return self.attention.attention_weights(self.projection(hidden[:, None]), photo[1]), (
            photo,
            state,
        )

    def signatures(self) -> dict[str, tuple[Any, ...]]:
        size = self.embedding.output_dim
        regions = (floats(None, _HEADS, REGIONS, size // _HEADS),) * 2 if self.attends else ()
        state = (floats(None, self.recurrent.width),) * self.recurrent.state_count
        step = integers(None), ((floats(None, size), regions), state)
        signatures = {"begin": (floats(None, FEATURES),), "step": step}
        return signatures | {"look": step} if self.attends else signatures

    def _encode(self, features: Tensor, training: bool) -> Photo:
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
        return gist, self.attention.keys_and_values(regions)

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


class KerasCaptioner(KerasModel[CaptionDataset]):
    """A caption network in training."""

    def __init__(
        self, encoder: ModelSpec[Vgg16], settings: CaptionSettings, vocabulary: Vocabulary
    ) -> None:
        self._settings, self._vocabulary = settings, vocabulary
        self.network = CaptionNetwork(settings, len(vocabulary))
        graphs = self.network.graphs()
        self._captioner = VggCaptioner(encoder, graphs, vocabulary, settings.max_length)

    def warm_start(self, name: str) -> None:
        load_base_weights(name, self.network, self._vocabulary)

    def data_loaders(self, split: Split[CaptionDataset], monitor: Monitor) -> DataLoaders:
        captioner = self._captioner
        encoded = captioner.encode_all(split.train, "training", monitor)
        train, detector = self._examples(encoded, monitor), captioner.fit_detector(encoded, monitor)
        held_out = captioner.encode_all(split.validation, "validation", monitor)
        checked = self._examples(held_out, monitor)
        rows = max(1, min(self._settings.batch_size, len(train) // _LEAST_STEPS_PER_EPOCH))
        batches = _batches(train, rows)
        validation = _batches(checked[:: 1 + len(checked) // _VALIDATION_CAPTIONS], rows)

        def sample(monitor: Monitor) -> str:
            shown = held_out[:3]
            captions = captioner.sentences(shown, monitor)
            return "\n".join(
                f"{photo.path.name} ({photo.captions[0]})\n→ {caption}"
                for (photo, _), caption in zip(shown, captions, strict=True)
            )

        return DataLoaders(
            batches.shuffled,
            len(batches),
            lambda: validation.shuffled(np.random.default_rng(0)),
            sample,
            lambda monitor: captioner.score(held_out[:_LIVE_SCORE_PHOTOS], monitor).scores,
            "tokens",
            assets={NOVELTY_FILE: detector.to_json()},
        )

    def evaluate(self, data: CaptionDataset, monitor: Monitor) -> Evaluation:
        return self._captioner.evaluate(data, monitor)

    def _examples(self, encoded: Encoded, monitor: Monitor) -> list[Example]:
        files = [file for photo, file in encoded for _ in photo.captions]
        texts = [f" {text}" for photo, _ in encoded for text in photo.captions]
        captions = self._vocabulary.encode_all(texts, monitor)
        most = self._settings.max_length - 1
        return [(file, tokens[:most]) for file, tokens in zip(files, captions, strict=True)]


def _batches(examples: Sequence[Example], rows: int) -> Buckets[Example]:
    lengths = [len(tokens) + 1 for _, tokens in examples]
    return Buckets(examples, lengths, lambda _length: rows, _batch)


def _batch(examples: Sequence[Example], rows: int, length: int) -> Batch:
    features = np.zeros((rows, FEATURES), np.float32)
    tokens = np.zeros((rows, length + 1), np.int32)
    for row, (file, caption) in enumerate(examples):
        features[row] = np.load(file)
        tokens[row, : len(caption) + 2] = [START, *caption, END]
    return features, tokens[:, :-1], tokens[:, 1:]
