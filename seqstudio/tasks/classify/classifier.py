"""A trained classifier of any kind: labelling with it, explaining a label, and scoring it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.core.wording import counted, listed
from seqstudio.data.export import Cell, Row
from seqstudio.data.labelled.examples import Examples
from seqstudio.models.spec import Evaluation, Model
from seqstudio.models.store import StoredModel
from seqstudio.tasks.classify.predictors import Predictor, load_predictor
from seqstudio.tasks.classify.results import (
    CLASSIFIER_FILE,
    ClassifierInfo,
    ClassScores,
    Prediction,
    Report,
)

_CHUNK_ITEMS = 20_000
# An explanation labels the text once without each span of it.
_MAX_SPANS, _MAX_MINILM_SPANS, _MAX_EXPLAINED_CHARACTERS = 400, 40, 2_000_000
_MAX_TITLE = 2000
_ROC_POINTS = 120
_PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]*|-?(0(?!\.0000)|[1-9][0-9]*)\.[0-9]*[1-9]")


@dataclass(frozen=True)
class Labelled:
    """Examples with their predicted labels."""

    data: Examples
    classes: Sequence[str]
    labels: Sequence[str]
    probabilities: np.ndarray
    """NaN for an empty text."""

    def rows(self, whole: bool) -> Iterator[Row]:
        """A table with a header. If `whole`, the file's own columns come first."""
        before = self.data.header if whole else ()
        after = self.data.header if self.data.channels and not whole else ()
        taken = {name.casefold() for name in before}
        names = (f"predicted {n}" if n.casefold() in taken else n for n in ("label", *self.classes))
        yield [*before, *names, *after]
        for example, label, probs in zip(
            self.data.examples, self.labels, self.probabilities, strict=True
        ):
            own = [label, *(None if np.isnan(p) else round(float(p), 4) for p in probs)]
            if whole:
                yield [*map(_typed, example.cells), *own]
            else:
                yield [*own, *example.cells] if after else own


def _typed(cell: str | int) -> Cell:
    """A cell as a number, unless that would change how it is written, as of 007."""
    if isinstance(cell, str) and len(cell) <= 10 and _PLAIN_NUMBER.fullmatch(cell):
        return float(cell) if "." in cell else int(cell)
    return cell


class Explanation(NamedTuple):
    """A text's labels, and the words that drove them."""

    probabilities: Sequence[float]
    labels: Sequence[str]
    influences: Sequence[tuple[int, int, float]]
    """Spans of the text, each with its weight: from -1, against the likeliest class, to 1."""


@dataclass(frozen=True)
class ClassifierEvaluation(Evaluation):
    """A classifier's scores, with those of each class and its answer to each example."""

    report: Report
    predictions: Sequence[Prediction]


