"""Photos to VGG16 features, cached on disk by content so that each photo is encoded once."""

from pathlib import Path

import numpy as np

from seqstudio.core import cache
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.data.files import require_file
from seqstudio.data.images import read_photo
from seqstudio.models import vgg16
from seqstudio.models.loader import load
from seqstudio.models.pinned import VGG16
from seqstudio.tasks.caption.ready import VGG16 as ENCODER


def load_vgg16(monitor: Monitor) -> vgg16.Vgg16:
    return vgg16.Vgg16(VGG16.path)


def encode(photo: Path, monitor: Monitor) -> np.ndarray:
    # One at a time: a batch is only 5% faster on a CPU, and would make Stop wait.
    pixels = vgg16.to_pixels(read_photo(photo, vgg16.SIDE))
    return load(ENCODER, monitor).features(pixels).astype(np.float16)


def cached(photo: Path, monitor: Monitor) -> Path:
    """The file that holds the photo's features, computed now if its content or VGG16 is new."""
    require_file(photo)
    key = ("features", ENCODER.key, content_hash(photo))
    return (
        cache.cached(key, lambda new: np.save(new / "features.npy", encode(photo, monitor.quiet())))
        / "features.npy"
    )
