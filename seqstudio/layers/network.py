"""The base of every network: its loss, named weights, traced graphs and basic layers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from seqstudio.core.errors import ModelFileError
from seqstudio.data.dataset import Batch

# It warns of retracing whenever a few networks of one class are built, as a leaderboard does.
tf.get_logger().setLevel("ERROR")
Tensor = Any
State = tuple[Tensor, ...]


def floats(*shape: int | None) -> tf.TensorSpec:
    """The spec of a float32 tensor. None is an axis of any size."""
    return tf.TensorSpec(shape, tf.float32)


def integers(*shape: int | None) -> tf.TensorSpec:
    """The spec of an int32 tensor. None is an axis of any size."""
    return tf.TensorSpec(shape, tf.int32)


def graph(function: Callable[..., Any], *signature: Any, fused: bool = False) -> Callable[..., Any]:
    """One graph for all the shapes that `signature` allows, traced at the first call.

    Decoding calls it for every token. Given a flat list of tensors, a concrete function skips
    most of the type matching, which otherwise takes as long as the step itself. A `fused` one is
    also compiled by XLA, anew for each shape that it meets.
    """

    @cache
    def concrete() -> Callable[..., Any]:
        def from_flat(*flat: tf.Tensor) -> Any:
            return function(*tf.nest.pack_sequence_as(signature, flat))

        traced = tf.function(from_flat, autograph=False, jit_compile=fused)
        return traced.get_concrete_function(*tf.nest.flatten(signature))

    def call(*arguments: Any) -> Any:
        return concrete()(*map(tf.convert_to_tensor, tf.nest.flatten(arguments)))

    return call


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function compiled by XLA, with its gradient, for each shape that it meets."""
    return tf.function(function, autograph=False, jit_compile=True)


