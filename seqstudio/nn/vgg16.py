"""Keras's VGG16 with the ImageNet weights that torchvision trained."""

from pathlib import Path

import keras
import numpy as np
from PIL import Image
from safetensors import safe_open

SIDE = 224
MAP_SHAPE = (49, 512)

# These weights expect RGB scaled this way. Keras's `preprocess_input` is for other weights.
_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], dtype=np.float32)
_CONVOLUTIONS = [f"features.{index}" for index in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)]
_CLASSIFIER = ["pre_logits.fc1", "pre_logits.fc2", "head.fc"]


def to_pixels(photo: Image.Image) -> np.ndarray:
    """Squash the whole photo to the network's size: a crop could cut the subject off."""
    small = photo.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=3)
    return (np.asarray(small, dtype=np.float32) / 255 - _MEAN) / _DEVIATION


def load_vgg16(weights: Path, *, classifier: bool = False) -> keras.Model:
    """The 7×7×512 convolutional map or, with `classifier`, the 1,000 ImageNet probabilities."""
    network = keras.applications.VGG16(
        include_top=classifier, weights=None, input_shape=(SIDE, SIDE, 3)
    )
    layers = [layer for layer in network.layers if layer.weights]
    names = _CONVOLUTIONS + _CLASSIFIER if classifier else _CONVOLUTIONS
    with safe_open(weights, framework="numpy") as stored:
        for layer, name in zip(layers, names, strict=True):
            kernel = stored.get_tensor(f"{name}.weight")
            # PyTorch stores (out, in, rows, columns); fc1 and fc2 are stored as convolutions.
            kernel = kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel.T
            layer.kernel.assign(kernel.reshape(layer.kernel.shape))
            layer.bias.assign(stored.get_tensor(f"{name}.bias"))
    return network
