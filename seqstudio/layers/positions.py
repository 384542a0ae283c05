"""The Transformer's position signal, for Keras and for CTranslate2."""

import numpy as np

MOST_POSITIONS = 1024


def sinusoids(width: int) -> np.ndarray:
    """The sinusoidal encoding of each position (Vaswani et al., 2017)."""
    angles = np.arange(MOST_POSITIONS)[:, None] * 1000.0 ** (-2 * np.arange(width // 2) / width)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)
