"""A trained classifier of any kind: opening it, labelling with it, and scoring it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.core.wording import counted, listed
from seqstudio.data.export import Cell, Row
from seqstudio.data.labelled.examples import Examples
from seqstudio.layers.engine import import_tensorflow
from seqstudio.models.spec import Evaluation, Model
from seqstudio.models.store import StoredModel
from seqstudio.tasks.classify.metrics import decide, report_on
from seqstudio.tasks.classify.predictor import Predictor, probabilities, truth_of
from seqstudio.tasks.classify.results import (
    CLASSIFIER_FILE,
    Explained,
    Influence,
    Outline,
    Report,
    Verdict,
)
from seqstudio.tasks.classify.settings import CLASSICS, ClassifySettings

_ITEMS_AT_ONCE = 20_000
_MOST_TRIALS, _MOST_SLOW_TRIALS, _MOST_CHARACTERS_TRIED = 400, 40, 2_000_000
_LONGEST_TITLE = 2000
_PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]*|-?(0(?!\.0000)|[1-9][0-9]*)\.[0-9]*[1-9]")


@dataclass(frozen=True)
class Labelled:
    data: Examples
    classes: Sequence[str]
    labels: Sequence[str]
    probabilities: np.ndarray
    """NaN for an empty text."""

    def rows(self, whole: bool) -> Iterator[Row]:
        """With a header. If `whole`, the file's own columns come first."""
        own = ["label", *self.classes]
        taken = {name.casefold() for name in self.data.header} if whole else set()
        own = [f"predicted {name}" if name.casefold() in taken else name for name in own]
        after = bool(self.data.channels) and not whole
        yield [*(self.data.header if whole else ()), *own, *(self.data.header if after else ())]
        for example, label, shares in zip(
            self.data.examples, self.labels, self.probabilities, strict=True
        ):
            numbers = (None if np.isnan(share) else round(float(share), 4) for share in shares)
            yield [
                *map(_typed, example.cells if whole else ()),
                label,
                *numbers,
                *(example.cells if after else ()),
            ]


def _typed(cell: str | int) -> Cell:
    """A number stays one in a workbook, unless that would change how it is written, as of 007."""
    if isinstance(cell, str) and len(cell) <= 10 and _PLAIN_NUMBER.fullmatch(cell):
        return float(cell) if "." in cell else int(cell)
    return cell