def device_name() -> str:
    """The name of the GPU that TensorFlow uses, or CPU."""
    tf.constant(0)  # The first tensor sets the runtime up.
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return "CPU"
    return str(tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU"))


def flat_graph(function: Callable[..., Any], signature: Any) -> Callable[..., list[Any]]:
    """A traced function from the signature's arrays, in order, to a flat list of arrays."""
    traced = graph(function, *signature)
    return lambda *arrays: [each.numpy() for each in tf.nest.flatten(traced(*arrays))]


class LossOutput(NamedTuple):
    """A batch's summed losses. `loss` is what curves show; `objective` is what training lowers."""

    objective: Tensor
    loss: Tensor
    items: Tensor
    state: State = ()


@dataclass(frozen=True)
class LayerSummary:
    """A layer's name, kind and size, for the Train page."""

    name: str
    kind: str
    shapes: str
    parameters: int


class Block(keras.Layer):
    """A layer whose parts are built as they are made, so loading needs no trial run."""

    def __init__(self) -> None:
        super().__init__()
        self.built = True


class Network(Block):
    """A trainable network, whose weights are named by attribute path."""

    fused = True
    """Whether XLA compiles its whole training step."""

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        raise NotImplementedError

    def first_state(self, batch: Batch) -> State:
        """What is carried from each batch to the next, as it is before the first."""
        return ()

    def signatures(self) -> dict[str, tuple[Any, ...]]:
        """The methods that are exported for use, each with its arguments' `TensorSpec`s."""
        return {}

    def graphs(self) -> dict[str, Callable[..., list[np.ndarray]]]:
        """Those methods as the exported graphs are called, with the weights as they are now."""
        return {
            name: flat_graph(getattr(self, name), signature)
            for name, signature in self.signatures().items()
        }

    def state_dict(self) -> dict[str, np.ndarray]:
        return {name: weight.numpy() for name, weight in self.named_weights().items()}

    def load_state_dict(self, weights: Mapping[str, np.ndarray]) -> None:
        own = self.named_weights()
        if {k: tuple(v.shape) for k, v in own.items()} != {k: v.shape for k, v in weights.items()}:
            raise ModelFileError("the weights do not fit the network")
        for name, weight in own.items():
            weight.assign(weights[name].astype(np.float32))

    def layer_summaries(self) -> list[LayerSummary]:
        return [
            LayerSummary(
                name,
                type(layer).__name__,
                ", ".join("×".join(map(str, weight.shape)) for weight in layer.trainable_weights),
                sum(prod(weight.shape) for weight in layer.trainable_weights),
            )
            for name, layer in _leaves(self)
            if layer.trainable_weights
        ]

    def named_weights(self) -> dict[str, keras.Variable]:
        # Named by attribute: Keras's own paths depend on what else the process has built.
        return {
            f"{name}.{weight.name}": weight
            for name, layer in _leaves(self)
            for weight in layer.weights
        }


def _leaves(block: Block, prefix: str = "") -> Iterator[tuple[str, keras.Layer]]:
    for attribute, value in vars(block).items():
        if attribute.startswith("_"):
            continue
        children = enumerate(value) if isinstance(value, list) else [(None, value)]
        for index, child in children:
            name = prefix + (attribute if index is None else f"{attribute}.{index}")
            if isinstance(child, Block):
                yield from _leaves(child, f"{name}.")
            elif isinstance(child, keras.Layer):
                yield name, child


class Dense(keras.layers.Dense):
    """A dense layer that flattens its input to one matrix."""

    def call(self, inputs: Tensor) -> Tensor:
        return by_rows(inputs, lambda rows: ops.matmul(rows, self.kernel) + self.bias)


def by_rows(inputs: Tensor, transform: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `transform` to one tall matrix: many small products are far slower on a CPU."""
    *leading, width = ops.shape(inputs)
    outputs = transform(ops.reshape(inputs, (-1, width)))
    return ops.reshape(outputs, (*leading, outputs.shape[-1]))


class LayerFactory:
    """A maker of built layers, each seeded from one seed, so that a run can be repeated."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def seed(self) -> int:
        return int(self._random.integers(1, 2**30))

    def glorot(self) -> keras.Initializer:
        return keras.initializers.GlorotUniform(self.seed())

    def dense(self, inputs: int, outputs: int, gain: float = 1.0) -> Dense:
        initializer = keras.initializers.VarianceScaling(gain**2, "fan_avg", "uniform", self.seed())
        return built(Dense(outputs, kernel_initializer=initializer), inputs)

    def embedding(self, tokens: int, width: int) -> keras.layers.Embedding:
        initializer = keras.initializers.RandomNormal(stddev=width**-0.5, seed=self.seed())
        return built(keras.layers.Embedding(tokens, width, embeddings_initializer=initializer), 1)

    def norm(self, width: int) -> keras.layers.LayerNormalization:
        return built(keras.layers.LayerNormalization(epsilon=1e-5), width)

    def dropout(self, rate: float) -> keras.layers.Dropout:
        return keras.layers.Dropout(rate, seed=self.seed())


def built(layer: keras.Layer, width: int) -> Any:
    """The layer, with its weights made for inputs of this width."""
    layer.build((None, None, width))
    return layer


def tied_logits(hidden: Tensor, embedding: keras.layers.Embedding) -> Tensor:
    """Every token's logit, from the table that embeds it: fewer weights, and faster learning."""
    return by_rows(hidden, lambda rows: ops.matmul(rows, ops.transpose(embedding.embeddings)))


def log_probs(logits: Tensor, targets: Tensor) -> Tensor:
    """The log-probability of each target."""
    right = ops.sum(logits * ops.one_hot(targets, logits.shape[-1]), axis=-1)
    return right - ops.logsumexp(logits, axis=-1)


def token_loss(
    logits: Tensor, targets: Tensor, smoothing: float = 0.0, state: State = ()
) -> LossOutput:
    """Cross-entropy in nats. Target 0 is padding and counts for nothing."""
    counts = ops.cast(ops.not_equal(targets, 0), "float32")
    loss = objective = -ops.sum(log_probs(logits, targets) * counts)
    if smoothing:
        uniform = ops.sum((ops.logsumexp(logits, axis=-1) - ops.mean(logits, axis=-1)) * counts)
        objective = (1 - smoothing) * loss + smoothing * uniform
    return LossOutput(objective, loss, ops.sum(counts), state)
