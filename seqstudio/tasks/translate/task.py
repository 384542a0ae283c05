"""The translate task."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from types import MappingProxyType

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Metric, Model, Parts, Preset, Split, Task
from seqstudio.readers.pairs import Pairs, read_pairs
from seqstudio.tasks.translate.settings import PairReading, TranslateSettings

LEAST_DISTINCT_PAIRS = 20
MOST_HELD_OUT_PAIRS = 2000
LENGTHS_FILE = "lengths.json"

_NOT_A_WORD = re.compile(r"\W+")


class TranslateTask(Task[TranslateSettings, Pairs]):
    name = "translate"
    starter = "tatoeba-de-en"
    settings_type = TranslateSettings
    reading_type = PairReading
    main_settings = ("source_language", "target_language", "swap")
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
                "A larger network, for plenty of data.",
                {
                    "minutes": 60,
                    "width": 192,
                    "encoder_layers": 3,
                    "feed_forward": 512,
                    "vocabulary_size": 6000,
                    "batch_tokens": 1536,
                    "learning_rate": 0.0025,
                    "warmup_steps": 400,
                },
            ),
        }
    )

    def read(self, paths: Sequence[Path], reading: PairReading, monitor: Monitor) -> Pairs:
        return read_pairs(paths, reading.encoding, reading.swap, monitor)

    def split(self, data: Pairs, settings: TranslateSettings, monitor: Monitor) -> Split[Pairs]:
        """Pairs that share a sentence, case and punctuation aside, stay on one side."""
        from seqstudio.training.splits import related_groups, split_groups

        groups = related_groups(
            enumerate(_NOT_A_WORD.sub("", side).casefold() for side in pair)
            for pair in monitor.track(data.pairs, "Splitting the data")
        )
        if len(groups) < LEAST_DISTINCT_PAIRS:
            raise UserError(
                f"That is too few sentence pairs: {len(groups)} distinct ones. Training needs at "
                f"least {LEAST_DISTINCT_PAIRS}, and a useful translator needs tens of thousands."
            )
        return Split(*map(Pairs, split_groups(data.pairs, groups, settings, MOST_HELD_OUT_PAIRS)))

    def fit(self, split: Split[Pairs], settings: TranslateSettings, monitor: Monitor) -> Parts:
        from seqstudio.nn.vocabulary import TOKENIZER_FILE, Vocabulary
        from seqstudio.tasks.translate.carrying import MARKERS, vary

        pairs = vary(split.train.pairs, settings.random_seed, monitor)
        sentences = [f" {side}" for pair in pairs for side in pair]
        vocabulary = Vocabulary.fit(
            sentences, "subword", settings.vocabulary_size, monitor, MARKERS
        )
        sources = sentences[:: 2 * (1 + len(pairs) // 20_000)]
        lengths = sorted(map(len, vocabulary.encode_all(sources, monitor)))
        # A model drops words from sentences longer than it is used to, so they are cut up first.
        familiar = min(max(lengths[int(len(lengths) * 0.995)], 16), settings.max_length - 1)
        return {
            TOKENIZER_FILE: vocabulary.to_json(),
            LENGTHS_FILE: json.dumps({"longest_source": familiar}),
        }

    def assemble(self, settings: TranslateSettings, parts: Parts) -> Model[Pairs]:
        from seqstudio.tasks.translate.model import Translator

        return Translator(settings, parts, int(json.loads(parts[LENGTHS_FILE])["longest_source"]))

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.tasks.translate.sample import write_sample

        return write_sample(folder)

    def footprint(self, settings: TranslateSettings) -> tuple[int, int]:
        width, inner = settings.width, settings.feed_forward
        layers = settings.encoder_layers + settings.decoder_layers
        weights = layers * width * (8 * width + 2 * inner) + settings.vocabulary_size * width
        per_layer = 24 * width + 3 * inner + 6 * settings.heads * settings.max_length
        return weights, settings.batch_tokens * (layers * per_layer + 4 * settings.vocabulary_size)
