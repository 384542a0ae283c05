"""The generate task."""

from collections.abc import Sequence
from pathlib import Path
from types import MappingProxyType

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import Reading
from seqstudio.core.task import Method, Metric, Model, NetworkTask, Parts, Preset, Split
from seqstudio.readers.corpus import Corpus, read_corpus
from seqstudio.readers.sample_text import write_sample_text
from seqstudio.tasks.generate.settings import GenerateSettings

LEAST_CHARACTERS = 200
MOST_HELD_OUT_CHARACTERS = 200_000


class GenerateTask(NetworkTask[GenerateSettings, Corpus]):
    name = "generate"
    starter = "shakespeare"
    settings_type = GenerateSettings
    main_settings = ("tokens", "cell")
    metrics = (Metric("loss_per_character", "loss per character"),)
    presets = MappingProxyType(
        {
            "quick": Preset(
                "A first look at whether the data works.",
                {"minutes": 1, "width": 192, "batch_size": 16, "learning_rate": 0.008},
            ),
            "balanced": Preset("Enough to learn real words and the style."),
            "thorough": Preset(
                "A larger network, for plenty of data.",
                {
                    "minutes": 30,
                    "width": 512,
                    "batch_size": 32,
                    "dropout": 0.2,
                    "learning_rate": 0.004,
                },
            ),
        }
    )

    def read(self, paths: Sequence[Path], reading: Reading, monitor: Monitor) -> Corpus:
        return read_corpus(paths, reading.encoding, monitor)

    def split(self, data: Corpus, settings: GenerateSettings, monitor: Monitor) -> Split[Corpus]:
        """Hold out the end, in one piece: scattered windows would overlap the training text."""
        text = data.text
        if len(text) < LEAST_CHARACTERS:
            raise UserError(
                f"That is too little text: {data.size()}. Training needs at least "
                f"{LEAST_CHARACTERS}, and learns a style from about 100,000."
            )

        def start_of(share: float, end: int) -> int:
            cut = end - min(MOST_HELD_OUT_CHARACTERS, max(2, round(share * len(text))))
            return max(text.rfind(" ", max(cut - 15, 1), cut + 1), 0) or cut

        test = start_of(settings.test_share, len(text))
        validation = start_of(settings.validation_share, test)
        return Split(Corpus(text[:validation]), Corpus(text[validation:test]), Corpus(text[test:]))

    def fit(self, split: Split[Corpus], settings: GenerateSettings, monitor: Monitor) -> Parts:
        from seqstudio.nn.vocabulary import TOKENIZER_FILE, Vocabulary, passages
        from seqstudio.tasks.generate.copies import RUNS_FILE, hash_runs

        texts = passages(split.train.text)
        vocabulary = Vocabulary.fit(texts, settings.tokens, settings.vocabulary_size, monitor, "\n")
        return {
            TOKENIZER_FILE: vocabulary.to_json(),
            RUNS_FILE: hash_runs(split.train.text, monitor),
        }

    def assemble(self, settings: GenerateSettings, parts: Parts) -> Model[Corpus]:
        from seqstudio.tasks.generate.model import TextModel

        return TextModel(settings, parts)

    def method(self, name: str) -> Method[Corpus]:
        from seqstudio.tasks.generate.smollm2 import SmolLM2

        return SmolLM2()

    def write_sample(self, folder: Path) -> list[Path]:
        return write_sample_text(folder)

    def footprint(self, settings: GenerateSettings) -> tuple[int, int]:
        tokens = settings.vocabulary_size if settings.tokens == "word" else 200
        weights = 8 * settings.layers * settings.width**2 + tokens * settings.embedding
        per_token = 24 * settings.layers * settings.width + 4 * tokens
        return weights, settings.batch_size * settings.context * per_token
