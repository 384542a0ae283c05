"""Training a translator: its vocabulary, its batches and the Keras model that learns from them."""

import json
import math
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
from sacrebleu import CHRF

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.data.buckets import Buckets
from seqstudio.data.dataset import Batch, Split
from seqstudio.data.languages import Pair
from seqstudio.data.pairs import Pairs
from seqstudio.models import store
from seqstudio.models.registry import get_task, open_model
from seqstudio.models.spec import Evaluation, Scores
from seqstudio.models.translation import TAUGHT_PLACEHOLDERS
from seqstudio.models.vocabulary import END, START, TOKENIZER_FILE, Vocabulary
from seqstudio.tasks.translate.network import INPUT, RecurrentNetwork, TransformerNetwork
from seqstudio.tasks.translate.sentences import NUMBER
from seqstudio.tasks.translate.settings import LENGTHS_FILE, TranslateSettings
from seqstudio.tasks.translate.translator import Translator, trained_engine
from seqstudio.training.task import DataLoaders, KerasModel
from seqstudio.training.warm_start import load_base_weights

_LIVE_SCORE_PAIRS = 200
_VALIDATION_BATCHES = 20
_MIN_STEPS_PER_EPOCH = 4
_OPEN_ROWS = 12
_NAME_SHARE = 0.12
_UNPUNCTUATED_SHARE = 0.06
_LOWER_CASE_SHARE = 0.06
_WORD = re.compile(rf"{NUMBER}|[^\W\d]+")

Encoded = tuple[list[int], list[int]]
Batches = tuple[Callable[[np.random.Generator], Iterable[Batch]], int, list[Batch]]
"""An epoch, its number of steps, and the validation batches."""


