"""The commonest words laid out on a plane."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqstudio.core.jobs import Monitor, Partial, Progress
from seqstudio.tasks.embed.space import Space

_TSNE_DIMENSIONS, _PERPLEXITY = 50, 30
_EARLY_STEPS, _STEPS, _STEPS_BETWEEN_REPORTS = 125, 275, 5
_LEAST_WORDS_FOR_TSNE, _LEAST_WORDS_FOR_FFT = 12, 4000
_ANCHORS = 3


@dataclass(frozen=True)
class WordMap:
    space: Space
    points: np.ndarray
    """Of the space's first words."""
    axes: tuple[np.ndarray, np.ndarray] | None = None
    """For PCA: the centre, and the two directions."""

    def locate(self, places: Sequence[int]) -> np.ndarray:
        """Rarer words than those on the map get a point too."""
        return np.array([self._point(place) for place in places]).reshape(-1, 2)

    def _point(self, place: int) -> np.ndarray:
        if place < len(self.points):
            return self.points[place]
        unit = self.space.units(place)
        if self.axes:
            return (unit - self.axes[0]) @ self.axes[1]
        # t-SNE has no formula for a new word, so it goes among those most like it.
        cosines = self.space.units(slice(len(self.points))) @ unit
        nearest = np.argsort(-cosines)[:_ANCHORS]
        weights = np.exp(20 * (cosines[nearest] - cosines.max()))
        return weights @ self.points[nearest] / weights.sum()


def draw_map(space: Space, projection: str, words: int, monitor: Monitor) -> WordMap:
    """t-SNE reports the map as it forms."""
    monitor.phase("Drawing the map")
    units = space.units(slice(words)).astype(np.float64)
    centre = units.mean(axis=0)
    centred = units - centre
    directions = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    if projection == "pca" or len(units) < _LEAST_WORDS_FOR_TSNE:
        return WordMap(space, centred @ directions[:, :2], (centre, directions[:, :2]))
    return WordMap(space, _tsne(space, centred @ directions[:, :_TSNE_DIMENSIONS], monitor))


def _tsne(space: Space, reduced: np.ndarray, monitor: Monitor) -> np.ndarray:
    from openTSNE import TSNE, affinity

    steps = 0

    def report(_step: int, _error: float, points: Any) -> None:
        nonlocal steps
        steps += _STEPS_BETWEEN_REPORTS
        monitor.check()
        monitor.report(Progress(steps / (_EARLY_STEPS + _STEPS)))
        monitor.report(Partial(WordMap(space, np.array(points))))

    perplexity = min(_PERPLEXITY, (len(reduced) - 1) // 3)
    near = monitor.wait_for(
        lambda: affinity.PerplexityBasedNN(reduced, perplexity, "exact", "cosine", n_jobs=-1)
    )
    layout = TSNE(
        early_exaggeration_iter=_EARLY_STEPS,
        n_iter=_STEPS,
        negative_gradient_method="fft" if len(reduced) >= _LEAST_WORDS_FOR_FFT else "bh",
        callbacks=report,
        callbacks_every_iters=_STEPS_BETWEEN_REPORTS,
        n_jobs=-1,
        random_state=0,
    )
    start = reduced[:, :2] / max(reduced[:, 0].std(), 1e-9) * 1e-4
    return np.array(layout.fit(affinities=near, initialization=start))
