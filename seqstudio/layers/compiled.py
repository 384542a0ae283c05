"""Turning network methods into TensorFlow graphs that are traced once."""

from collections.abc import Callable
from functools import cache
from typing import Any

import tensorflow as tf

# It warns of retracing whenever a few networks of one class are built, as a leaderboard does.
tf.get_logger().setLevel("ERROR")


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
