"""The three kinds of fitted classifier, and opening a stored one. None needs TensorFlow."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqstudio.core.errors import ModelFileError
from seqstudio.core.executor import run_in_worker
from seqstudio.core.jobs import Monitor
from seqstudio.models import loader
from seqstudio.models.shared import MINILM
from seqstudio.models.store import StoredModel
from seqstudio.tasks.classify.features import (
    FIRST_WORD,
    BagOfWords,
    Encoder,
    SensorWindows,
    Stored,
    Weights,
    WordSequences,
    network_inputs,
    strip_html,
    summary_features,
)
from seqstudio.tasks.classify.results import CLASSIFIER_FILE
from seqstudio.tasks.classify.settings import CLASSICS, SENSOR_NETWORKS, ClassifySettings

_BATCH_ROWS = 256


class Predictor(ABC):
    """A fitted model, from texts or recordings to logits."""

    @abstractmethod
    def logits(self, items: Sequence[Any], monitor: Monitor) -> np.ndarray:
        """An array of (items, classes)."""

    @abstractmethod
    def stored(self) -> Stored: ...


@dataclass
class LinearPredictor(Predictor):
    """Logistic regression on a bag of words, on MiniLM's sentence vectors, or on both."""

    settings: ClassifySettings
    bag: BagOfWords | None
    weights: dict[str, np.ndarray]
    """Those for the `words`, for the `sentences`, or both. The last row of each is the bias."""

    def logits(self, items: Sequence[str], monitor: Monitor) -> np.ndarray:
        rows = {}
        if self.bag:
            rows["words"] = self.bag.transform(items, monitor)
        if "sentences" in self.weights:
            rows["sentences"] = sentence_vectors(items, self.settings, monitor)
        return np.sum([linear_logits(rows[key], self.weights[key]) for key in rows], axis=0)

    def stored(self) -> Stored:
        state, idf = self.bag.stored() if self.bag else ({}, {})
        state |= {"kind": "linear", "needs_minilm": "sentences" in self.weights}
        return state, self.weights | idf


def linear_logits(rows: Any, weights: np.ndarray) -> np.ndarray:
    """The logits of sparse or dense rows, given weights whose last row is the bias."""
    return np.asarray(rows @ weights[:-1] + weights[-1])


def sentence_vectors(
    texts: Sequence[str], settings: ClassifySettings, monitor: Monitor
) -> np.ndarray:
    """MiniLM's vectors. It reads texts as they are written, so only HTML is removed."""
    cleaned = [strip_html(text, settings) for text in texts]
    return loader.load(MINILM, monitor).vectors(cleaned, monitor)


@dataclass
class ClassicPredictor(Predictor):
    """One of scikit-learn's classifiers, on the summary features of recordings.

    It can be saved only as a pickle, which runs code. So its training features are stored, and it
    is fitted again, with the same seed, when it is opened.
    """

    name: str
    features: np.ndarray
    labels: np.ndarray
    pipeline: Any
    inverse_temperature: float = 1.0

    def logits(self, items: Sequence[np.ndarray], monitor: Monitor) -> np.ndarray:
        return self.inverse_temperature * self.scores(summary_features(items, monitor))

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Log votes or margins, which are logits once they are calibrated."""
        if self.name != "svm":
            return np.log(np.nan_to_num(self.pipeline.predict_proba(features)) + 0.01)
        margins = self.pipeline.decision_function(features)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins

    def stored(self) -> Stored:
        state = {"kind": "classic", "name": self.name, "sharpness": self.inverse_temperature}
        return state, {"features": self.features, "labels": self.labels}


def fit_classic(
    name: str, features: np.ndarray, labels: np.ndarray, seed: int, monitor: Monitor
) -> ClassicPredictor:
    """The classical model of that name, fitted and not yet calibrated."""
    from sklearn import ensemble, naive_bayes, neighbors, svm, tree
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    estimator = {
        "svm": svm.SVC(C=10),
        "extra-trees": ensemble.ExtraTreesClassifier(200, random_state=seed),
        "forest": ensemble.RandomForestClassifier(100, random_state=seed),
        "boosting": ensemble.HistGradientBoostingClassifier(
            max_iter=60,
            max_features=0.2,
            min_samples_leaf=int(np.clip(len(labels) // 20, 2, 20)),
            early_stopping=False,
            random_state=seed,
        ),
        "knn": neighbors.KNeighborsClassifier(min(5, len(labels)), weights="distance"),
        "bagging": ensemble.BaggingClassifier(n_estimators=30, max_features=0.5, random_state=seed),
        "bayes": naive_bayes.GaussianNB(),
        "tree": tree.DecisionTreeClassifier(random_state=seed),
    }[name]
    pipeline = make_pipeline(StandardScaler(), estimator)
    monitor.wait_for(lambda: pipeline.fit(features, labels))
    return ClassicPredictor(name, features, labels, pipeline)


@dataclass
class NeuralPredictor(Predictor):
    """A network's graph, in Keras during training and in ONNX Runtime after it."""

    encoder: Encoder
    graph: Callable[..., list[np.ndarray]]
    weights: dict[str, np.ndarray]

    def logits(self, items: Sequence[Any], monitor: Monitor) -> np.ndarray:
        return self.logits_of_rows(self.encoder.transform(items, monitor), monitor)

    def logits_of_rows(self, rows: Any, monitor: Monitor) -> np.ndarray:
        batches = monitor.quiet().track(batch_slices(rows), "Classifying")
        return np.concatenate([self.graph(*network_inputs(rows[each]))[0] for each in batches])

    def stored(self) -> Stored:
        state, idf = self.encoder.stored()
        return state, self.weights | idf


