"""The generate task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import ReadOptions
from seqstudio.data.corpus import Corpus, read_corpus
from seqstudio.data.dataset import Preview, Split
from seqstudio.data.kinds import (
    LABELLED,
    PAIRS,
    PROSE,
    UNKNOWN,
)
from seqstudio.data.sample_text import write_sample_text
from seqstudio.data.words import words_in
from seqstudio.models import store
from seqstudio.models.examples import EXAMPLES
from seqstudio.models.pinned import SMOLLM2
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import Assets, StoredModel
from seqstudio.models.task import Metric, PageFiles
from seqstudio.tasks.generate import sizing, units
from seqstudio.tasks.generate.ready import MODELS
from seqstudio.tasks.generate.scores import describe
from seqstudio.tasks.generate.settings import FINE_TUNED, GenerateSettings, Plan
from seqstudio.training.task import (
    DropPrompt,
    KerasModel,
    NetworkTask,
    Preset,
    RequiredFiles,
    Suggestion,
)

MOST_CHARACTERS_TO_FINE_TUNE = 300_000
# They make up about a fifth of English, and next to none of other languages.
_ENGLISH = {"the", "and", "of", "that", "with", "you", "my", "it", "his", "is", "but", "this"}
_LEAST_ENGLISH_SHARE = 0.08
_SMOLLM2_NUMBERS = 450_000_000


class GenerateTask(NetworkTask[Any, GenerateSettings, Corpus]):
    name = "generate"
    title = "Generate"
    icon = "text-long"
    purpose = "Start a text and let a model carry on."
    summary = "continue a seed text"
    page = "seqstudio.ui.panels.generate.page:GeneratePage"
    command = "seqstudio.cli.commands.generate"
    train_files = PageFiles(opens=(PROSE,), keeps=(LABELLED, PAIRS, UNKNOWN))
    drop_prompt = DropPrompt(
        "Drop a text file to learn its style",
        "Plain text, Markdown or Word; one file, several or a folder. A book’s worth works best.",
        takes_folders=True,
    )
    example_data = EXAMPLES["generate"]
    models = MODELS
    starter = "shakespeare"
    settings_type = GenerateSettings
    main_settings = ("architecture", "tokens", "unit", "start_from")
    metrics = (Metric("loss_per_character", "loss per character"),)
    presets = MappingProxyType(
        {
            "quick": Preset("A small network, for a first look.", {"minutes": 1}),
            "balanced": Preset("Enough to learn real words and the style."),
            "thorough": Preset(
                "The largest network that the text can fill.", {"minutes": 30, "patience": 60}
            ),
        }
    )

    def read(self, paths: Sequence[Path], reading: ReadOptions, monitor: Monitor) -> Corpus:
        bases = {"start_from": list(store.cards_for(self.name))}
        return replace(read_corpus(paths, reading.encoding, monitor), choices=bases)

    def preview(self, data: Corpus, settings: GenerateSettings, plain: Preview) -> Preview:
        unit = units.likely_unit(data) if settings.unit == "auto" else settings.unit
        if unit == "text":
            return plain
        examples = units.examples_in(data.opening(100_000), unit)[:50]
        rows = [[example[:200].replace("\n", " ↵ ")] for example in examples]
        return replace(plain, columns=[f"Examples, one a {unit}"], rows=rows)

    def resolve_settings(
        self, data: Corpus, settings: GenerateSettings, monitor: Monitor
    ) -> GenerateSettings:
        return sizing.settled(data, settings)

    def suggestion(self, data: Corpus, settings: GenerateSettings) -> Suggestion | None:
        from_scratch = settings.architecture != FINE_TUNED and not settings.start_from
        if not from_scratch or len(data.text) > MOST_CHARACTERS_TO_FINE_TUNE:
            return None
        words = words_in(data.text[:20_000].lower())
        if sum(word in _ENGLISH for word in words) <= _LEAST_ENGLISH_SHARE * len(words):
            return None
        return Suggestion(
            "This is too little text to learn English from. SmolLM2 knows English, and can be "
            "fine-tuned to this style.",
            "Fine-tune SmolLM2",
            {"architecture": FINE_TUNED},
        )

    def required_files(self, data: Corpus, settings: GenerateSettings) -> RequiredFiles | None:
        if (settings.model_dump() | sizing.inherited(settings))["architecture"] != FINE_TUNED:
            return None
        return RequiredFiles(SMOLLM2, "SmolLM2", {"architecture": "lstm", "start_from": ""})

    def split(self, data: Corpus, settings: GenerateSettings, monitor: Monitor) -> Split[Corpus]:
        from seqstudio.tasks.generate.fairness import unseen_held_out

        split = units.split_corpus(data, settings)
        fresh = not settings.start_from or settings.use_all_data
        return split if fresh else unseen_held_out(split, settings)

    def fit_preprocessor(
        self, split: Split[Corpus], settings: GenerateSettings, monitor: Monitor
    ) -> Assets:
        from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary
        from seqstudio.tasks.generate.copies import RUNS_FILE, hash_runs

        plan = Plan.of(settings)
        earlier = store.find(plan.start_from).assets() if plan.start_from else {}
        runs = hash_runs(split.train.text, monitor, plan.unit == "line", earlier.get(RUNS_FILE, ""))
        if plan.architecture == FINE_TUNED:
            return {RUNS_FILE: runs}
        texts = units.texts_of(split.train, plan.unit)
        if earlier:
            words = plan.vocabulary_size if plan.tokens == "word" else 0
            known = Vocabulary.from_json(earlier[TOKENIZER_FILE])
            vocabulary = known.extended(texts, words, monitor)
        else:
            vocabulary = Vocabulary.fit(texts, plan.tokens, plan.vocabulary_size, monitor, "\n")
        return {TOKENIZER_FILE: vocabulary.to_json(), RUNS_FILE: runs}

    def build_model(self, settings: GenerateSettings, parts: Assets) -> KerasModel[Corpus]:
        from seqstudio.tasks.generate.model import TextModel
        from seqstudio.tasks.generate.tuning import Tuning

        kind = Tuning if settings.architecture == FINE_TUNED else TextModel
        return kind(Plan.of(settings), parts)

    def load_model(self, model: StoredModel, monitor: Monitor) -> Any:
        stored = model
        settings = GenerateSettings.parse(stored.card().settings)
        if settings.architecture != FINE_TUNED:
            return self.load_keras(model)
        from seqstudio.tasks.generate.copies import RUNS_FILE, Runs
        from seqstudio.tasks.generate.smollm2 import FineTuned

        runs = Runs.model_validate_json(stored.assets()[RUNS_FILE])
        return FineTuned(settings.unit, stored.weights(), runs)

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        if settings["architecture"] == FINE_TUNED:
            return ("learning_rate", "dropout", "weight_decay", "batch_size")
        return super().tunable(settings)

    def describe_scores(self, scores: Mapping[str, Any]) -> str:
        return describe(scores)

    def stored_spec(self, model: StoredModel, spec: ModelSpec[Any]) -> ModelSpec[Any]:
        return replace(
            spec, files=SMOLLM2 if self.settings_of(model).architecture == FINE_TUNED else ()
        )

    def write_sample(self, folder: Path) -> list[Path]:
        return write_sample_text(folder)

    def memory_estimate(self, settings: GenerateSettings) -> tuple[int, int]:
        """What is still automatic counts as small, as it will be chosen to fit."""
        tokens = (settings.batch_size or 1) * (settings.context or 1)
        if settings.architecture == FINE_TUNED:
            return 300_000 * settings.rank, _SMOLLM2_NUMBERS + tokens * 800_000
        width, layers = settings.width or 1, settings.layers or 1
        kinds = 200 if settings.tokens == "character" else settings.vocabulary_size or 1
        reach = {"bidirectional-lstm": 48 * width, "transformer": width // 4}
        per_layer = 24 * width + reach.get(settings.architecture, 0) * (settings.context or 1)
        weights = 10 * layers * width**2 + kinds * (settings.embedding or 1)
        return weights, tokens * (layers * per_layer + 4 * kinds)


TASK = GenerateTask()
