"""The commonest words laid out on a plane."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqstudio.core.jobs import Monitor, Partial, Progress
from seqstudio.tasks.embed.embeddings import Embeddings

_TSNE_DIMENSIONS, _PERPLEXITY = 50, 30
_EARLY_STEPS, _STEPS, _STEPS_BETWEEN_REPORTS = 125, 275, 5
_MIN_TSNE_WORDS, _MIN_FFT_WORDS = 12, 4000
_ANCHORS = 3


@dataclass(frozen=True)
class WordMap:
    """Words as points on a plane."""

    embeddings: Embeddings
    points: np.ndarray
    """Those of the commonest words."""
    axes: tuple[np.ndarray, np.ndarray] | None = None
    """For PCA: the centre, and the two directions."""

    def locate(self, indices: Sequence[int]) -> np.ndarray:
        """The points of these words, even of those too rare to be on the map."""
        return np.array([self._point(index) for index in indices]).reshape(-1, 2)

    def _point(self, index: int) -> np.ndarray:
        if index < len(self.points):
            return self.points[index]
        unit = self.embeddings.units(index)
        if self.axes:
            return (unit - self.axes[0]) @ self.axes[1]
        # t-SNE has no formula for a new word, so it goes among those most like it.
        cosines = self.embeddings.units(slice(len(self.points))) @ unit
        nearest = np.argsort(-cosines)[:_ANCHORS]
        weights = np.exp(20 * (cosines[nearest] - cosines.max()))
        return weights @ self.points[nearest] / weights.sum()


def draw_map(embeddings: Embeddings, projection: str, words: int, monitor: Monitor) -> WordMap:
    """A map of the commonest `words`, by `pca` or `tsne`, which reports it as it forms."""
    monitor.phase("Drawing the map")
    units = embeddings.units(slice(words)).astype(np.float64)
    centre = units.mean(axis=0)
    centred = units - centre
    directions = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    if projection == "pca" or len(units) < _MIN_TSNE_WORDS:
        return WordMap(embeddings, centred @ directions[:, :2], (centre, directions[:, :2]))
    return WordMap(
        embeddings, _tsne(embeddings, centred @ directions[:, :_TSNE_DIMENSIONS], monitor)
    )


def _tsne(embeddings: Embeddings, reduced: np.ndarray, monitor: Monitor) -> np.ndarray:
    from openTSNE import TSNE, affinity

    steps = 0

    def report(_step: int, _error: float, points: Any) -> None:
        nonlocal steps
        steps += _STEPS_BETWEEN_REPORTS
        monitor.check()
        monitor.report(Progress(steps / (_EARLY_STEPS + _STEPS)))
        monitor.report(Partial(WordMap(embeddings, np.array(points))))

    perplexity = min(_PERPLEXITY, (len(reduced) - 1) // 3)
    near = monitor.wait_for(
        lambda: affinity.PerplexityBasedNN(reduced, perplexity, "exact", "cosine", n_jobs=-1)
    )
    layout = TSNE(
        early_exaggeration_iter=_EARLY_STEPS,
        n_iter=_STEPS,
        negative_gradient_method="fft" if len(reduced) >= _MIN_FFT_WORDS else "bh",
        callbacks=report,
        callbacks_every_iters=_STEPS_BETWEEN_REPORTS,
        n_jobs=-1,
        random_state=0,
    )
    start = reduced[:, :2] / max(reduced[:, 0].std(), 1e-9) * 1e-4
    return np.array(layout.fit(affinities=near, initialization=start))
