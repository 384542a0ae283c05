"""Fine-tuning a Llama with LoRA (Hu et al., 2021): a low-rank change to each of its matrices."""

import keras
from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.llama import LAYERS, MATRICES, Adapters, Llama
from seqstudio.layers.network import LayerFactory, LossOutput, Network, State


class LowRank(keras.Layer):
    """For one matrix of every layer. It starts as no change."""

    def __init__(self, kit: LayerFactory, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        first = keras.initializers.RandomNormal(stddev=inputs**-0.5, seed=kit.seed())
        self.down = self.add_weight((LAYERS, inputs, rank), first, name="down")
        self.up = self.add_weight((LAYERS, rank, outputs), "zeros", name="up")
        self.built = True


class TunedLlama(Network):
    """Its weights are the changes alone. It is given the Llama only when it is to be trained."""

    fused = False  # Its layers are compiled one for all. Thirty together would take minutes.

    def __init__(self, seed: int, rank: int, dropout: float) -> None:
        super().__init__()
        kit = LayerFactory(seed)
        self.changes = [LowRank(kit, *shape, rank) for shape in MATRICES]
        self.dropout = kit.dropout(dropout)

    def attach(self, llama: Llama) -> None:
        self._llama = lambda: llama  # Hidden from Keras, which would adopt its weights.

    def adapters(self, training: bool = False) -> list[Adapters]:
        stacked = [
            ops.unstack(half)
            for change in self.changes
            for half in (self.dropout(change.down.value, training=training), change.up.value)
        ]
        return [list(layer) for layer in zip(*stacked, strict=True)]

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        inputs, targets = batch
        return self._llama().judge(inputs, targets, self.adapters(training))
