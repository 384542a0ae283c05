"""How unlike a captioner's training photos a photo is: its error of reconstruction by PCA."""

import base64
import json
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from seqstudio.models.vgg16 import CLASSES, SUMMARY

NOVELTY_FILE = "novelty.json"
MOST_PHOTOS = 3000
"""More training photos than this hardly change the detector."""

_COMPONENTS, _PHOTOS_PER_COMPONENT, _FOLDS = 32, 4, 5
_UNUSUAL_SHARE, _OUTSIDE_SHARE = 0.10, 0.045
# The photos of a narrow collection lie so close together that no share of them need be doubted.
_LEAST_LIMITS = 0.5, 0.6
_LEAST_SCALE = 0.003
_WIDTH = CLASSES + SUMMARY


class Novelty(IntEnum):
    """Where a photo lies beside the training photos."""

    FAMILIAR = 0
    UNUSUAL = 1
    OUTSIDE = 2


def photo_vectors(features: np.ndarray, class_probs: np.ndarray) -> np.ndarray:
    """For each photo, its classes and VGG16's summary of it, as two parts of length 1."""
    # The root lets the unlikely classes count too.
    parts = class_probs**0.25, features[:, -SUMMARY:].astype(np.float32)
    return np.hstack([x / np.linalg.norm(x, axis=1, keepdims=True).clip(min=1e-9) for x in parts])


@dataclass(frozen=True)
class NoveltyDetector:
    """A summary of the training photos."""

    mean: np.ndarray
    scale: np.ndarray
    components: np.ndarray
    limits: np.ndarray
    """The errors above which a photo is unusual, and outside."""
    class_shares: np.ndarray
    """The mean probability of each of ImageNet's classes."""

    @classmethod
    def fit(cls, vectors: np.ndarray, class_probs: np.ndarray) -> Self:
        """The detector for these photos. Its limits are set on photos held out in turn."""
        folds = np.arange(len(vectors)) % _FOLDS
        errors = [
            _errors(vectors[folds == fold], *_pca(vectors[folds != fold]))
            for fold in range(min(_FOLDS, len(vectors)) if len(vectors) > 1 else 0)
        ]
        shares = 1 - np.array([_UNUSUAL_SHARE, _OUTSIDE_SHARE])
        held_out = np.concatenate(errors) if errors else np.zeros(1)
        limits = np.quantile(held_out, shares).clip(min=_LEAST_LIMITS)
        return cls(*_pca(vectors), limits, class_probs.mean(axis=0))

    def __call__(self, vector: np.ndarray) -> Novelty:
        [error] = _errors(vector[None], self.mean, self.scale, self.components)
        return Novelty(int((error > self.limits).sum()))

    def to_json(self) -> str:
        arrays = {name: array.astype("<f2").tobytes() for name, array in vars(self).items()}
        return json.dumps({name: base64.b64encode(data).decode() for name, data in arrays.items()})

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)

        def array(name: str, *shape: int) -> np.ndarray:
            return np.frombuffer(base64.b64decode(stored[name]), "<f2").astype("f").reshape(shape)

        return cls(
            array("mean", _WIDTH),
            array("scale", _WIDTH),
            array("components", -1, _WIDTH),
            array("limits", 2),
            array("class_shares", CLASSES),
        )


def _pca(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from sklearn.utils.extmath import randomized_svd

    # Scaled, so that what the training photos never show counts most.
    mean, scale = vectors.mean(axis=0), vectors.std(axis=0) + _LEAST_SCALE
    count = int(np.clip(len(vectors) // _PHOTOS_PER_COMPONENT, 1, _COMPONENTS))
    return mean, scale, randomized_svd((vectors - mean) / scale, count, random_state=0)[2]


def _errors(
    vectors: np.ndarray, mean: np.ndarray, scale: np.ndarray, components: np.ndarray
) -> np.ndarray:
    scaled = (vectors - mean) / scale
    return np.square(scaled - scaled @ components.T @ components).mean(axis=1)