def fit_vocabulary(train: Pairs, settings: TranslateSettings, monitor: Monitor) -> store.Assets:
    """The vocabulary of both languages, and the length of the longest usual sentence."""
    pairs = _augment(train.pairs, settings.random_seed, monitor)
    sentences = [f" {side}" for pair in pairs for side in pair]
    if settings.start_from:
        base = Vocabulary.from_json(store.find(settings.start_from).assets()[TOKENIZER_FILE])
        vocabulary = base.extended(sentences, 0, monitor)
    else:
        size, placeholders = settings.vocabulary_size, "".join(chain(*TAUGHT_PLACEHOLDERS))
        vocabulary = Vocabulary.fit(sentences, "subword", size, monitor, placeholders)
    sources = sentences[:: 2 * (1 + len(pairs) // 20_000)]
    lengths = sorted(map(len, vocabulary.encode_all(sources, monitor)))
    # A model drops words from sentences longer than it is used to, so they are cut up first.
    longest = min(max(lengths[int(len(lengths) * 0.995)], 16), settings.max_length - 1)
    return {
        TOKENIZER_FILE: vocabulary.to_json(),
        LENGTHS_FILE: json.dumps({"longest_source": longest}),
    }


class KerasTranslator(KerasModel[Pairs]):
    """A translator in training."""

    def __init__(self, settings: TranslateSettings, assets: store.Assets) -> None:
        self.settings, self._assets = settings, assets
        self.vocabulary = Vocabulary.from_json(assets[TOKENIZER_FILE])
        network_type = RecurrentNetwork if settings.is_recurrent else TransformerNetwork
        self.network = network_type(settings, len(self.vocabulary))
        self._graphs = self.network.graphs()

    def warm_start(self, name: str) -> None:
        load_base_weights(name, self.network, self.vocabulary)

    def data_loaders(self, split: Split[Pairs], monitor: Monitor) -> DataLoaders:
        settings = self.settings
        train = self._encoded(_augment(split.train.pairs, settings.random_seed, monitor), monitor)
        held_out = self._encoded(split.validation.pairs, monitor)
        if skipped := len(split.train.pairs) - len(train):
            monitor.notice(
                f"Left out {counted(skipped, 'pair')} of over {settings.max_length} tokens."
            )
        epoch, steps, validation = (
            self._bucketed(train, held_out)
            if settings.is_recurrent
            else self._packed(train, held_out, monitor)
        )

        def sample(monitor: Monitor) -> str:
            sources = [source for source, _ in split.validation.pairs[:3]]
            outputs = self._translator().translate_each(sources, monitor)
            return "\n".join(map("{}\n→ {}".format, sources, outputs))

        def score(monitor: Monitor) -> Scores:
            return self.evaluate(Pairs(split.validation.pairs[:_LIVE_SCORE_PAIRS]), monitor).scores

        baselines = partial(self._baselines, split.test)
        return DataLoaders(epoch, steps, lambda: validation, sample, score, "tokens", baselines)

    def evaluate(self, data: Pairs, monitor: Monitor) -> Evaluation:
        return self._translator().evaluate(data, monitor)

    def _translator(self) -> Translator:
        weights = self.network.state_dict()
        return Translator([trained_engine(self.settings, self._assets, weights, self._graphs)])

    def _baselines(self, test: Pairs, _own: Scores, monitor: Monitor) -> Scores:
        """The chrF of leaving the text as it is, and of the model that this one began from."""
        sources, references = zip(*test.all_pairs, strict=True)
        copied = monitor.wait_for(lambda: CHRF().corpus_score(sources, [references]))
        scores = {"copy_chrf": copied.score}
        if base := self.settings.start_from:
            monitor.phase(f"Scoring “{base}” on the same test data")
            quiet = monitor.quiet()
            untouched = open_model(base, get_task("translate"), quiet)
            scores["untouched_chrf"] = untouched.evaluate(test, quiet).scores["chrf"]
        return scores

    def _packed(self, train: list[Encoded], held_out: list[Encoded], monitor: Monitor) -> Batches:
        settings = self.settings
        length = max(*map(_length, train + held_out), min(32, settings.max_length))
        packed = pack(train, length, monitor)
        rows = max(1, min(settings.batch_tokens // length, len(packed) // _MIN_STEPS_PER_EPOCH))
        steps = len(packed) // rows
        validation = pack(held_out, length, monitor)[: rows * _VALIDATION_BATCHES]

        def epoch(generator: np.random.Generator) -> Iterator[Batch]:
            for chosen in generator.permutation(len(packed))[: steps * rows].reshape(steps, rows):
                yield (packed[chosen],)

        batches = np.array_split(validation, math.ceil(len(validation) / rows))
        return epoch, steps, [(batch,) for batch in batches]

    def _bucketed(self, train: list[Encoded], held_out: list[Encoded]) -> Batches:
        """Padded batches, as a recurrent state would run on between packed sentences."""
        tokens, max_rows = self.settings.batch_tokens, len(train) // _MIN_STEPS_PER_EPOCH

        def rows(length: int) -> int:
            return max(1, min(tokens // length, max_rows))

        batches, held_out_batches = (
            Buckets(part, list(map(_length, part)), rows, _padded) for part in (train, held_out)
        )
        validation = list(held_out_batches.shuffled(np.random.default_rng(0)))[:_VALIDATION_BATCHES]
        return batches.shuffled, len(batches), validation

    def _encoded(self, pairs: Sequence[Pair], monitor: Monitor) -> list[Encoded]:
        sides = self.vocabulary.encode_all([f" {side}" for pair in pairs for side in pair], monitor)
        limit = self.settings.max_length
        fitting = [pair for pair in zip(sides, sides, strict=True) if _length(pair) <= limit]
        if len(fitting) < len(pairs) / 2:
            raise UserError(
                f"Most pairs are longer than {limit} tokens. Put one sentence in each pair, "
                "or raise the “max_length” setting."
            )
        return fitting


def _length(pair: Encoded) -> int:
    return max(map(len, pair)) + 1


def _padded(pairs: Sequence[Encoded], rows: int, length: int) -> Batch:
    sources, targets = np.zeros((rows, length), np.int32), np.zeros((rows, length + 1), np.int32)
    for row, (source, target) in enumerate(pairs):
        sources[row, : len(source) + 1] = [*source, END]
        targets[row, : len(target) + 2] = [START, *target, END]
    return sources, targets[:, :-1], targets[:, 1:]


def pack(pairs: Sequence[Encoded], length: int, monitor: Monitor) -> np.ndarray:
    """Pairs side by side in rows of one length, as (rows, 7 planes, length).

    One shape means one compilation, and almost nothing is spent on padding. Each side must be
    shorter than `length`, to leave room for its end.
    """
    rows: list[np.ndarray] = []
    open_rows: list[list[int]] = []  # Each is: row, source tokens, target tokens, sentences.
    for source, target in monitor.track(pairs, "Packing the sentences"):
        source_size, target_size = len(source) + 1, len(target) + 1
        fitting = (s for s in open_rows if max(s[1] + source_size, s[2] + target_size) <= length)
        if (slot := next(fitting, None)) is None:
            slot = [len(rows), 0, 0, 0]
            rows.append(np.zeros((7, length), np.int32))
            open_rows = [*open_rows[1 - _OPEN_ROWS :], slot]
        row, left, right, segment = rows[slot[0]], slot[1], slot[2], slot[3] + 1
        sources, targets = row[:INPUT, left:][:, :source_size], row[INPUT:, right:][:, :target_size]
        sources[:] = [*source, END], [segment] * source_size, range(source_size)
        targets[:] = [START, *target], [*target, END], [segment] * target_size, range(target_size)
        slot[1:] = left + source_size, right + target_size, segment
    return np.stack(rows)


def _augment(pairs: Sequence[Pair], seed: int, monitor: Monitor) -> list[Pair]:
    """Teach placeholders, and text as people type it: in lower case, with no full stop."""
    draw = random.Random(seed).random
    augmented = []
    for source, target in monitor.track(pairs, "Preparing the sentences"):
        source, target = _mask_shared(source, target, names=draw() < _NAME_SHARE)
        if draw() < _UNPUNCTUATED_SHARE and source[-1] in ".!?" and target[-1] in ".!?":
            source, target = source[:-1] or source, target[:-1] or target
        augmented.append((source.lower() if draw() < _LOWER_CASE_SHARE else source, target))
    return augmented


def _mask_shared(source: str, target: str, names: bool) -> Pair:
    if not names and not any(map(str.isdigit, source)):
        return source, target
    in_source, in_target = _WORD.findall(source), _WORD.findall(target)
    shared = [
        word
        for word in in_source
        if (word[0].isdigit() or (names and word[0].isupper()))
        and in_source.count(word) == in_target.count(word) == 1
    ]
    numbers = (word for word in shared if word[0].isdigit())
    capitalised = (word for word in shared if word[0].isupper())
    table = dict(zip(numbers, TAUGHT_PLACEHOLDERS.numbers, strict=False))
    table |= zip(capitalised, TAUGHT_PLACEHOLDERS.names, strict=False)
    source, target = (_WORD.sub(lambda w: table.get(w[0], w[0]), side) for side in (source, target))
    return source, target