class Classifier(Model[Any, Any]):
    def __init__(self, outline: Outline, predictor: Predictor) -> None:
        self.outline, self._predictor = outline, predictor

    @classmethod
    def load(cls, model: StoredModel, monitor: Monitor) -> Self:
        state = model.json(CLASSIFIER_FILE)
        outline, settings = (
            Outline.model_validate(state),
            ClassifySettings.parse(model.card().settings),
        )
        predictor = _predictor(settings, outline, state, model.weights(), monitor)
        if not outline.needs_minilm:
            trial = np.zeros((8, len(outline.channels))) if outline.channels else "a"
            if predictor.logits([trial], monitor.quiet()).shape != (1, len(outline.classes)):
                raise ModelFileError("the weights do not fit the classes")
        return cls(outline, predictor)

    def predict(self, request: Examples, monitor: Monitor) -> Labelled:
        shares = self._probabilities(request, monitor)
        texts = () if request.channels else request.items
        if empty := [place for place, text in enumerate(texts) if not text.strip()]:
            monitor.notice(f"{counted(len(empty), 'empty text')} got no label.")
            shares[empty] = np.nan
        named = zip(self._names(shares), shares, strict=True)
        labels = ["" if np.isnan(own[0]) else ", ".join(names) for names, own in named]
        return Labelled(request, self.outline.classes, labels, shares)

    def explain(self, text: str, monitor: Monitor) -> Explained:
        """A word's influence is how far the likeliest class's log-odds fall without it."""
        several, words = self.outline.multi_label, [w.span() for w in re.finditer(r"\S+", text)]
        most = _MOST_SLOW_TRIALS if self._predictor.slow else _MOST_TRIALS
        step = -(-len(words) // max(min(most, _MOST_CHARACTERS_TRIED // len(text)), 1))
        spans = [(words[i][0], words[i : i + step][-1][1]) for i in range(0, len(words), step)]
        whole = self._predictor.logits([text], monitor.quiet())
        shares = probabilities(whole, several)
        plain = Explained(shares[0].tolist(), self._names(shares)[0], ())
        monitor.report(Partial(plain))
        without = [text[:start] + text[end:] for start, end in spans]
        logits, top = (
            np.vstack([whole, self._predictor.logits(without, monitor.quiet())]),
            shares.argmax(),
        )
        rest = 0 if several else np.logaddexp.reduce(np.delete(logits, top, axis=1), axis=1)
        odds = logits[:, top] - rest
        falls = (odds[0] - odds[1:]) / max(np.abs(odds[0] - odds[1:]).max(), 0.5)
        weighed = zip(spans, falls.tolist(), strict=True)
        return plain._replace(influences=[Influence(*span, fall) for span, fall in weighed])

    def evaluate(self, data: Examples, monitor: Monitor) -> Evaluation:
        """Also reports the `Report` and the verdicts, as a partial result."""
        report, verdicts = self.judge(data, monitor)
        monitor.report(Partial((report, verdicts)))
        details = {each.name: each.model_dump(exclude={"name", "roc"}) for each in report.classes}
        return Evaluation(report.scores | {"classes": details, "confusion": report.confusion})

    def judge(self, data: Examples, monitor: Monitor) -> tuple[Report, list[Verdict]]:
        data = self._in_own_classes(data)
        shares = self._probabilities(data, monitor)
        verdicts = [
            Verdict(each.title[:_LONGEST_TITLE], each.labels, names, round(float(own.max()), 4))
            for each, names, own in zip(data.examples, self._names(shares), shares, strict=True)
        ]
        return report_on(shares, truth_of(data, self.outline.classes), self.outline), verdicts

    def _in_own_classes(self, data: Examples) -> Examples:
        own = {name.casefold(): name for name in self.outline.classes}
        if data.multi_label and not self.outline.multi_label:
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
        wanted, items = len(self.outline.channels), data.items
        if len(data.channels) != wanted:
            ours, theirs = (
                counted(n, "sensor channel") if n else "texts" for n in (wanted, len(data.channels))
            )
            raise UserError(f"The model classifies {ours}, and this data has {theirs}.")
        starts = range(0, len(items), _ITEMS_AT_ONCE)
        inner = monitor if len(starts) == 1 else monitor.quiet()
        parts = [
            self._predictor.logits(items[start : start + _ITEMS_AT_ONCE], inner)
            for start in monitor.track(starts, "Classifying")
        ]
        return probabilities(np.concatenate(parts).astype(np.float64), self.outline.multi_label)

    def _names(self, shares: np.ndarray) -> list[list[str]]:
        return [list(compress(self.outline.classes, row)) for row in decide(shares, self.outline)]


def _predictor(
    settings: ClassifySettings,
    outline: Outline,
    state: dict[str, Any],
    weights: dict[str, np.ndarray],
    monitor: Monitor,
) -> Predictor:
    if state["kind"] == "linear":
        from seqstudio.tasks.classify.linear_models import LinearModel

        return LinearModel.load(settings, state, weights)
    if state["kind"] == "classic":
        from seqstudio.tasks.classify.classics import ClassicModel

        if state["name"] not in CLASSICS:
            raise ModelFileError("the classical model is unknown")
        data = weights["features"], weights["labels"]
        return ClassicModel(state["name"], *data, settings.random_seed, monitor, state["sharpness"])
    if state["kind"] not in ("bag-mlp", "words", "sensor-network"):
        raise ModelFileError("the kind of classifier is unknown")
    import_tensorflow(monitor)
    from seqstudio.tasks.classify.sensor_networks import SensorModel
    from seqstudio.tasks.classify.text_networks import load_text_network

    if outline.channels:
        return SensorModel.load(settings, state, weights, len(outline.classes))
    return load_text_network(settings, state, weights, len(outline.classes), outline.multi_label)
