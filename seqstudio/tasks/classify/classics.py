"""scikit-learn's classifiers, on summary features of a recording.

Such a model can be saved only as a pickle, which runs code. So its training features are stored,
and it is fitted again, with the same seed, when it is opened.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import optimize
from sklearn import ensemble, naive_bayes, neighbors, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from seqstudio.core.jobs import Monitor, Point
from seqstudio.tasks.classify.predictor import Entrant, Lesson, Predictor, Stored
from seqstudio.tasks.classify.settings import CLASSICS
from seqstudio.tasks.classify.signals import summary

_MOST_EXAMPLES = 10_000


class ClassicModel(Predictor):
    def __init__(
        self,
        name: str,
        features: np.ndarray,
        labels: np.ndarray,
        seed: int,
        monitor: Monitor,
        sharpness: float = 1.0,
    ) -> None:
        self._name, self._features, self._labels, self.sharpness = name, features, labels, sharpness
        self._pipeline = make_pipeline(StandardScaler(), _estimator(name, len(labels), seed))
        monitor.wait_for(lambda: self._pipeline.fit(features, labels))

    def logits(self, items: Sequence[np.ndarray], monitor: Monitor) -> np.ndarray:
        return self.sharpness * self.scores(features_of(items, monitor))

    def scores(self, features: np.ndarray) -> np.ndarray:
        if self._name != "svm":
            return np.log(np.nan_to_num(self._pipeline.predict_proba(features)) + 0.01)
        margins = self._pipeline.decision_function(features)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins

    def stored(self) -> Stored:
        state = {"kind": "classic", "name": self._name, "sharpness": self.sharpness}
        return state, {"features": self._features, "labels": self._labels}


def classic_entrants(names: Sequence[str], lesson: Lesson) -> Iterator[Entrant]:
    monitor, seed, labels = lesson.monitor, lesson.settings.random_seed, lesson.truth.argmax(axis=1)
    drawn = np.random.default_rng(seed).permutation(len(labels))[:_MOST_EXAMPLES]
    if len(drawn) < len(labels):
        monitor.notice(f"The classical models learn from {len(drawn):,} of the examples.")
    kept = np.union1d(drawn, np.unique(labels, return_index=True)[1])
    features = features_of([lesson.train.examples[place].item for place in kept], monitor)
    held_out = features_of(lesson.validation.items, monitor)
    for name in names:
        lesson.begin(CLASSICS[name])
        model = ClassicModel(name, features, labels[kept].astype(np.int32), seed, monitor)
        scores = model.scores(held_out)
        model.sharpness = _sharpness(scores, lesson)
        monitor.report(Point("validation", 1, 1, 0, lesson.loss(model.sharpness * scores)))
        yield Entrant(CLASSICS[name], model, model.sharpness * scores)
        if lesson.seconds_left < 0:
            return


def features_of(items: Sequence[np.ndarray], monitor: Monitor) -> np.ndarray:
    return np.array([summary(item) for item in monitor.track(items, "Summing up the recordings")])


def _sharpness(scores: np.ndarray, lesson: Lesson) -> float:
    """Votes and margins are not probabilities. Few validation examples cannot prove certainty."""
    pull = 0.3 / len(scores)
    found = optimize.minimize_scalar(
        lambda power: lesson.loss(np.exp(power) * scores) + pull * power**2, bounds=(-2, 2)
    )
    return float(np.exp(found.x))


def _estimator(name: str, examples: int, seed: int) -> Any:
    leaf = int(np.clip(examples // 20, 2, 20))
    return {
        "svm": svm.SVC(C=10),
        "extra-trees": ensemble.ExtraTreesClassifier(200, random_state=seed),
        "forest": ensemble.RandomForestClassifier(100, random_state=seed),
        "boosting": ensemble.HistGradientBoostingClassifier(
            max_iter=60,
            max_features=0.2,
            min_samples_leaf=leaf,
            early_stopping=False,
            random_state=seed,
        ),
        "knn": neighbors.KNeighborsClassifier(min(5, examples), weights="distance"),
        "bagging": ensemble.BaggingClassifier(n_estimators=30, max_features=0.5, random_state=seed),
        "bayes": naive_bayes.GaussianNB(),
        "tree": tree.DecisionTreeClassifier(random_state=seed),
    }[name]
