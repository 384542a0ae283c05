"""Search by meaning: captions as MiniLM's vectors, and those that are near a query's."""

from collections.abc import Sequence

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.models.downloads import all_on_disk
from seqstudio.models.loader import load
from seqstudio.models.shared import MINILM

MIN_SIMILARITY = 0.38
WIDTH = 384


def meaning_available() -> bool:
    """Whether MiniLM is on this computer. A search never downloads it."""
    return all_on_disk(MINILM.files)


def encode(texts: Sequence[str], monitor: Monitor) -> np.ndarray:
    """A vector of length 1 for each text."""
    return load(MINILM, monitor.quiet()).vectors(texts, monitor.quiet())
