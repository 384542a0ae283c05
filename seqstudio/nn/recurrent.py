"""The recurrent stack shared by generation, captioning and forecasting."""

from collections.abc import Iterator

import keras
import numpy as np

from seqstudio.nn.network import Block, Kit, State, Tensor, built

CELLS = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "rnn": keras.layers.SimpleRNN}


class RecurrentStack(Block):
    """Recurrent layers with dropout after each. The state of them all is one flat tuple."""

    def __init__(
        self,
        kit: Kit,
        cell: str,
        inputs: int,
        width: int,
        depth: int,
        dropout: float,
        recurrent_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.width = width
        self.states_per_layer = 2 if cell == "lstm" else 1
        self.stack = [
            built(
                CELLS[cell](
                    width,
                    return_sequences=True,
                    return_state=True,
                    recurrent_dropout=recurrent_dropout,
                    kernel_initializer=kit.glorot(),
                    recurrent_initializer=kit.glorot(),
                    seed=kit.seed(),
                ),
                width if level else inputs,
            )
            for level in range(depth)
        ]
        self.dropout = kit.dropout(dropout)

    @property
    def state_count(self) -> int:
        return self.states_per_layer * len(self.stack)

    def zeros(self, rows: int) -> State:
        return (np.zeros((rows, self.width), np.float32),) * self.state_count

    def run(self, inputs: Tensor, state: State | None, training: bool) -> tuple[Tensor, State]:
        """Read whole sequences: (rows, time, inputs) to (rows, time, width)."""
        after: list[Tensor] = []
        for layer, before in self._with_state(state):
            inputs, *carried = layer(inputs, initial_state=before, training=training)
            inputs = self.dropout(inputs, training=training)
            after += carried
        return inputs, tuple(after)

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """Read one position, without the cost of a loop: (rows, inputs) to (rows, width)."""
        after: list[Tensor] = []
        for layer, before in self._with_state(state):
            inputs, carried = layer.cell(inputs, before)
            after += carried
        return inputs, tuple(after)

    def _with_state(self, state: State | None) -> Iterator[tuple[keras.Layer, list[Tensor] | None]]:
        each = self.states_per_layer
        for level, layer in enumerate(self.stack):
            yield layer, None if state is None else list(state[level * each : (level + 1) * each])
