import numpy as np
import pytest
import tensorflow as tf

from seqstudio.layers.network import LayerFactory
from seqstudio.layers.recurrent import CELLS, STOCK_LAYERS, RecurrentStack, scan

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return tf.constant(RANDOM.normal(size=shape), tf.float32)


def with_gradients(run, inputs, weights=()):
    """Every output, and the gradient of a loss that all of them feed."""
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = tf.nest.flatten(run(*inputs))
        loss = sum(tf.reduce_sum(tf.sin(n + 3 * each)) for n, each in enumerate(outputs))
    return [*outputs, *tape.gradient(loss, [*inputs, *(weight.value for weight in weights)])]


def assert_all_close(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("cell", CELLS)
def test_outputs_and_gradients_are_the_stock_layers(cell):
    ours = RecurrentStack(LayerFactory(0), cell, 5, 6, 1, 0)
    stock = STOCK_LAYERS[cell](6, return_sequences=True, return_state=True)
    stock.build((None, None, 5))
    for own, other in zip(ours.weights, stock.weights, strict=True):
        own.assign(0.4 * normal(*own.shape))
        other.assign(own)
    inputs = [normal(3, 7, 5), *(normal(3, 6) for _ in range(ours.state_count))]
    compiled = tf.function(
        lambda: with_gradients(lambda x, *state: ours.run(x, state, True), inputs, ours.weights),
        jit_compile=True,
    )
    expected = with_gradients(lambda x, *s: stock(x, initial_state=list(s)), inputs, stock.weights)
    assert_all_close(compiled(), expected)
    assert_all_close([ours.step(inputs[0][:, 0], tuple(inputs[1:]))[0]], [expected[0][:, 0]])


def test_the_gradient_allows_for_recurrent_dropout():
    mask, cell = 2 * tf.cast(normal(3, 4) > 0, tf.float32), CELLS["gru"]

    def plainly(given, kernel, bias, hidden):
        outputs = []
        for each in given:
            [hidden] = cell.gates(each, (hidden * mask) @ kernel + bias, (hidden,))
            outputs.append(hidden)
        return tf.stack(outputs), hidden

    inputs = [normal(5, 3, 12), normal(4, 12), normal(12), normal(3, 4)]
    ours = with_gradients(lambda *args: scan(cell, *args[:3], mask, args[3:]), inputs)
    assert_all_close(ours, with_gradients(plainly, inputs))
