"""VGG16 as an ONNX graph, with the ImageNet weights that torchvision trained."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from seqstudio.core.cache import cached
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import resource
from seqstudio.models.downloads import Download
from seqstudio.models.onnx import Session
from seqstudio.models.weights import map_safetensors

SIDE = 224
REGIONS, CHANNELS, SUMMARY = 49, 512, 4096
FEATURES = REGIONS * CHANNELS + SUMMARY
"""The last convolutional map, 7 × 7 regions, and then the fc2 layer's summary of it."""

# These weights expect RGB scaled this way. Keras's `preprocess_input` is for other weights.
_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], dtype=np.float32)
_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_DENSE = ("pre_logits.fc1", "pre_logits.fc2", "head.fc")
_GRAPH_VERSION = 1  # Raise it when the graph changes, so that a cached one is built again.


def to_pixels(photo: Image.Image) -> np.ndarray:
    """Squash the whole photo to the network's size: a crop could cut the subject off."""
    small = photo.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=3)
    return (np.asarray(small, dtype=np.float32) / 255 - _MEAN) / _DEVIATION


@cache
def class_names() -> list[str]:
    """The names of ImageNet's 1,000 classes."""
    return resource("imagenet-classes.txt").read_text("utf-8").splitlines()


class Vgg16:
    """The network, in float32. Its graph is built at first use."""

    def __init__(self, file: Download, monitor: Monitor) -> None:
        self._file = file.path
        key = ("vgg16", file.sha256, _GRAPH_VERSION)
        self._session = Session(cached(key, partial(_convert, self._file, monitor)) / "vgg16.onnx")

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A photo's `FEATURES`, and the probability of each class."""
        weights = map_safetensors(self._file)  # For this call only, so that no memory is held.
        kernels = (weights[f"{name}.weight"] for name in _DENSE)
        matrices = (kernel.reshape(len(kernel), -1) for kernel in kernels)
        regions, summary, probs = self._session(pixels[None], *matrices)
        return np.append(regions, summary), probs.ravel()


def _convert(file: Path, monitor: Monitor, folder: Path) -> None:
    from seqstudio.models.onnx_builder import GraphBuilder

    graph, weights = GraphBuilder(folder / "vgg16.onnx"), map_safetensors(file)
    image = graph.op("Transpose", graph.input(np.float32, 1, SIDE, SIDE, 3), perm=[0, 3, 1, 2])
    for block in _BLOCKS:
        monitor.check()
        for number in block:
            kernel, bias = (weights[f"features.{number}.{part}"] for part in ("weight", "bias"))
            image = graph.op("Relu", graph.op("Conv", image, kernel, bias, pads=[1] * 4))
        image = graph.op("MaxPool", image, kernel_shape=[2, 2], strides=[2, 2])

    def dense(inputs: str, name: str) -> str:
        # As inputs, these 500 MB are read where they lie: a constant would be copied and packed.
        kernel = graph.input(np.float32, f"{name} outputs", f"{name} inputs")
        return graph.op("Gemm", inputs, kernel, weights[f"{name}.bias"], transB=1)

    fc1, fc2, head = _DENSE
    hidden = graph.op("Relu", dense(graph.op("Flatten", image), fc1))
    summary = graph.op("Relu", dense(hidden, fc2))
    regions = graph.op("Transpose", image, perm=[0, 2, 3, 1])
    graph.save([regions, summary, graph.op("Softmax", dense(summary, head))])
