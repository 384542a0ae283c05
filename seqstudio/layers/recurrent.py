"""The recurrent stack that all tasks share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from seqstudio.layers.network import Block, LayerFactory, State, Tensor, built, by_rows

# They make and name the weights. Their own loops, which are far slower, are not run.
STOCK_LAYERS = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "rnn": keras.layers.SimpleRNN}
Gates = Callable[[Tensor, Tensor, State], State]
"""The next state, output first, from a step's projected input and projected last output."""


class RecurrentStack(Block):
    """Recurrent layers with dropout after each. The state of them all is one flat tuple."""

    def __init__(
        self,
        factory: LayerFactory,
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
                    width,
                    kernel_initializer=factory.glorot(),
                    recurrent_initializer=factory.glorot(),
                ),
                width if level else inputs,
            )
            for level in range(depth)
        ]
        self.dropout = factory.dropout(dropout)
        self.recurrent_dropout = factory.dropout(recurrent_dropout)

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


class Cell(NamedTuple):
    """A recurrent cell: its gates, and the number of tensors in its state."""

    gates: Gates
    states: int
    sums: bool
    """Whether it uses only the sum of its two projections, which then share a gradient."""


def _sigmoid(inputs: Tensor) -> Tensor:
    return 0.5 * tf.tanh(0.5 * inputs) + 0.5  # XLA's own takes three times as long.


def _lstm(given: Tensor, recalled: Tensor, state: State) -> State:
    enter, keep, new, show = tf.split(given + recalled, 4, axis=-1)
    memory = _sigmoid(keep) * state[1] + _sigmoid(enter) * tf.tanh(new)
    return _sigmoid(show) * tf.tanh(memory), memory


def _gru(given: Tensor, recalled: Tensor, state: State) -> State:
    ours, earlier = tf.split(given, 3, axis=-1), tf.split(recalled, 3, axis=-1)
    keep, reset = _sigmoid(ours[0] + earlier[0]), _sigmoid(ours[1] + earlier[1])
    return (keep * state[0] + (1 - keep) * tf.tanh(ours[2] + reset * earlier[2]),)


def _rnn(given: Tensor, recalled: Tensor, state: State) -> State:
    return (tf.tanh(given + recalled),)


CELLS = {"lstm": Cell(_lstm, 2, True), "gru": Cell(_gru, 1, False), "rnn": Cell(_rnn, 1, True)}


def scan(
    cell: Cell, given: Tensor, kernel: Tensor, bias: Tensor, mask: Tensor, state: State
) -> tuple[Tensor, State]:
    """Every output and the last state. `given` is (time, rows, gates), already projected.

    At each step the last output, times `mask`, is projected by `kernel` and `bias`.
    """
    steps = tf.shape(given)[0] if given.shape[0] is None else given.shape[0]

    def run(given: Tensor, kernel: Tensor, bias: Tensor, *first: Tensor) -> Any:
        def forward(time: Tensor, before: State) -> tuple[State, Sequence[Tensor]]:
            recalled = tf.matmul(before[0] * mask, kernel) + bias
            after = cell.gates(given[time], recalled, before)
            return after, (recalled, after[0], *before[1:])

        last, (recalled, outputs, *others) = _loop(
            forward, steps, first, (given[0], first[0], *first[1:])
        )

        def gradient(d_outputs: Tensor, *d_last: Tensor) -> Any:
            earlier = tf.concat([first[0][None], outputs[:-1]], 0)
            transposed = tf.transpose(kernel)

            def backward(time: Tensor, d_after: State) -> tuple[State, Sequence[Tensor]]:
                inputs = given[time], recalled[time], tuple(e[time] for e in (earlier, *others))
                with tf.GradientTape() as tape:
                    tape.watch(inputs)
                    after = cell.gates(*inputs)
                d_given, d_recalled, d_before = tape.gradient(
                    after, inputs, (d_after[0] + d_outputs[time], *d_after[1:]), "zero"
                )
                d_output = d_before[0] + tf.matmul(d_recalled, transposed) * mask
                return (d_output, *d_before[1:]), (d_recalled, d_given)[: 2 - cell.sums]

            d_first, found = _loop(backward, steps, d_last, (given[0],) * (2 - cell.sums), True)
            d_recalled = tf.reshape(found[0], (-1, kernel.shape[1]))
            rows = tf.reshape(earlier * mask, (-1, kernel.shape[0]))
            d_kernel = tf.matmul(rows, d_recalled, transpose_a=True)
            return found[-1], d_kernel, tf.reduce_sum(d_recalled, 0), *d_first

        return (outputs, *last), gradient

    outputs, *last = tf.custom_gradient(run)(
        *map(tf.convert_to_tensor, (given, kernel, bias, *state))
    )
    return outputs, tuple(last)


def _loop(
    step: Callable[[Tensor, State], tuple[State, Sequence[Tensor]]],
    steps: Tensor,
    state: State,
    like: Sequence[Tensor],
    backwards: bool = False,
) -> tuple[State, list[Tensor]]:
    """The last state, and what each step noted, stacked in time order. `like` gives its shapes."""

    def body(count: Tensor, state: State, notes: list[Any]) -> Any:
        time = steps - 1 - count if backwards else count
        state, noted = step(time, state)
        return count + 1, state, [a.write(time, n) for a, n in zip(notes, noted, strict=True)]

    blank = [tf.TensorArray(tf.float32, steps, element_shape=each.shape) for each in like]
    _, state, notes = tf.while_loop(lambda count, *_: count < steps, body, (0, tuple(state), blank))
    return state, [each.stack() for each in notes]
