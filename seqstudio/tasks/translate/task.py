"""The translate task."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Method, Metric, Model, NetworkTask, Parts, Preset, Preview, Split
from seqstudio.library.catalogue import ready_method
from seqstudio.library.store import StoredModel, find
from seqstudio.readers.pairs import PairReading, Pairs, read_pairs
from seqstudio.readers.words import bare_letters
from seqstudio.tasks.bases import gentle_rate, shape_of
from seqstudio.tasks.translate.settings import LENGTHS_FILE, Framing, TranslateSettings

LEAST_DISTINCT_PAIRS = 20
LEAST_HELD_OUT_PAIRS, MOST_HELD_OUT_PAIRS = 300, 2000
# On a laptop, at a typical size of network.
_TOKENS_A_MINUTE, _CHARACTERS_A_TOKEN = 420_000, 4
_SHAPE = (
    *("architecture", "width", "heads", "encoder_layers", "decoder_layers", "feed_forward"),
    *("recurrent_width", "recurrent_layers", "reverse_source"),
)


class TranslateTask(NetworkTask[TranslateSettings, Pairs]):
    name = "translate"
    starter = "tatoeba-de-en"
    settings_type = TranslateSettings
    reading_type = PairReading
    imported_settings_type = Framing
    main_settings = ("source_language", "target_language", "swap", "architecture")
    metrics = (Metric("bleu", "BLEU", 1), Metric("chrf", "chrF", 1))
    presets = MappingProxyType(
        {
            "quick": Preset(
                "A first look at whether the data works.",
                {
                    "minutes": 3,
                    "width": 96,
                    "decoder_layers": 1,
                    "feed_forward": 256,
                    "vocabulary_size": 2000,
                    "batch_tokens": 768,
                    "learning_rate": 0.005,
                    "warmup_steps": 100,
                },
            ),
            "balanced": Preset("Enough for simple sentences."),
            "thorough": Preset(
                "A deeper network, for tens of thousands of pairs or more.",
                {
                    "minutes": 45,
                    "encoder_layers": 4,
                    "decoder_layers": 4,
                    "feed_forward": 256,
                    "vocabulary_size": 6000,
                    "batch_tokens": 1792,
                    "learning_rate": 0.004,
                    "warmup_steps": 400,
                    "patience": 40,
                },
            ),
        }
    )

    def read(self, paths: Sequence[Path], reading: PairReading, monitor: Monitor) -> Pairs:
        return read_pairs(paths, reading, monitor)

    def preview(self, data: Pairs, settings: TranslateSettings, plain: Preview) -> Preview:
        from seqstudio.tasks.translate.direction import for_training

        return for_training(data, settings, Monitor()).applied_to(data).preview()

    def settled(
        self, data: Pairs, settings: TranslateSettings, monitor: Monitor
    ) -> TranslateSettings:
        from seqstudio.tasks.translate.direction import for_training

        changes: dict[str, Any] = {}
        if settings.start_from:
            changes = shape_of(settings.start_from, self.name, _SHAPE) | gentle_rate(settings)
        found = for_training(data, settings, monitor)
        changes["source_language"], changes["target_language"] = found.languages
        changes["swap"] = settings.swap != found.backwards
        if settings.dropout is None:
            changes["dropout"] = _dropout_for(found.applied_to(data), settings)
        monitor.notice(*found.notes, *self.overlap_warnings(settings))
        return settings.model_copy(update=changes)

    def reads_differently(self, settings: TranslateSettings, settled: TranslateSettings) -> bool:
        return settings.swap != settled.swap

    def for_scoring(self, data: Pairs, method: Method[Pairs], monitor: Monitor) -> Pairs:
        from seqstudio.tasks.translate.direction import for_scoring
        from seqstudio.tasks.translate.method import TranslationMethod

        assert isinstance(method, TranslationMethod)
        return for_scoring(data, method.translator(*data.languages, monitor), monitor)

    def overlap_warnings(self, settings: TranslateSettings) -> list[str]:
        if not settings.start_from:
            return []
        return [f"If “{settings.start_from}” has seen these pairs, the test score flatters it."]

    def split(self, data: Pairs, settings: TranslateSettings, monitor: Monitor) -> Split[Pairs]:
        """Pairs that share a sentence, case and punctuation aside, stay on one side."""
        from seqstudio.training.splits import related_groups, split_groups

        groups = related_groups(
            enumerate(bare_letters(side) for side in pair)
            for pair in monitor.track(data.pairs, "Splitting the data")
        )
        if len(groups) < LEAST_DISTINCT_PAIRS:
            raise UserError(
                f"That is too few sentence pairs: {len(groups)} distinct ones. Training needs at "
                f"least {LEAST_DISTINCT_PAIRS}, and a useful translator needs tens of thousands."
            )
        parts = split_groups(
            data.pairs, groups, _with_enough_held_out(settings, data), MOST_HELD_OUT_PAIRS
        )
        return Split(*(Pairs(part, languages=data.languages) for part in parts))

    def fit(self, split: Split[Pairs], settings: TranslateSettings, monitor: Monitor) -> Parts:
        from seqstudio.nn.vocabulary import TOKENIZER_FILE, Vocabulary
        from seqstudio.tasks.translate.carrying import ALL_MARKERS, vary

        pairs = vary(split.train.pairs, settings.random_seed, monitor)
        sentences = [f" {side}" for pair in pairs for side in pair]
        if settings.start_from:
            earlier = Vocabulary.from_json(find(settings.start_from).parts()[TOKENIZER_FILE])
            vocabulary = earlier.extended(sentences, 0, monitor)
        else:
            size = settings.vocabulary_size
            vocabulary = Vocabulary.fit(sentences, "subword", size, monitor, ALL_MARKERS)
        sources = sentences[:: 2 * (1 + len(pairs) // 20_000)]
        lengths = sorted(map(len, vocabulary.encode_all(sources, monitor)))
        # A model drops words from sentences longer than it is used to, so they are cut up first.
        familiar = min(max(lengths[int(len(lengths) * 0.995)], 16), settings.max_length - 1)
        return {
            TOKENIZER_FILE: vocabulary.to_json(),
            LENGTHS_FILE: json.dumps({"longest_source": familiar}),
        }

    def assemble(self, settings: TranslateSettings, parts: Parts) -> Model[Pairs]:
        from seqstudio.tasks.translate.model import TranslationModel

        return TranslationModel(settings, parts)

    def open_stored(self, name: str, folder: Path, monitor: Monitor) -> Method[Pairs] | None:
        from seqstudio.tasks.translate.method import OneWay
        from seqstudio.tasks.translate.packages import imported_engine
        from seqstudio.tasks.translate.trained import transformer_engine

        model = StoredModel(name, folder)
        if model.card().training is None:
            return OneWay(imported_engine(model))
        settings = TranslateSettings.parse(model.card().settings)
        if settings.architecture != "transformer":
            return None
        return OneWay(transformer_engine(settings, model.parts(), model.weights()))

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        return [*super().tunable(settings), "batch_tokens", "label_smoothing"]

    def method(self, name: str) -> Method[Pairs]:
        from seqstudio.tasks.translate.t5 import t5_for

        return t5_for(ready_method(name))

    def reading_for(self, settings: Mapping[str, Any], parts: Parts) -> dict[str, Any]:
        keys = ("source_language", "target_language", "variants")
        return {key: settings.get(key, "") for key in keys}

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.tasks.translate.sample import write_sample

        return write_sample(folder)

    def footprint(self, settings: TranslateSettings) -> tuple[int, int]:
        width, inner = settings.width, settings.feed_forward
        layers = settings.encoder_layers + settings.decoder_layers
        if settings.architecture != "transformer":
            layers, width = 2 * settings.recurrent_layers, max(width, settings.recurrent_width)
        weights = layers * width * (8 * width + 2 * inner) + settings.vocabulary_size * width
        per_layer = 24 * width + 3 * inner + 6 * settings.heads * settings.max_length
        return weights, settings.batch_tokens * (layers * per_layer + 4 * settings.vocabulary_size)


def _dropout_for(data: Pairs, settings: TranslateSettings) -> float:
    """From 0.05 for data that is seen four times, to 0.25 for data that is seen forty."""
    tokens = sum(len(target) for _, target in data.pairs) / _CHARACTERS_A_TOKEN
    limits = (
        settings.epochs,
        settings.minutes * _TOKENS_A_MINUTE / tokens,
        settings.steps * settings.batch_tokens / tokens,
    )
    epochs = min(filter(None, limits))
    return round(min(max(0.05 + 0.2 * math.log10(epochs / 4), 0.05), 0.25), 2)


def _with_enough_held_out(settings: TranslateSettings, data: Pairs) -> TranslateSettings:
    """Of a small file, the default shares would be too few pairs to choose or score by."""
    least = min(0.1, LEAST_HELD_OUT_PAIRS / len(data.pairs))
    fields = TranslateSettings.model_fields
    defaults = (
        k for k in ("validation_share", "test_share") if getattr(settings, k) == fields[k].default
    )
    return settings.model_copy(update={key: max(least, fields[key].default) for key in defaults})
