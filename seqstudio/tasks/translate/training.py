"""Training a translator: its vocabulary, its batches and the Keras model that learns from them."""

import json
import math
import random
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
from sacrebleu import CHRF
from sentencepiece import SentencePieceProcessor

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.data.buckets import Buckets
from seqstudio.data.dataset import Batch, Split
from seqstudio.data.languages import Pair, is_unspaced
from seqstudio.data.pairs import Pairs
from seqstudio.data.text import has_letter
from seqstudio.models import store
from seqstudio.models.marian import SHIFT
from seqstudio.models.registry import get_task, open_model
from seqstudio.models.spec import Evaluation, Scores
from seqstudio.models.translation import TAUGHT_PLACEHOLDERS, Engine
from seqstudio.models.vocabulary import END, START, TOKENIZER_FILE, Vocabulary
from seqstudio.tasks.translate.finetuning.marian_assets import MarianAssets, read_base
from seqstudio.tasks.translate.finetuning.marian_network import MarianNetwork
from seqstudio.tasks.translate.network import (
    INPUT,
    RecurrentNetwork,
    TransformerNetwork,
    TranslationNetwork,
)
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
_WORD = re.compile(r"\d+(?:[.,:/-]\d+)*|[^\W\d]+")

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


class TranslatorInTraining(KerasModel[Pairs]):
    """A translator in training, whatever its network and its vocabulary."""

    network: TranslationNetwork

    def __init__(self, settings: TranslateSettings) -> None:
        self.settings = settings
        self._languages = settings.source_language, settings.target_language

    @abstractmethod
    def encode(self, pairs: Sequence[Pair], monitor: Monitor) -> list[Encoded]: ...

    @abstractmethod
    def words(self) -> list[str]:
        """The whole words of its source vocabulary, commonest first."""

    @abstractmethod
    def engine(self) -> Engine:
        """An engine with the weights as they are now."""

    def augment(self, pairs: Sequence[Pair], monitor: Monitor) -> Sequence[Pair]:
        """The pairs as it is to learn them."""
        return pairs

    def translator(self) -> Translator:
        return Translator([self.engine()])

    def base_engine(self, monitor: Monitor) -> Engine:
        """The model that it began from, as that is served."""
        base = open_model(self.settings.start_from, get_task("translate"), monitor)
        return base.engine(*self._languages)

    def evaluate(self, data: Pairs, monitor: Monitor) -> Evaluation:
        return self.translator().evaluate(data, monitor)

    def data_loaders(self, split: Split[Pairs], monitor: Monitor) -> DataLoaders:
        train, held_out = self.encode_split(split, monitor)
        if self.settings.is_recurrent:
            return self.loaders(split, self._bucketed(train, held_out))
        return self.loaders(split, self._packed(train, held_out, monitor))

    def encode_split(
        self, split: Split[Pairs], monitor: Monitor
    ) -> tuple[list[Encoded], list[Encoded]]:
        """The training and the validation pairs that are short enough."""
        train = self._fitting(self.augment(split.train.pairs, monitor), monitor)
        if skipped := len(split.train.pairs) - len(train):
            monitor.notice(
                f"Left out {counted(skipped, 'pair')} of over {self.settings.max_length} tokens."
            )
        return train, self._fitting(split.validation.pairs, monitor)

    def rows(self, pairs: Sequence[Encoded], length: int, monitor: Monitor) -> Batch:
        """All the pairs as one batch, in rows of that length."""
        if self.settings.is_recurrent:
            return _padded(pairs, len(pairs), length)
        return (pack(pairs, length, monitor),)

    def loaders(self, split: Split[Pairs], batches: Batches) -> DataLoaders:
        """The batches, with the sample and the scores that go with them."""
        epoch, steps, validation = batches

        def sample(monitor: Monitor) -> str:
            sources = [source for source, _ in split.validation.pairs[:3]]
            outputs = self.translator().translate_each(sources, monitor)
            return "\n".join(map("{}\n→ {}".format, sources, outputs))

        def score(monitor: Monitor) -> Scores:
            return self.evaluate(Pairs(split.validation.pairs[:_LIVE_SCORE_PAIRS]), monitor).scores

        baselines = partial(self._baselines, split.test)
        return DataLoaders(epoch, steps, lambda: validation, sample, score, "tokens", baselines)

    def _baselines(self, test: Pairs, _own: Scores, monitor: Monitor) -> Scores:
        """The chrF of leaving the text as it is, and of the model that this one began from."""
        sources, references = zip(*test.all_pairs, strict=True)
        copied = monitor.wait_for(lambda: CHRF().corpus_score(sources, [references]))
        scores = {"copy_chrf": copied.score}
        if base := self.settings.start_from:
            monitor.phase(f"Scoring “{base}” on the same test data")
            quiet = monitor.quiet()
            untouched = Translator([self.base_engine(quiet)])
            scores["untouched_chrf"] = untouched.evaluate(test, quiet).scores["chrf"]
        return scores

    def _packed(self, train: list[Encoded], held_out: list[Encoded], monitor: Monitor) -> Batches:
        settings = self.settings
        length = max(*map(longest_side, train + held_out), min(32, settings.max_length))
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
            Buckets(part, list(map(longest_side, part)), rows, _padded)
            for part in (train, held_out)
        )
        validation = list(held_out_batches.shuffled(np.random.default_rng(0)))[:_VALIDATION_BATCHES]
        return batches.shuffled, len(batches), validation

    def _fitting(self, pairs: Sequence[Pair], monitor: Monitor) -> list[Encoded]:
        limit = self.settings.max_length
        fitting = [pair for pair in self.encode(pairs, monitor) if longest_side(pair) <= limit]
        if len(fitting) < len(pairs) / 2:
            raise UserError(
                f"Most pairs are longer than {limit} tokens. Put one sentence in each pair, "
                "or raise the “max_length” setting."
            )
        return fitting


