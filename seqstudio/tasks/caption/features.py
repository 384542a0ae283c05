"""Photos to VGG16 maps, cached on disk by content so that each photo is encoded once."""

import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic, content_hash, stored
from seqstudio.library.downloads import VGG16, fetch
from seqstudio.nn import vgg16
from seqstudio.readers.files import require_file
from seqstudio.readers.images import read_photo


class PhotoEncoder:
    """One VGG16 for the whole process, loaded when the first photo needs it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._run: Callable[[np.ndarray], tf.Tensor] | None = None

    def load(self, monitor: Monitor) -> Callable[[np.ndarray], tf.Tensor]:
        if self._run is None:
            weights = fetch(VGG16, monitor)
            with self._lock:
                if self._run is None:
                    network = vgg16.load_vgg16(weights)
                    pixels = tf.TensorSpec((1, vgg16.SIDE, vgg16.SIDE, 3))
                    self._run = tf.function(network, autograph=False).get_concrete_function(pixels)
        return self._run

    def encode(self, photo: Path, monitor: Monitor) -> np.ndarray:
        # One at a time: a batch is only 5% faster on a CPU, and would make Stop wait.
        pixels = vgg16.to_pixels(read_photo(photo, vgg16.SIDE))
        features = self.load(monitor)(tf.constant(pixels[None]))
        return np.asarray(features, dtype=np.float16).reshape(vgg16.MAP_SHAPE)

    def cached(self, photo: Path, monitor: Monitor) -> Path:
        """The file that holds the photo's map, computed now if its content is new."""
        require_file(photo)
        digest = content_hash(photo)
        path = stored("cache", "vgg16", digest[:2]) / f"{digest}.npy"
        if not path.exists():
            features = self.encode(photo, monitor)
            with atomic(path) as scratch:
                np.save(scratch, features)
        return path


ENCODER = PhotoEncoder()
