"""Fitting the candidates of a run: linear models, classical sensor models and networks."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Event, Monitor, Phase, Point
from seqstudio.core.wording import duration
from seqstudio.data.dataset import Batch, Split
from seqstudio.data.labelled.examples import Examples
from seqstudio.data.vectors import VectorReading
from seqstudio.models import loader
from seqstudio.models.shared import MINILM
from seqstudio.models.spec import Scores
from seqstudio.models.word_vectors import open_vectors
from seqstudio.tasks.classify.classifier import log_loss, probabilities, targets_of
from seqstudio.tasks.classify.features import (
    FIRST_WORD,
    MAX_WORDS,
    BagOfWords,
    Encoder,
    SensorWindows,
    WordSequences,
    network_inputs,
    summary_features,
)
from seqstudio.tasks.classify.predictors import (
    LinearPredictor,
    NeuralPredictor,
    Predictor,
    batch_slices,
    fit_classic,
    linear_logits,
    sentence_vectors,
)
from seqstudio.tasks.classify.settings import TITLES, ClassifySettings
from seqstudio.training.checkpoints import Checkpoint, CheckpointStore, NestedCheckpointStore
from seqstudio.training.runs import DivergedError
from seqstudio.training.task import DataLoaders

_MAX_LINEAR_TERMS, _MAX_LINEAR_WEIGHTS, _MAX_MLP_TERMS = 200_000, 1_500_000, 30_000
# Values of scikit-learn's C, for rows of length 1. Each fit starts from the one before.
_C_PATH = (0.3, 1.5, 7, 30, 150, 1000)
_LBFGS = {"maxiter": 40, "ftol": 1e-4, "maxcor": 6}
_TIMED_TEXTS = 40
_MAX_CLASSIC_EXAMPLES = 10_000
# Classifiers overfit within a few passes, so the rate must fall by then.
_DEFAULT_EPOCHS, _MIN_STEPS = 6, 400
_CLOCK = "clock"


@dataclass(frozen=True)
class Candidate:
    """A fitted model, with its logits on the validation data."""

    title: str
    predictor: Predictor
    logits: np.ndarray


class TrainingContext:
    """The data, settings and clock that a run's candidates share. Their curves are joined up."""

    def __init__(
        self,
        split: Split[Examples],
        settings: ClassifySettings,
        monitor: Monitor,
        checkpoints: CheckpointStore,
    ) -> None:
        self.train, self.validation, self.settings = split.train, split.validation, settings
        self.classes, self.multi_label = split.train.classes, split.train.multi_label
        self.targets = targets_of(split.train, self.classes)
        self.validation_targets = targets_of(split.validation, self.classes)
        self.steps, self.epochs = 0, 0.0
        self.monitor, self._report = monitor.relayed(self._relay), monitor.report
        self.checkpoints = checkpoints
        spent = checkpoints.load(_CLOCK)
        self._began = monitor.clock() - (spent.metadata["seconds"] if spent else 0)
        self._start, self._title = (0, 0.0), ""

    @property
    def seconds(self) -> float:
        return self.monitor.clock() - self._began

    @property
    def seconds_left(self) -> float:
        return 60 * self.settings.minutes - self.seconds if self.settings.minutes else math.inf

    @property
    def log_priors(self) -> np.ndarray:
        return np.log((self.targets.sum(axis=0) + 1) / (len(self.targets) + 1))

    def begin(self, title: str) -> None:
        """Start the next candidate's curve."""
        self._start, self._title = (self.steps, self.epochs), title
        self.monitor.phase("Training")

    def advance(self, step: int, epoch: float) -> None:
        """Record how far the present candidate has got."""
        self.steps, self.epochs = self._start[0] + step, self._start[1] + epoch

    def loss(self, validation_logits: np.ndarray) -> float:
        probs = probabilities(validation_logits, self.multi_label)
        return log_loss(probs, self.validation_targets, self.multi_label)

    def _relay(self, event: Event) -> None:
        if isinstance(event, Point):
            self.advance(event.step, event.epoch)
            event = replace(event, step=self.steps, epoch=self.epochs, seconds=self.seconds)
            if self.settings.model == "auto":  # One candidate's progress is not the run's.
                event = replace(event, progress=0.0)
            self.checkpoints.log(event)
        elif isinstance(event, Phase) and event.name == "Training":
            event = Phase(f"Training: {self._title}")
        self._report(event)


