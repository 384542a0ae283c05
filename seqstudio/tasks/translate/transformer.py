"""An encoder-decoder Transformer with one embedding for both languages.

Keras trains it. `nn.conversion` hands its weights to CTranslate2, which is quicker to decode.
"""

from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.attention import Memory, TransformerLayer
from seqstudio.layers.network import (
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    tied_logits,
    token_loss,
)
from seqstudio.layers.positions import sinusoids
from seqstudio.tasks.translate import packing
from seqstudio.tasks.translate.settings import TranslateSettings

Memories = tuple[Memory, ...]


class TransformerNetwork(Network):
    def __init__(self, settings: TranslateSettings, vocabulary_size: int) -> None:
        super().__init__()
        kit, dropout = LayerFactory(settings.random_seed), settings.dropout or 0.0
        shape = (kit, settings.width, settings.heads, settings.feed_forward, dropout)
        self.smoothing = settings.label_smoothing
        self.input_gain = settings.width**0.5
        self.positions = sinusoids(settings.width)
        self.embedding = kit.embedding(vocabulary_size, settings.width)
        self.dropout = kit.dropout(dropout)
        self.encoder = [
            TransformerLayer(*shape, cross=False) for _ in range(settings.encoder_layers)
        ]
        self.encoder_norm = kit.norm(settings.width)
        self.decoder = [
            TransformerLayer(*shape, cross=True) for _ in range(settings.decoder_layers)
        ]
        self.decoder_norm = kit.norm(settings.width)

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        planes = ops.unstack(batch[0], axis=1)
        sources, targets = planes[packing.SOURCE_SEGMENT], planes[packing.TARGET_SEGMENT]
        memories = self._encode(
            planes[packing.SOURCE],
            planes[packing.SOURCE_POSITION],
            _same(sources, sources),
            training,
        )
        places = planes[packing.TARGET_POSITION]
        earlier = _same(targets, targets) & (places[:, :, None] >= places[:, None, :])
        hidden = self._embed(planes[packing.INPUT], places, training)
        for layer, memory in zip(self.decoder, memories, strict=True):
            hidden = layer.run(
                hidden,
                earlier,
                source=memory,
                source_visible=_same(targets, sources),
                training=training,
            )
        return token_loss(self._logits(hidden), planes[packing.TARGET], self.smoothing)

    def _encode(self, tokens: Tensor, places: Tensor, visible: Tensor, training: bool) -> Memories:
        hidden = self._embed(tokens, places, training)
        for layer in self.encoder:
            hidden = layer.run(hidden, visible, training=training)
        hidden = self.encoder_norm(hidden)
        return tuple(layer.cross_attention.remember(hidden) for layer in self.decoder)

    def _embed(self, tokens: Tensor, places: Tensor, training: bool) -> Tensor:
        summed = self.embedding(tokens) * self.input_gain + ops.take(self.positions, places, axis=0)
        return self.dropout(summed, training=training)

    def _logits(self, hidden: Tensor) -> Tensor:
        return tied_logits(self.decoder_norm(hidden), self.embedding)


def _same(queries: Tensor, keys: Tensor) -> Tensor:
    return ops.equal(queries[:, :, None], keys[:, None, :])
