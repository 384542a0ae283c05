"""Exporting a Keras network's functions as ONNX graphs that name their weights and hold none."""

import logging
from pathlib import Path
from typing import Any

import keras
import onnx
import tensorflow as tf
import tf2onnx

from seqstudio.layers.network import Network

_OPSET = 18

logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)


def export_graphs(network: Network, folder: Path) -> None:
    """Write NAME.onnx for each of the network's signatures, and in NAME.txt its weights' names."""
    for name, signature in network.signatures().items():
        model = _converted(network, name, signature)
        names = _name_weights(model.graph, network)
        onnx.save(model, folder / f"{name}.onnx")
        (folder / f"{name}.txt").write_text("\n".join(names) + "\n", "utf-8")


def _converted(network: Network, name: str, signature: Any) -> onnx.ModelProto:
    """The function as a graph whose last inputs are all of the network's weights."""
    weights, inputs = list(network.named_weights().values()), tf.nest.flatten(signature)

    def call(*flat: tf.Tensor) -> list[tf.Tensor]:
        arguments = tf.nest.pack_sequence_as(signature, flat[: len(inputs)])
        with keras.StatelessScope(list(zip(weights, flat[len(inputs) :], strict=True))):
            return list(map(tf.identity, tf.nest.flatten(getattr(network, name)(*arguments))))

    specs = [tf.TensorSpec(each.shape, each.dtype, f"input{n}") for n, each in enumerate(inputs)]
    specs += [tf.TensorSpec(each.shape, name=f"weight{n}") for n, each in enumerate(weights)]
    traced = tf.function(call, autograph=False)
    return tf2onnx.convert.from_function(traced, specs, opset=_OPSET)[0]


def _name_weights(graph: onnx.GraphProto, network: Network) -> list[str]:
    """Make the weight inputs constants that a session supplies, and return the names in use."""
    weights, used = network.named_weights(), _inputs_of(graph)
    names = []
    for (name, weight), given in zip(weights.items(), graph.input[-len(weights) :], strict=True):
        if given.name in used:
            names.append(name)
            constant = graph.initializer.add(name=name, dims=weight.shape)
            constant.data_type = onnx.TensorProto.FLOAT
            constant.data_location = onnx.TensorProto.EXTERNAL
            constant.external_data.add(key="location", value="weights")
            graph.node.insert(0, onnx.helper.make_node("Identity", [name], [given.name]))
    del graph.input[-len(weights) :]
    return names


def _inputs_of(graph: onnx.GraphProto) -> set[str]:
    """The names that its nodes read, those in the bodies of its loops included."""
    bodies = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return {name for node in graph.node for name in node.input}.union(*map(_inputs_of, bodies))
