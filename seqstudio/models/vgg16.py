"""VGG16 as an ONNX graph, with the ImageNet weights that torchvision trained."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from seqstudio.core.cache import cached
from seqstudio.core.jobs import Monitor
from seqstudio.models.downloads import Download
from seqstudio.models.onnx import Session
from seqstudio.models.weights import map_safetensors

SIDE = 224
REGIONS, CHANNELS, SUMMARY, CLASSES = 49, 512, 4096, 1000
FEATURES = REGIONS * CHANNELS + SUMMARY
"""The last convolutional map, 7 × 7 regions, and then the fc2 layer's summary of it."""

# These weights expect RGB scaled this way. Keras's `preprocess_input` is for other weights.
_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], dtype=np.float32)
_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_DENSE = ("pre_logits.fc1", "pre_logits.fc2")
_GRAPH_VERSION = 2  # Raise it when the graph changes, so that a cached one is built again.


def to_pixels(photo: Image.Image) -> np.ndarray:
    """Squash the whole photo to the network's size: a crop could cut the subject off."""
    small = photo.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=3)
    return (np.asarray(small, dtype=np.float32) / 255 - _MEAN) / _DEVIATION


class Vgg16:
    """The network, in float32. Its graphs are built at first use."""

    def __init__(self, file: Download, monitor: Monitor) -> None:
        self._file = file.path
        key = ("vgg16", file.sha256, _GRAPH_VERSION)
        folder = cached(key, partial(_convert, self._file, monitor))
        self._regions, self._summary, self._head = (
            Session(folder / f"{name}.onnx") for name in ("regions", "summary", "head")
        )

    def features(self, pixels: Iterable[np.ndarray], monitor: Monitor) -> np.ndarray:
        """A row of `FEATURES` for each photo.

        The dense layers take as long for one photo as for several: they have 500 MB to read.
        """
        maps = []
        for each in pixels:  # One at a time is as fast on a CPU, and Stop need not wait.
            monitor.check()
            maps += self._regions(each[None])
        weights = map_safetensors(self._file)  # For this call only, so that no memory is held.
        kernels = (weights[f"{name}.weight"] for name in _DENSE)
        matrices = (kernel.reshape(len(kernel), -1) for kernel in kernels)
        return self._summary(np.concatenate(maps), *matrices)[0]

    def class_probs(self, features: np.ndarray) -> np.ndarray:
        """For each row of features, the probabilities of ImageNet's 1,000 classes."""
        return self._head(features[:, -SUMMARY:].astype(np.float32))[0]


def _convert(file: Path, monitor: Monitor, folder: Path) -> None:
    from seqstudio.models.onnx_builder import GraphBuilder

    graph, weights = GraphBuilder(folder / "regions.onnx"), map_safetensors(file)
    image = graph.op("Transpose", graph.input(np.float32, 1, SIDE, SIDE, 3), perm=[0, 3, 1, 2])
    for block in _BLOCKS:
        monitor.check()
        for number in block:
            kernel, bias = (weights[f"features.{number}.{part}"] for part in ("weight", "bias"))
            image = graph.op("Relu", graph.op("Conv", image, kernel, bias, pads=[1] * 4))
        image = graph.op("MaxPool", image, kernel_shape=[2, 2], strides=[2, 2])
    graph.save([image])

    graph = GraphBuilder(folder / "summary.onnx")
    maps = graph.input(np.float32, "photos", CHANNELS, 7, 7)
    hidden = graph.op("Flatten", maps)
    for name in _DENSE:
        # As inputs, these 500 MB are read where they lie: a constant would be copied and packed.
        matrix = graph.input(np.float32, f"{name} outputs", f"{name} inputs")
        hidden = graph.op("Gemm", hidden, matrix, weights[f"{name}.bias"], transB=1)
        hidden = graph.op("Relu", hidden)
    regions = graph.op("Flatten", graph.op("Transpose", maps, perm=[0, 2, 3, 1]))
    graph.save([graph.op("Concat", regions, hidden, axis=1)])

    graph = GraphBuilder(folder / "head.onnx")
    summary = graph.input(np.float32, "photos", SUMMARY)
    logits = graph.op("Gemm", summary, weights["head.fc.weight"], weights["head.fc.bias"], transB=1)
    graph.save([graph.op("Softmax", logits)])