class Classifier(Model[Examples, Labelled]):
    """A predictor with the names of its classes."""

    def __init__(self, info: ClassifierInfo, predictor: Predictor) -> None:
        self.info, self._predictor = info, predictor

    @classmethod
    def load(cls, model: StoredModel, monitor: Monitor) -> Self:
        state = model.json(CLASSIFIER_FILE)
        info = ClassifierInfo.model_validate(state)
        predictor = load_predictor(model, state, monitor)
        if not info.needs_minilm:
            trial = np.zeros((8, len(info.channels))) if info.channels else "a"
            if predictor.logits([trial], monitor.quiet()).shape != (1, len(info.classes)):
                raise ModelFileError("the weights do not fit the classes")
        return cls(info, predictor)

    def predict(self, request: Examples, monitor: Monitor) -> Labelled:
        probs = self._probabilities(request, monitor)
        labels = [", ".join(names) for names in self._labels(probs)]
        texts = () if request.channels else request.items
        if empty := [index for index, text in enumerate(texts) if not text.strip()]:
            monitor.notice(f"{counted(len(empty), 'empty text')} got no label.")
        for index in empty:
            probs[index], labels[index] = np.nan, ""
        return Labelled(request, self.info.classes, labels, probs)

    def explain(self, text: str, monitor: Monitor) -> Explanation:
        """Label a text, and weigh each word by how far the top log-odds fall without it."""
        whole = self._predictor.logits([text], monitor.quiet())
        probs = probabilities(whole, self.info.multi_label)
        plain = Explanation(probs[0].tolist(), self._labels(probs)[0], ())
        monitor.report(Partial(plain))
        words = [word.span() for word in re.finditer(r"\S+", text)]
        limit = _MAX_MINILM_SPANS if self.info.needs_minilm else _MAX_SPANS
        step = math.ceil(len(words) / max(min(limit, _MAX_EXPLAINED_CHARACTERS // len(text)), 1))
        spans = [(words[i][0], words[i : i + step][-1][1]) for i in range(0, len(words), step)]
        without = [text[:start] + text[end:] for start, end in spans]
        logits = np.vstack([whole, self._predictor.logits(without, monitor.quiet())])
        odds = logits[:, probs.argmax()]
        if not self.info.multi_label:
            odds = odds - np.logaddexp.reduce(np.delete(logits, probs.argmax(), axis=1), axis=1)
        falls = odds[0] - odds[1:]
        weights = (falls / max(np.abs(falls).max(), 0.5)).tolist()
        influences = [(*span, weight) for span, weight in zip(spans, weights, strict=True)]
        return plain._replace(influences=influences)

    def evaluate(self, data: Examples, monitor: Monitor) -> ClassifierEvaluation:
        data = self._in_own_classes(data)
        probs = self._probabilities(data, monitor)
        predictions = [
            Prediction(each.title[:_MAX_TITLE], each.labels, names, round(float(own.max()), 4))
            for each, names, own in zip(data.examples, self._labels(probs), probs, strict=True)
        ]
        report = report_on(probs, targets_of(data, self.info.classes), self.info)
        classes = {each.name: each.model_dump(exclude={"name", "roc"}) for each in report.classes}
        scores = report.scores | {"classes": classes, "confusion": report.confusion}
        return ClassifierEvaluation(scores, report, predictions)

    def _in_own_classes(self, data: Examples) -> Examples:
        own = {name.casefold(): name for name in self.info.classes}
        if data.multi_label and not self.info.multi_label:
            raise UserError("The file has several labels for an example, and the model gives one.")
        if unknown := [name for name in data.classes if name.casefold() not in own]:
            raise UserError(
                f"The model has no class {listed(f'“{name}”' for name in unknown)}. It knows "
                f"{listed(own.values(), most=12)}. Use those names in the file."
            )
        respelled = (
            e._replace(labels=tuple(own[n.casefold()] for n in e.labels)) for e in data.examples
        )
        return replace(data, examples=list(respelled))

    def _probabilities(self, data: Examples, monitor: Monitor) -> np.ndarray:
        wanted, items = len(self.info.channels), data.items
        if len(data.channels) != wanted:
            ours, theirs = (
                counted(n, "sensor channel") if n else "texts" for n in (wanted, len(data.channels))
            )
            raise UserError(f"The model classifies {ours}, and this data has {theirs}.")
        starts = range(0, len(items), _CHUNK_ITEMS)
        inner = monitor if len(starts) == 1 else monitor.quiet()
        logits = [
            self._predictor.logits(items[start : start + _CHUNK_ITEMS], inner)
            for start in monitor.track(starts, "Classifying")
        ]
        return probabilities(np.concatenate(logits).astype(np.float64), self.info.multi_label)

    def _labels(self, probs: np.ndarray) -> list[list[str]]:
        return [list(compress(self.info.classes, row)) for row in decide(probs, self.info)]


def targets_of(data: Examples, classes: Sequence[str]) -> np.ndarray:
    """The labels as ones and zeros: (examples, classes)."""
    columns = {name: column for column, name in enumerate(classes)}
    targets = np.zeros((len(data.examples), len(classes)), np.float32)
    for row, example in enumerate(data.examples):
        targets[row, [columns[label] for label in example.labels]] = 1
    return targets


def probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    """The softmax of each row or, with several labels, the sigmoid of each logit."""
    if multi_label:
        return np.exp(-np.logaddexp(0, -logits))
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


def decide(probs: np.ndarray, info: ClassifierInfo) -> np.ndarray:
    """Which labels each example gets."""
    if info.multi_label:
        return probs >= np.array(info.thresholds)
    return np.arange(probs.shape[1]) == probs.argmax(axis=1)[:, None]


def log_loss(probs: np.ndarray, targets: np.ndarray, multi_label: bool) -> float:
    """The mean cross-entropy in nats, of an example or, with several labels, of a label."""
    right = np.where(targets > 0, probs, 1 - probs) if multi_label else (probs * targets).sum(1)
    return float(-np.log(np.maximum(right, 1e-7)).mean(dtype=np.float64))


def report_on(probs: np.ndarray, targets: np.ndarray, info: ClassifierInfo) -> Report:
    """The scores of these probabilities, beside those of always giving the commonest answer."""
    from sklearn.metrics import confusion_matrix, f1_score

    true, chosen = targets > 0, decide(probs, info)
    priors = np.broadcast_to(info.priors, probs.shape)
    majority = priors > 0.5 if info.multi_label else decide(priors, info)
    columns = range(len(info.classes))
    classes = [
        _class_scores(info.classes[c], probs[:, c], true[:, c], chosen[:, c]) for c in columns
    ]
    present = [c for c in columns if classes[c].examples] or columns
    baseline_f1 = [f1_score(true[:, c], majority[:, c], zero_division=0) for c in present]
    aucs = [each.auc for each in classes if each.auc is not None]
    scores = {
        "accuracy": float((chosen == true).all(axis=1).mean()),
        "f1": float(np.mean([classes[c].f1 for c in present])),
        "auc": float(np.mean(aucs)) if aucs else None,
        "log_loss": log_loss(probs, targets, info.multi_label),
        "baseline_accuracy": float((majority == true).all(axis=1).mean()),
        "baseline_f1": float(np.mean(baseline_f1)),
        "baseline_log_loss": log_loss(priors, targets, info.multi_label),
        "examples": len(targets),
    }
    if info.multi_label:
        tables = [confusion_matrix(true[:, c], chosen[:, c], labels=[True, False]) for c in columns]
        confusion = np.reshape(tables, (-1, 4))
    else:
        confusion = confusion_matrix(true.argmax(axis=1), chosen.argmax(axis=1), labels=columns)
    return Report(scores=scores, classes=classes, confusion=confusion.tolist())


def _class_scores(
    name: str, probs: np.ndarray, true: np.ndarray, chosen: np.ndarray
) -> ClassScores:
    from sklearn.metrics import auc, precision_recall_fscore_support, roc_curve

    area, roc = None, []
    if 0 < true.sum() < len(true):
        curve = np.column_stack(roc_curve(true, probs)[:2])
        kept = np.unique(np.linspace(0, len(curve) - 1, _ROC_POINTS).round().astype(int))
        area, roc = auc(*curve.T), curve[kept].round(4).tolist()
    precision, recall, f1, _ = precision_recall_fscore_support(
        true, chosen, average="binary", zero_division=0
    )
    return ClassScores(
        name=name, precision=precision, recall=recall, f1=f1, auc=area, examples=true.sum(), roc=roc
    )
