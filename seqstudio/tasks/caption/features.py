"""Photos to VGG16 features, cached on disk by content so that each photo is encoded once."""

from pathlib import Path

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic, content_hash, stored
from seqstudio.library.downloads import is_current
from seqstudio.library.networks import VGG16
from seqstudio.library.resident import Resident
from seqstudio.nn import vgg16
from seqstudio.readers.files import require_file
from seqstudio.readers.images import read_photo

ENCODER = Resident(vgg16.Vgg16, VGG16)


def encode(photo: Path, monitor: Monitor) -> np.ndarray:
    # One at a time: a batch is only 5% faster on a CPU, and would make Stop wait.
    pixels = vgg16.to_pixels(read_photo(photo, vgg16.SIDE))
    return ENCODER.get(monitor).features(pixels).astype(np.float16)


def cached(photo: Path, monitor: Monitor) -> Path:
    """The file that holds the photo's features, computed now if its content or VGG16 is new."""
    require_file(photo)
    digest = content_hash(photo)
    path = stored("cache", "vgg16-features", digest[:2]) / f"{digest}.npy"
    if not is_current(path, VGG16, monitor):
        features = encode(photo, monitor.quiet())
        with atomic(path) as scratch:
            np.save(scratch, features)
    return path
