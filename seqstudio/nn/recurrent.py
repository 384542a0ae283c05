"""The recurrent stack that all tasks share."""

from collections.abc import Iterator

import keras
import numpy as np
from keras import ops

from seqstudio.nn.network import Block, Kit, State, Tensor, built, by_rows
from seqstudio.nn.scan import CELLS, scan

# They make and name the weights. Their own loops, which are far slower, are not run.
STOCK_LAYERS = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "rnn": keras.layers.SimpleRNN}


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
        self.width, self._cell = width, cell
        self.stack = [
            built(
                STOCK_LAYERS[cell](
                    width, kernel_initializer=kit.glorot(), recurrent_initializer=kit.glorot()
                ),
                width if level else inputs,
            )
            for level in range(depth)
        ]
        self.dropout = kit.dropout(dropout)
        self.recurrent_dropout = kit.dropout(recurrent_dropout)

    @property
    def state_count(self) -> int:
        return CELLS[self._cell].states * len(self.stack)

    def zeros(self, rows: int) -> State:
        return (np.zeros((rows, self.width), np.float32),) * self.state_count

    def run(self, inputs: Tensor, state: State | None, training: bool) -> tuple[Tensor, State]:
        """Read whole sequences: (rows, time, inputs) to (rows, time, width)."""
        ones = ops.ones((ops.shape(inputs)[0], self.width))
        after: State = ()
        inputs = ops.transpose(inputs, (1, 0, 2))
        for cell, before in self._with_state(state or (0 * ones,) * self.state_count):
            given, bias = self._projected(cell, inputs)
            # One mask for a whole sequence (Gal and Ghahramani, 2016).
            mask = self.recurrent_dropout(ones, training=training)
            inputs, carried = scan(
                CELLS[self._cell], given, cell.recurrent_kernel, bias, mask, before
            )
            inputs = self.dropout(inputs, training=training)
            after += carried
        return ops.transpose(inputs, (1, 0, 2)), after

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """Read one position, without the cost of a loop: (rows, inputs) to (rows, width)."""
        after: State = ()
        for cell, before in self._with_state(state):
            given, bias = self._projected(cell, inputs)
            recalled = ops.matmul(before[0], cell.recurrent_kernel) + bias
            carried = CELLS[self._cell].gates(given, recalled, before)
            inputs, after = carried[0], after + carried
        return inputs, after

    def _projected(self, cell: keras.Layer, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """And the bias of the recurrent projection. Only a GRU needs one on each side."""
        given = by_rows(inputs, lambda rows: ops.matmul(rows, cell.kernel))
        return (given + cell.bias[0], cell.bias[1]) if self._cell == "gru" else (given, cell.bias)

    def _with_state(self, state: State) -> Iterator[tuple[keras.Layer, State]]:
        each = CELLS[self._cell].states
        for level, layer in enumerate(self.stack):
            yield layer.cell, tuple(state[level * each : (level + 1) * each])
