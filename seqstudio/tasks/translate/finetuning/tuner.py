"""Fine-tuning a translator without forgetting.

Each batch has rows of the user's pairs, and rows of general text. On the general rows, the network
learns to give the probabilities that an untouched copy of it gives (Hinton et al., 2015).
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from keras import ops
from sacrebleu import CHRF

from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Batch, Split
from seqstudio.data.languages import Pair
from seqstudio.data.pairs import Pairs
from seqstudio.layers.network import LossOutput, token_loss
from seqstudio.models.spec import Evaluation, Scores
from seqstudio.models.vocabulary import END
from seqstudio.tasks.translate.finetuning.general_text import (
    GeneralText,
    general_text,
    translations,
)
from seqstudio.tasks.translate.finetuning.terms import Correction
from seqstudio.tasks.translate.network import TranslationNetwork
from seqstudio.tasks.translate.training import Encoded, TranslatorInTraining, longest_side
from seqstudio.tasks.translate.translator import Translator
from seqstudio.training.task import BeforeAfter, Comparison, DataLoaders, KerasModel

_USER_SHARE = 0.4
_REPLAY_WEIGHT = 8.0
_ROW_LENGTH = 48
_MIN_SENTENCES, _MAX_SENTENCES, _TOKENS_A_SENTENCE = 100, 6000, 18
_VALIDATION_BATCHES, _VALIDATION_INTERVAL = 6, 25
_COMPARED_PAIRS, _STUDIED_PAIRS = 100, 2000


class FineTuner(KerasModel[Pairs]):
    """A translator that learns the user's pairs while it replays general text."""

    def __init__(self, build: Callable[[], TranslatorInTraining]) -> None:
        self._build, self._student = build, build()
        self._settings, self.network = self._student.settings, self._student.network

    def warm_start(self, name: str) -> None:
        self._student.warm_start(name)

    def evaluate(self, data: Pairs, monitor: Monitor) -> Evaluation:
        return self._student.evaluate(data, monitor)

    def data_loaders(self, split: Split[Pairs], monitor: Monitor) -> DataLoaders:
        settings, student, teacher = self._settings, self._student, self._build()
        teacher.warm_start(settings.start_from)
        train, held_out = student.encode_split(split, monitor)
        length = max(*map(longest_side, train + held_out), min(_ROW_LENGTH, settings.max_length))
        rows = max(2, settings.batch_tokens // length)
        own_rows = max(1, round(rows * _USER_SHARE))
        general_rows = rows - own_rows

        base, pairs = student.base_engine(monitor), split.train.pairs[:_STUDIED_PAIRS]
        outputs = translations(base, [source for source, _ in pairs], monitor)
        corrections = [Correction(*p, output) for p, output in zip(pairs, outputs, strict=True)]
        wanted = (settings.steps or math.inf) * general_rows * length / _TOKENS_A_SENTENCE
        count, seed = int(min(max(wanted, _MIN_SENTENCES), _MAX_SENTENCES)), settings.random_seed
        general = general_text(
            settings.start_from, base, student.words(), corrections, count, seed, monitor
        )

        def encoded(pairs: Sequence[Pair]) -> list[Encoded]:
            return student.encode(student.augment(list(filter(all, pairs)), monitor), monitor)

        def cut(pairs: Sequence[Pair]) -> list[Encoded]:
            """A weak model can run on. Cut short, that is still something to agree with."""
            return [(s[: length - 1], t[: length - 1]) for s, t in encoded(pairs)] or [([], [])]

        train += [pair for pair in encoded(general.with_terms) if longest_side(pair) <= length]
        replay = cut(general.train)
        for part in (train, replay):  # Or each row would hold only one term, or one kind of text.
            random.Random(seed).shuffle(part)
        parts = train, replay, held_out, cut(general.validation)
        # What the model used to write must be among its choices, or it could not be unlearned.
        rivals = encoded([(each.source, each.output) for each in corrections])
        written = {END, *chain.from_iterable(target for _, target in chain(*parts, rivals))}
        for each in (student, teacher):
            each.network.choose_among(written)
        self.network.objective = partial(distillation_loss, teacher.network, own_rows)
        own, replayed, own_checked, general_checked = (
            student.rows(part, length, monitor) for part in parts
        )
        steps = math.ceil(len(own[0]) / own_rows)

        def epoch(generator: np.random.Generator) -> Iterator[Batch]:
            order = np.resize(generator.permutation(len(own[0])), (steps, own_rows))
            others = np.resize(generator.permutation(len(replayed[0])), (steps, general_rows))
            return map(partial(_joined, own, replayed), order, others)

        checked = own_checked, general_checked
        batches = min(math.ceil(len(own_checked[0]) / own_rows) + 1, _VALIDATION_BATCHES)
        chosen = (
            np.resize(np.arange(len(part[0])), (batches, size))
            for part, size in zip(checked, (own_rows, general_rows), strict=True)
        )
        validation = list(map(partial(_joined, *checked), *chosen))
        loaders = student.loaders(split, (epoch, steps, validation))
        return replace(
            loaders,
            # With nothing held out, a live score would be of pairs that it trains on.
            score=(lambda _monitor: {}) if settings.use_all_data else loaders.score,
            sample=_Sampler(student, teacher, split.validation.pairs, general),
            validation_interval=_VALIDATION_INTERVAL,
            comparison=partial(self._compare, teacher, split, general),
        )

    def _compare(
        self,
        teacher: TranslatorInTraining,
        split: Split[Pairs],
        general: GeneralText,
        monitor: Monitor,
    ) -> Comparison:
        """The model before and after, on the user's pairs and on general text."""
        monitor.phase("Comparing it with the model it began from")
        before, after, quiet = teacher.translator(), self._student.translator(), monitor.quiet()
        is_tested = not self._settings.use_all_data
        own = (split.test if is_tested else split.train).pairs[:_COMPARED_PAIRS]
        title = "Your held-out sentences" if is_tested else "Your sentences"
        yours = _before_and_after(title, own, before, after, quiet)
        title = "Made-up sentences" if general.origin == "assembled" else "General sentences"
        others = _before_and_after(title, general.test, before, after, quiet)
        scores: Scores = {
            "general_agreement": _chrf([(row.after, row.before) for row in others]),
            "general_sentences": len(others),
            "general_origin": general.origin,
        }
        if all(row.reference for row in others):
            scores |= _scores("general_chrf", others)
        if not is_tested:
            scores |= _scores("trained_chrf", yours)
        return Comparison(scores, [*yours, *others])


def distillation_loss(
    teacher: TranslationNetwork,
    own_rows: int,
    network: TranslationNetwork,
    batch: Batch,
    training: bool,
) -> LossOutput:
    """Cross-entropy on the first `own_rows`, plus the divergence from `teacher` on the others."""
    logits, targets = network.logits(batch, training)
    own = token_loss(logits[:own_rows], targets[:own_rows], network.smoothing)
    expected, _ = teacher.logits(tuple(part[own_rows:] for part in batch), False)
    expected = ops.stop_gradient(ops.log_softmax(expected))
    divergence = ops.sum(ops.exp(expected) * (expected - ops.log_softmax(logits[own_rows:])), -1)
    counts = ops.cast(ops.not_equal(targets[own_rows:], 0), "float32")
    mean = ops.sum(divergence * counts) / ops.maximum(ops.sum(counts), 1.0)
    # The loop divides by the user's tokens. Validation counts forgetting too, to choose weights.
    drift = mean * own.items
    return LossOutput(own.objective + _REPLAY_WEIGHT * drift, own.loss + drift, own.items)


class _Sampler:
    """The dock's sample: a few sentences, as the model translated them and as it does now."""

    def __init__(
        self,
        student: TranslatorInTraining,
        teacher: TranslatorInTraining,
        own: Sequence[Pair],
        general: GeneralText,
    ) -> None:
        self._student, self._teacher = student, teacher
        self._sources = [source for source, _ in own[:2]]
        if general.origin != "assembled":
            self._sources.append(general.validation[0][0])
        self._before: list[str] = []

    def __call__(self, monitor: Monitor) -> str:
        sources = self._sources
        self._before = self._before or self._teacher.translator().translate_each(sources, monitor)
        now = self._student.translator().translate_each(sources, monitor)
        return "\n\n".join(map("{}\nBefore: {}\nNow: {}".format, sources, self._before, now))


def _joined(own: Batch, general: Batch, own_rows: np.ndarray, general_rows: np.ndarray) -> Batch:
    sides = zip(own, general, strict=True)
    return tuple(np.concatenate([one[own_rows], other[general_rows]]) for one, other in sides)


def _before_and_after(
    group: str, pairs: Sequence[Pair], before: Translator, after: Translator, monitor: Monitor
) -> list[BeforeAfter]:
    sources, references = zip(*pairs, strict=True)
    outputs = (each.translate_each(sources, monitor) for each in (before, after))
    return list(map(partial(BeforeAfter, group), sources, *outputs, references))


def _scores(key: str, rows: Sequence[BeforeAfter]) -> Scores:
    return {
        key: _chrf([(row.after, row.reference) for row in rows]),
        f"untouched_{key}": _chrf([(row.before, row.reference) for row in rows]),
    }


def _chrf(pairs: Sequence[Pair]) -> float:
    outputs, references = zip(*pairs, strict=True)
    return CHRF().corpus_score(outputs, [references]).score
