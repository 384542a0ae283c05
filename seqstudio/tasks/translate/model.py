"""A translator in Keras, as it is trained."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.data.buckets import Buckets
from seqstudio.data.dataset import Batch, Split
from seqstudio.data.pairs import Pair, Pairs
from seqstudio.models.registry import get_task, open_model
from seqstudio.models.spec import Scores
from seqstudio.models.store import Assets
from seqstudio.models.vocabulary import END, START, TOKENIZER_FILE, Vocabulary
from seqstudio.tasks.inheritance import load_base_weights
from seqstudio.tasks.translate.carrying import vary
from seqstudio.tasks.translate.engine import Engine
from seqstudio.tasks.translate.method import TranslationMethod
from seqstudio.tasks.translate.packing import Encoded, pack
from seqstudio.tasks.translate.recurrent import RecurrentDecoder, RecurrentNetwork
from seqstudio.tasks.translate.scoring import copy_baseline
from seqstudio.tasks.translate.settings import TranslateSettings
from seqstudio.tasks.translate.trained import TrainedEngine, transformer_engine
from seqstudio.tasks.translate.transformer import TransformerNetwork
from seqstudio.tasks.translate.translator import Translator
from seqstudio.training.task import DataLoaders, KerasModel

_LIVE_SCORE_PAIRS = 200
_VALIDATION_BATCHES = 20
_LEAST_STEPS_PER_EPOCH = 4

Batches = tuple[Callable[[np.random.Generator], Iterable[Batch]], int, list[Batch]]
"""An epoch, its number of steps, and the validation batches."""


class TranslationModel(TranslationMethod, KerasModel[Pairs]):
    def __init__(self, settings: TranslateSettings, parts: Assets) -> None:
        self.settings, self._parts = settings, parts
        self.vocabulary = Vocabulary.from_json(parts[TOKENIZER_FILE])
        self._recurrent: Engine | None = None
        if settings.architecture == "transformer":
            self.network = TransformerNetwork(settings, len(self.vocabulary))
        else:
            self.network = RecurrentNetwork(settings, len(self.vocabulary))
            self._recurrent = TrainedEngine(settings, parts, RecurrentDecoder(self.network))

    def engine(self, source: str, target: str, monitor: Monitor) -> Engine:
        return self._recurrent or transformer_engine(
            self.settings, self._parts, self.network.state_dict()
        )

    def warm_start(self, name: str) -> None:
        load_base_weights(name, self.network, self.vocabulary)

    def data_loaders(self, split: Split[Pairs], monitor: Monitor) -> DataLoaders:
        settings = self.settings
        train = self._encoded(vary(split.train.pairs, settings.random_seed, monitor), monitor)
        held_out = self._encoded(split.validation.pairs, monitor)
        if skipped := len(split.train.pairs) - len(train):
            monitor.notice(
                f"Left out {counted(skipped, 'pair')} of over {settings.max_length} tokens."
            )
        epoch, steps, validation = (
            self._in_buckets(train, held_out)
            if self._recurrent
            else self._packed(train, held_out, monitor)
        )

        def show(monitor: Monitor) -> str:
            sources = [source for source, _ in split.validation.pairs[:3]]
            results = Translator([self.engine("", "", monitor)]).translate_each(sources, monitor)
            return "\n".join(
                f"{one}\n→ {other}" for one, other in zip(sources, results, strict=True)
            )

        score = lambda job: (
            self.evaluate(Pairs(split.validation.pairs[:_LIVE_SCORE_PAIRS]), job).scores
        )
        baselines = partial(self._baselines, split.test)
        return DataLoaders(epoch, steps, lambda: validation, show, score, "tokens", baselines)

    def _baselines(self, test: Pairs, own: Scores, monitor: Monitor) -> Scores:
        scores = copy_baseline(test, own, monitor)
        if base := self.settings.start_from:
            monitor.phase(f"Scoring “{base}” on the same test data")
            quiet = monitor.quiet()
            earlier = open_model(base, get_task("translate"), quiet)
            scores["untouched_chrf"] = earlier.evaluate(test, quiet).scores["chrf"]
        return scores

    def _packed(self, train: list[Encoded], held_out: list[Encoded], monitor: Monitor) -> Batches:
        settings = self.settings
        length = max(*map(_length, train + held_out), min(32, settings.max_length))
        packed = pack(train, length, monitor)
        rows = max(1, min(settings.batch_tokens // length, len(packed) // _LEAST_STEPS_PER_EPOCH))
        steps = len(packed) // rows
        checked = pack(held_out, length, monitor)[: rows * _VALIDATION_BATCHES]

        def epoch(random: np.random.Generator) -> Iterator[Batch]:
            for chosen in random.permutation(len(packed))[: steps * rows].reshape(steps, rows):
                yield (packed[chosen],)

        parts = np.array_split(checked, math.ceil(len(checked) / rows))
        return epoch, steps, [(part,) for part in parts]

    def _in_buckets(self, train: list[Encoded], held_out: list[Encoded]) -> Batches:
        """A recurrent state would run on from one packed sentence into the next."""
        tokens, most = self.settings.batch_tokens, len(train) // _LEAST_STEPS_PER_EPOCH

        def rows(length: int) -> int:
            return max(1, min(tokens // length, most))

        batches, checked = (
            Buckets(part, list(map(_length, part)), rows, _padded) for part in (train, held_out)
        )
        validation = list(checked.shuffled(np.random.default_rng(0)))[:_VALIDATION_BATCHES]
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
