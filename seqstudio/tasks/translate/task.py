"""The translate task."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Preview, Split
from seqstudio.data.kinds import (
    ARGOS_SUFFIX,
    LABELLED,
    NUMBERS,
    PAIRS,
    PROSE,
    SUBTITLES,
    UNKNOWN,
)
from seqstudio.data.pairs import PairReading, Pairs, read_pairs
from seqstudio.data.words import bare_letters
from seqstudio.models.examples import EXAMPLES
from seqstudio.models.spec import Model
from seqstudio.models.store import Assets, StoredModel, find
from seqstudio.models.task import Metric, Option, PageFiles
from seqstudio.tasks.translate.ready import MODELS
from seqstudio.tasks.translate.settings import LENGTHS_FILE, Framing, TranslateSettings
from seqstudio.training.task import DropPrompt, KerasModel, NetworkTask, Preset
from seqstudio.training.warm_start import base_settings, fine_tuning_rate

LEAST_DISTINCT_PAIRS = 20
LEAST_HELD_OUT_PAIRS, MOST_HELD_OUT_PAIRS = 300, 2000
# On a laptop, at a typical size of network.
_TOKENS_A_MINUTE, _CHARACTERS_A_TOKEN = 420_000, 4
_SHAPE = (
    *("architecture", "width", "heads", "encoder_layers", "decoder_layers", "feed_forward"),
    *("recurrent_width", "recurrent_layers", "reverse_source"),
)


class TranslateTask(NetworkTask[Any, TranslateSettings, Pairs]):
    name = "translate"
    title = "Translate"
    icon = "translate"
    purpose = "Translate text, with nothing leaving this computer."
    summary = "translate text, a file or standard input"
    page = "seqstudio.ui.panels.translate.page:TranslatePage"
    command = "seqstudio.cli.commands.translate"
    use_files = PageFiles(opens=(SUBTITLES,), keeps=(PROSE, UNKNOWN))
    train_files = PageFiles(opens=(PAIRS,), keeps=(LABELLED, PROSE, NUMBERS, UNKNOWN))
    drop_prompt = DropPrompt(
        "Drop a file of sentence pairs",
        "Two columns in any two languages (tab-separated, CSV or Excel), a TMX file, "
        "or two files with a sentence on each line.",
    )
    example_data = EXAMPLES["translate"]
    models = MODELS
    data_settings = ("swap", "find_direction")
    shorthands = (
        Option("--from", "LANGUAGE", "a code such as de", "source_language"),
        Option("--to", "LANGUAGE", "a code such as en", "target_language"),
    )
    report = Option(
        "--table",
        "FILE",
        "write each translation to a .csv or .xlsx file",
        suffixes=(".csv", ".xlsx"),
    )
    starter = "tatoeba-de-en"
    settings_type = TranslateSettings
    read_options_type = PairReading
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

    def resolve_settings(
        self, data: Pairs, settings: TranslateSettings, monitor: Monitor
    ) -> TranslateSettings:
        from seqstudio.tasks.translate.direction import for_training

        changes: dict[str, Any] = {}
        if settings.start_from:
            changes = base_settings(settings.start_from, self.name, _SHAPE) | fine_tuning_rate(
                settings
            )
        found = for_training(data, settings, monitor)
        changes["source_language"], changes["target_language"] = found.languages
        changes["swap"] = settings.swap != found.backwards
        if settings.dropout is None:
            changes["dropout"] = _dropout_for(found.applied_to(data), settings)
        monitor.notice(*found.notes, *self.overlap_warnings(settings))
        return settings.model_copy(update=changes)

    def reads_differently(self, settings: TranslateSettings, settled: TranslateSettings) -> bool:
        return settings.swap != settled.swap

    def for_scoring(self, data: Pairs, method: Model[Any, Any], monitor: Monitor) -> Pairs:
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
        from seqstudio.data.splits import related_groups, split_groups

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

    def fit_preprocessor(
        self, split: Split[Pairs], settings: TranslateSettings, monitor: Monitor
    ) -> Assets:
        from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary
        from seqstudio.tasks.translate.carrying import ALL_MARKERS, vary

        pairs = vary(split.train.pairs, settings.random_seed, monitor)
        sentences = [f" {side}" for pair in pairs for side in pair]
        if settings.start_from:
            earlier = Vocabulary.from_json(find(settings.start_from).assets()[TOKENIZER_FILE])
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

    def build_model(self, settings: TranslateSettings, parts: Assets) -> KerasModel[Pairs]:
        from seqstudio.tasks.translate.model import TranslationModel

        return TranslationModel(settings, parts)

    def load_model(self, model: StoredModel, monitor: Monitor) -> Any:
        from seqstudio.tasks.translate.method import OneWay
        from seqstudio.tasks.translate.packages import imported_engine
        from seqstudio.tasks.translate.trained import transformer_engine

        if model.card().training is None:
            return OneWay(imported_engine(model))
        settings = TranslateSettings.parse(model.card().settings)
        if settings.architecture != "transformer":
            return self.load_keras(model)
        return OneWay(transformer_engine(settings, model.assets(), model.weights()))

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        return [*super().tunable(settings), "batch_tokens", "label_smoothing"]

    def read_options_for(self, model: StoredModel) -> dict[str, Any]:
        settings = model.card().settings
        keys = ("source_language", "target_language", "variants")
        return {key: settings.get(key, "") for key in keys}

    def import_model(
        self,
        path: Path,
        choose_name: Callable[[str], str],
        options: Mapping[str, Any],
        monitor: Monitor,
    ) -> str | None:
        if not (path.is_dir() or path.suffix.lower() == ARGOS_SUFFIX):
            return None
        from seqstudio.tasks.translate.packages import import_package

        languages = options.get("source_language", ""), options.get("target_language", "")
        return import_package(path, choose_name, languages, monitor)

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.tasks.translate.sample import write_sample

        return write_sample(folder)

    def memory_estimate(self, settings: TranslateSettings) -> tuple[int, int]:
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


TASK = TranslateTask()