class KerasTranslator(TranslatorInTraining):
    """One of our own networks, with one vocabulary for both languages."""

    def __init__(self, settings: TranslateSettings, assets: store.Assets) -> None:
        super().__init__(settings)
        self._assets, self.vocabulary = assets, Vocabulary.from_json(assets[TOKENIZER_FILE])
        network_type = RecurrentNetwork if settings.is_recurrent else TransformerNetwork
        self.network = network_type(settings, len(self.vocabulary))
        self._graphs = self.network.graphs()

    def warm_start(self, name: str) -> None:
        load_base_weights(name, self.network, self.vocabulary)

    def encode(self, pairs: Sequence[Pair], monitor: Monitor) -> list[Encoded]:
        sides = self.vocabulary.encode_all([f" {side}" for pair in pairs for side in pair], monitor)
        return list(zip(sides, sides, strict=True))

    def words(self) -> list[str]:
        pieces = (self.vocabulary.pieces[token] for token in self.vocabulary.by_use())
        return _whole_words(pieces, self.settings.source_language)

    def engine(self) -> Engine:
        return trained_engine(self.settings, self._assets, self.network.state_dict(), self._graphs)

    def augment(self, pairs: Sequence[Pair], monitor: Monitor) -> Sequence[Pair]:
        return _augment(pairs, self.settings.random_seed, monitor)


class MarianTranslator(TranslatorInTraining):
    """One of Mozilla's networks, with its own vocabularies."""

    def __init__(self, settings: TranslateSettings, assets: store.Assets) -> None:
        super().__init__(settings)
        self._assets = MarianAssets.of(assets)
        self._tokenizers = [
            SentencePieceProcessor(model_proto=each) for each in self._assets.vocabularies
        ]
        self.network = MarianNetwork(settings, self._assets.config)

    def warm_start(self, name: str) -> None:
        self.network.load_state_dict(read_base(name, Monitor())[1])

    def encode(self, pairs: Sequence[Pair], monitor: Monitor) -> list[Encoded]:
        def tokens(side: int, text: str) -> list[int]:
            return [token + SHIFT for token in self._tokenizers[side].encode(text)]

        tracked = monitor.track(pairs, "Turning text into tokens")
        return [(tokens(0, source), tokens(1, target)) for source, target in tracked]

    def words(self) -> list[str]:
        source = self._tokenizers[0]
        pieces = source.id_to_piece(list(range(len(source))))
        return _whole_words((piece.replace("▁", " ") for piece in pieces), self._languages[0])

    def engine(self) -> Engine:
        return self._assets.engine(self.network.state_dict(), self._languages)


def _whole_words(pieces: Iterable[str], language: str) -> list[str]:
    starts = (piece.strip() for piece in pieces if piece[:1] == " " or is_unspaced(language))
    return [word for word in starts if has_letter(word) and not word.startswith("<")]  # Nor bytes.


def longest_side(pair: Encoded) -> int:
    """The tokens of the longer side, with its end."""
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