class _NetworkCheckpoints(NestedCheckpointStore):
    """The checkpoints of one candidate's loop, each saved with the run's clock."""

    def __init__(self, run: TrainingContext) -> None:
        super().__init__(
            run.checkpoints, run.checkpoints.scores_at_end and run.settings.model != "auto"
        )
        self._run = run

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        super().save(name, checkpoint)
        super().save(_CLOCK, Checkpoint({"seconds": self._run.seconds}, {}))


def linear_candidates(run: TrainingContext) -> Iterator[Candidate]:
    """Logistic regression on a bag of words and, for `auto`, on naive Bayes, MiniLM and a mix."""
    settings, monitor = run.settings, run.monitor
    max_terms = min(_MAX_LINEAR_TERMS, _MAX_LINEAR_WEIGHTS // len(run.classes))
    bag, rows = BagOfWords.fit_transform(run.train.items, settings, max_terms, monitor)
    held_out = bag.transform(run.validation.items, monitor)
    name = "TF-IDF" if settings.scoring == "tf-idf" else "Bag of words"

    def on_words(title: str, weights: np.ndarray) -> Candidate:
        predictor = LinearPredictor(settings, bag, {"words": weights})
        return Candidate(title, predictor, linear_logits(held_out, weights))

    run.begin(name)
    by_words = [_fit_logistic(rows, held_out, run)]
    yield on_words(name, by_words[-1])
    if settings.model != "auto":
        return
    if run.seconds_left >= 0:
        run.begin(title := f"{name} with naive Bayes")
        by_words.append(_fit_logistic(rows, held_out, run, _naive_bayes_scales(rows, run.targets)))
        yield on_words(title, by_words[-1])
    if not _can_use_minilm(run):
        return
    vectors = sentence_vectors(run.train.items, settings, monitor)
    held_out_vectors = sentence_vectors(run.validation.items, settings, monitor)
    run.begin("MiniLM")
    sentences = _fit_logistic(vectors, held_out_vectors, run)
    by_sentence = linear_logits(held_out_vectors, sentences)
    yield Candidate(
        "MiniLM", LinearPredictor(settings, None, {"sentences": sentences}), by_sentence
    )

    words = min(by_words, key=lambda weights: run.loss(linear_logits(held_out, weights)))
    by_word = linear_logits(held_out, words)
    priors = run.log_priors  # Each of the two models has counted them once already.

    def mixed(mix: np.ndarray) -> np.ndarray:
        return mix[0] * by_word + mix[1] * by_sentence + (1 - mix.sum()) * priors

    def objective(mix: np.ndarray) -> float:
        # Held near an even mix, which a small validation set cannot improve on.
        return run.loss(mixed(mix)) + 2 / len(by_word) * np.square(mix - 0.65).sum()

    mix = optimize.minimize(objective, [0.65] * 2, method="Nelder-Mead", bounds=[(0, 1.5)] * 2).x
    both = {"words": words * np.float32(mix[0]), "sentences": sentences * np.float32(mix[1])}
    both["words"][-1] += (1 - mix.sum()) * priors
    yield Candidate(f"{name} and MiniLM", LinearPredictor(settings, bag, both), mixed(mix))


def _fit_logistic(
    rows: Any, held_out: Any, run: TrainingContext, scales: np.ndarray | None = None
) -> np.ndarray:
    """Weights as (features + 1, classes), with the L2 penalty that is best on `held_out`.

    `scales` loosens the penalty of each feature for each class. scikit-learn's solver has no such
    penalty, and can neither report a curve nor be stopped.
    """
    monitor, targets = run.monitor, run.targets
    count, classes = targets.shape
    length = max(float(np.sqrt((rows * rows).sum() / count)), 1e-6)
    scale = np.float32(1 / length) if scales is None else scales / length
    shape, iterations, training_loss = (rows.shape[1] + 1, classes), 0, 0.0

    def weights_of(flat: np.ndarray) -> np.ndarray:
        weights = flat.reshape(shape).astype(np.float32)
        weights[:-1] *= scale
        return weights

    def objective(flat: np.ndarray, c: float) -> tuple[float, np.ndarray]:
        nonlocal training_loss
        monitor.check()
        probs = probabilities(linear_logits(rows, weights_of(flat)), run.multi_label)
        training_loss = log_loss(probs, targets, run.multi_label)
        errors, penalised = probs - targets, flat.reshape(shape)[:-1]
        gradient = np.vstack([(rows.T @ errors) * scale + penalised / c, errors.sum(axis=0)])
        total = training_loss * count * (classes if run.multi_label else 1)
        return total + float(np.square(penalised).sum()) / c / 2, gradient.ravel()

    def report(flat: np.ndarray) -> None:
        nonlocal iterations
        iterations += 1
        if iterations % 2:
            validation_loss = run.loss(linear_logits(held_out, weights_of(flat)))
            monitor.report(Point("training", iterations, iterations, 0, training_loss))
            monitor.report(Point("validation", iterations, iterations, 0, validation_loss))

    flat = np.concatenate([np.zeros(rows.shape[1] * classes), run.log_priors])
    best, lowest = None, np.inf
    for c in _C_PATH:
        try:
            flat = optimize.minimize(
                objective, flat, (c,), "L-BFGS-B", jac=True, callback=report, options=_LBFGS
            ).x
        except Cancelled:
            if best is None:
                raise
            break
        loss = run.loss(linear_logits(held_out, weights := weights_of(flat)))
        if best is not None and loss >= lowest:
            break
        best, lowest = weights, loss
        if run.seconds_left < 0:
            break
    assert best is not None
    return best


def _naive_bayes_scales(rows: Any, targets: np.ndarray) -> np.ndarray:
    """How one-sided each word is (Wang and Manning, 2012), as (words, classes)."""
    present = rows.sign()
    inside = present.T @ targets + 1
    outside = present.sum(axis=0)[:, None] - inside + 2
    ratio = np.abs(np.log(inside / inside.sum(axis=0) / (outside / outside.sum(axis=0))))
    return (0.25 + np.minimum(ratio, 3)).astype(np.float32)


def _can_use_minilm(run: TrainingContext) -> bool:
    monitor, texts = run.monitor, run.train.items
    if not run.settings.sentence_vectors:
        monitor.notice("MiniLM is switched off, so Auto uses the words alone.")
        return False
    try:
        encoder = loader.load(MINILM, monitor)
    except UserError as error:
        monitor.notice(f"Auto uses the words alone, as it could not get MiniLM. {error}")
        return False
    sample, began = texts[:: max(1, len(texts) // _TIMED_TEXTS)], time.perf_counter()
    encoder.vectors(sample, monitor.quiet())
    seconds_each = (time.perf_counter() - began) / len(sample)
    needed = seconds_each * (len(texts) + len(run.validation_targets))
    if needed > run.seconds_left:
        monitor.notice(
            f"Auto uses the words alone. MiniLM would take about {duration(needed)} to read these "
            "texts: allow more minutes to try it too."
        )
        return False
    return True


def classic_candidates(names: Sequence[str], run: TrainingContext) -> Iterator[Candidate]:
    """The classical models of these names, calibrated, for as long as there is time."""
    monitor, seed, labels = run.monitor, run.settings.random_seed, run.targets.argmax(axis=1)
    drawn = np.random.default_rng(seed).permutation(len(labels))[:_MAX_CLASSIC_EXAMPLES]
    if len(drawn) < len(labels):
        monitor.notice(f"The classical models learn from {len(drawn):,} of the examples.")
    kept = np.union1d(drawn, np.unique(labels, return_index=True)[1])
    features = summary_features([run.train.examples[index].item for index in kept], monitor)
    held_out = summary_features(run.validation.items, monitor)
    for name in names:
        run.begin(TITLES[name])
        model = fit_classic(name, features, labels[kept].astype(np.int32), seed, monitor)
        scores = model.scores(held_out)
        model.inverse_temperature = _inverse_temperature(scores, run)
        logits = model.inverse_temperature * scores
        monitor.report(Point("validation", 1, 1, 0, run.loss(logits)))
        yield Candidate(TITLES[name], model, logits)
        if run.seconds_left < 0:
            return


def _inverse_temperature(scores: np.ndarray, run: TrainingContext) -> float:
    """The factor that calibrates the scores. Few validation examples keep it near 1."""
    penalty = 0.3 / len(scores)
    found = optimize.minimize_scalar(
        lambda power: run.loss(np.exp(power) * scores) + penalty * power**2, bounds=(-2, 2)
    )
    return float(np.exp(found.x))


def untrained_network(name: str, run: TrainingContext) -> tuple[Encoder, Any]:
    """An encoder that is fitted to the training data, and the Keras network that reads its rows."""
    settings, items, table = run.settings, run.train.items, None
    encoder: Encoder
    if run.train.channels:
        encoder = SensorWindows.fit(name, items)
    elif name == "bag-mlp":
        encoder, _ = BagOfWords.fit_transform(items, settings, _MAX_MLP_TERMS, run.monitor)
    else:
        encoder = WordSequences.fit(items, settings, run.monitor)
        words, table = _initial_embedding(encoder.words, run)
        encoder = WordSequences(settings, words, encoder.length)
    run.monitor.phase("Building the network")
    from seqstudio.tasks.classify.networks import build_network

    return encoder, build_network(settings, encoder, table, len(run.classes), run.multi_label)


def _initial_embedding(
    words: Sequence[str], run: TrainingContext
) -> tuple[Sequence[str], np.ndarray]:
    """The words and their table. Given vectors add their commonest words, for new texts."""
    settings = run.settings

    def random_table(width: int) -> np.ndarray:
        random = np.random.default_rng(settings.random_seed)
        return random.normal(0, 0.1, (FIRST_WORD + len(words), width)).astype(np.float32)

    if not settings.vectors:
        return words, random_table(settings.embedding)
    given = open_vectors(settings.vectors, VectorReading(), run.monitor)
    indices = {word: index for index, word in enumerate(given.words)}
    covered = sum(word in indices for word in words)
    run.monitor.notice(f"The word vectors have {covered:,} of the texts’ {len(words):,} words.")
    words = list(dict.fromkeys([*words, *given.words[:MAX_WORDS]]))
    table = random_table(given.matrix.shape[1])
    known = {row: indices[word] for row, word in enumerate(words, FIRST_WORD) if word in indices}
    vectors = given.matrix[list(known.values())]
    table[list(known)] = (vectors - vectors.mean(axis=0)) / max(vectors.std(), 1e-9) / 2
    return words, table


def network_candidate(name: str, run: TrainingContext, seconds: float) -> Candidate:
    """The network of that name, trained for at most `seconds`."""
    encoder, network = untrained_network(name, run)
    from seqstudio.training.loop import TrainingLoop

    title, settings, monitor = TITLES[name], run.settings, run.monitor
    predictor = NeuralPredictor(encoder, network.graphs()["logits"], {})
    held_out = encoder.transform(run.validation.items, monitor)
    loaders = _data_loaders(predictor, encoder.transform(run.train.items, monitor), held_out, run)
    default_epochs = max(_DEFAULT_EPOCHS, math.ceil(_MIN_STEPS / loaders.steps_per_epoch))
    limits = {
        "minutes": 0 if math.isinf(seconds) else max(seconds, 1) / 60,
        "epochs": settings.epochs or (0 if settings.steps else default_epochs),
    }
    run.begin(title)
    checkpoints = _NetworkCheckpoints(run)
    # A resumed candidate keeps the share of the time that it was first given.
    if earlier := checkpoints.load(f"{title} limits"):
        limits = dict(earlier.metadata)
    checkpoints.save(f"{title} limits", Checkpoint(limits, {}))
    settings = settings.model_copy(update=limits)
    loop = TrainingLoop(network, loaders, settings, monitor, checkpoints, title)
    if loop.run() == "diverged":
        raise DivergedError.at(loop.state.step)
    run.advance(loop.state.step, loop.state.step / loaders.steps_per_epoch)
    predictor.weights = network.state_dict()
    # After a stop it is still scored, so that it can be kept.
    return Candidate(title, predictor, predictor.logits_of_rows(held_out, Monitor()))


def _data_loaders(
    predictor: NeuralPredictor, rows: Any, held_out: Any, run: TrainingContext
) -> DataLoaders:
    count = len(run.targets)
    batch_size = min(run.settings.batch_size, max(count // 2, 1))
    steps = math.ceil(count / batch_size)

    def epoch(random: np.random.Generator) -> Iterator[Batch]:
        for batch in np.resize(random.permutation(count), (steps, batch_size)):
            yield *network_inputs(rows[batch]), run.targets[batch]

    def validation() -> Iterator[Batch]:
        for batch in batch_slices(held_out):
            yield *network_inputs(held_out[batch]), run.validation_targets[batch]

    def sample(monitor: Monitor) -> str:
        probs = probabilities(predictor.logits_of_rows(held_out[:4], monitor), run.multi_label)
        titles = (" ".join(each.title[:60].split()) for each in run.validation.examples)
        lines = zip(probs, titles, strict=False)
        return "\n".join(f"{run.classes[p.argmax()]} {p.max():.0%}: {title}" for p, title in lines)

    def score(monitor: Monitor) -> Scores:
        logits = predictor.logits_of_rows(held_out, monitor)
        chosen = logits > 0 if run.multi_label else logits == logits.max(axis=1, keepdims=True)
        return {"accuracy": float((chosen == run.validation_targets).all(axis=1).mean())}

    return DataLoaders(epoch, steps, validation, sample, score, "examples")