def batch_slices(rows: Any) -> list[slice]:
    """The batches in which a network predicts these rows."""
    return [slice(start, start + _BATCH_ROWS) for start in range(0, rows.shape[0], _BATCH_ROWS)]


def load_predictor(model: StoredModel, state: Mapping[str, Any], monitor: Monitor) -> Predictor:
    """A stored model's predictor. `state` is its parsed `CLASSIFIER_FILE`."""
    settings, weights = ClassifySettings.parse(model.card().settings), model.weights()
    if state["kind"] == "linear":
        bag = BagOfWords(settings, state["terms"], weights["idf"]) if "words" in weights else None
        if bag and weights["words"].shape[:-1] != (bag.width + 1,):
            raise ModelFileError("the weights do not fit the terms")
        if not bag and "sentences" not in weights:
            raise ModelFileError("there are no weights")
        own = {key: weights[key].astype(np.float32) for key in weights.keys() - {"idf"}}
        return LinearPredictor(settings, bag, own)
    if state["kind"] == "classic":
        if state["name"] not in CLASSICS:
            raise ModelFileError("the classical model is unknown")
        data = weights["features"], weights["labels"]
        fit = partial(fit_classic, state["name"], *data, settings.random_seed)
        # A command has no window to hold up, and a worker would double its time.
        classic = run_in_worker(fit, monitor) if monitor.beside_a_window else fit(monitor)
        classic.inverse_temperature = state["sharpness"]
        return classic
    from seqstudio.models.onnx import open_graphs

    encoder = _load_encoder(settings, state, weights)
    own = {key: array for key, array in weights.items() if key != "idf"}
    # ONNX Runtime's threads would race to add up the terms of one row.
    threads = 1 if isinstance(encoder, BagOfWords) else 0
    graphs = open_graphs(model, stored_network, monitor, own, threads)
    return NeuralPredictor(encoder, graphs["logits"], own)


def stored_network(model: StoredModel) -> Any:
    """A stored model's Keras network, without its weights. Only a worker process calls this."""
    from seqstudio.tasks.classify.networks import build_network

    settings, state = ClassifySettings.parse(model.card().settings), model.json(CLASSIFIER_FILE)
    weights = model.weights()
    encoder, table = _load_encoder(settings, state, weights), None
    if isinstance(encoder, WordSequences):
        width = weights["embedding.embeddings"].shape[-1]
        table = np.zeros((FIRST_WORD + len(encoder.words), width), np.float32)
    return build_network(settings, encoder, table, len(state["classes"]), state["multi_label"])


def _load_encoder(
    settings: ClassifySettings, state: Mapping[str, Any], weights: Weights
) -> Encoder:
    if state["kind"] == "bag-mlp":
        return BagOfWords(settings, state["terms"], weights["idf"])
    if state["kind"] == "words":
        return WordSequences(settings, state["words"], int(state["length"]))
    if state["kind"] == "sensor-network" and state["name"] in SENSOR_NETWORKS:
        return SensorWindows(state["name"], int(state["length"]), np.array(state["scaler"]))
    raise ModelFileError("the kind of classifier is unknown")
