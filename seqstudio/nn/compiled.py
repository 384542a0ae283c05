"""Turning network methods into TensorFlow graphs that are traced once."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def floats(*shape: int | None) -> tf.TensorSpec:
    return tf.TensorSpec(shape, tf.float32)


def integers(*shape: int | None) -> tf.TensorSpec:
    return tf.TensorSpec(shape, tf.int32)


def graph(function: Callable[..., Any], *signature: Any) -> Callable[..., Any]:
    """One graph for all the shapes that `signature` allows, traced at the first call."""
    traced: Callable[..., Any] = tf.function(function, input_signature=signature, autograph=False)
    return traced


def device_name() -> str:
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return "CPU"
    return str(tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU"))
