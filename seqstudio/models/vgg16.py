"""VGG16 in Keras, with the ImageNet weights that torchvision trained."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from keras import ops
from PIL import Image
from scipy.sparse import csr_array
from scipy.special import softmax

from seqstudio.core.paths import resource
from seqstudio.layers.compiled import floats, graph
from seqstudio.layers.network import Block, Tensor
from seqstudio.layers.pretrained import Fixed
from seqstudio.layers.winograd import Convolution
from seqstudio.models.weights import map_safetensors

SIDE = 224
REGIONS, CHANNELS, SUMMARY = 49, 512, 4096
FEATURES = REGIONS * CHANNELS + SUMMARY
"""The last convolutional map, 7 × 7 regions, and then the fc2 layer's summary of it."""

# These weights expect RGB scaled this way. Keras's `preprocess_input` is for other weights.
_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], dtype=np.float32)
_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
# With few channels or few pixels, the plain convolution is the quicker.
_WINOGRAD_LAYERS = range(7, 22)
_CLASSIFIER = ["pre_logits.fc1", "pre_logits.fc2", "head.fc"]
_UNITS_AT_ONCE = 64


def to_pixels(photo: Image.Image) -> np.ndarray:
    """Squash the whole photo to the network's size: a crop could cut the subject off."""
    small = photo.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=3)
    return (np.asarray(small, dtype=np.float32) / 255 - _MEAN) / _DEVIATION


@cache
def class_names() -> list[str]:
    return resource("imagenet-classes.txt").read_text("utf-8").splitlines()


class _Layer(Block):
    def __init__(self, stored: Mapping[str, np.ndarray], number: int) -> None:
        super().__init__()
        # PyTorch stores (out, in, rows, columns).
        kernel = stored[f"features.{number}.weight"].transpose(2, 3, 1, 0)
        self.kernel = (Convolution if number in _WINOGRAD_LAYERS else Fixed)(kernel)
        self.bias = Fixed(stored[f"features.{number}.bias"])

    def run(self, image: Tensor) -> Tensor:
        if isinstance(self.kernel, Convolution):
            found = self.kernel.run(image[0])[None]
        else:
            found = ops.conv(image, self.kernel.array, padding="same")
        return ops.relu(found + self.bias.array)


class Vgg16:
    def __init__(self, weights: Path) -> None:
        stored = map_safetensors(weights)
        self._blocks = [[_Layer(stored, number) for number in block] for block in _BLOCKS]
        self._dense = [_read_dense(stored, name) for name in _CLASSIFIER]
        self._convolve = graph(self._map, floats(1, SIDE, SIDE, 3))

    def features(self, pixels: np.ndarray) -> np.ndarray:
        regions = np.asarray(self._convolve(pixels[None])).reshape(REGIONS, CHANNELS)
        fc1 = self._layer(0, regions.T.ravel()).clip(0)  # It takes the map channel by channel.
        return np.append(regions, self._layer(1, fc1).clip(0))

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(self._layer(2, features[-SUMMARY:].astype(np.float32)))

    def _map(self, image: Tensor) -> Tensor:
        for block in self._blocks:
            for layer in block:
                image = layer.run(image)
            image = ops.max_pool(image, 2)
        return image

    def _layer(self, index: int, inputs: np.ndarray) -> np.ndarray:
        """Most inputs are zero, and reading their weights would take most of the time."""
        kernel, bias = self._dense[index]
        return (csr_array(inputs[None]) @ kernel)[0] + bias


def _read_dense(stored: Mapping[str, np.ndarray], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Turned to (inputs, outputs) a few units at a time, which stay in the processor's cache."""
    source, bias = stored[f"{name}.weight"], stored[f"{name}.bias"]
    kernel = np.empty((np.prod(source.shape[1:]), len(bias)), np.float32)
    for start in range(0, len(bias), _UNITS_AT_ONCE):
        units = slice(start, min(start + _UNITS_AT_ONCE, len(bias)))
        kernel[:, units] = source[units].reshape(-1, len(kernel)).T
    return kernel, bias.copy()
