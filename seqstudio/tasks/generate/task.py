"""The Generate task: continuing a text, and training language models to do so."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import ReadOptions
from seqstudio.data.corpus import Corpus, read_corpus, write_sample_text
from seqstudio.data.dataset import ExampleIds, Preview, Split
from seqstudio.data.kinds import LABELLED, PAIRS, PROSE, UNKNOWN
from seqstudio.data.text import words_in
from seqstudio.models import store
from seqstudio.models.pinned import EXAMPLE_TEXTS, SMOLLM2
from seqstudio.models.spec import ModelSpec, deferred
from seqstudio.models.store import Assets, StoredModel
from seqstudio.models.task import Metric, PageFiles, Verdict, compare_with_baseline
from seqstudio.tasks.generate.model import WRITES_EXAMPLES, WRITES_TEXT, LanguageModel, target_texts
from seqstudio.tasks.generate.settings import (
    FINE_TUNED,
    GenerateSettings,
    ResolvedSettings,
    inherited_settings,
    likely_unit,
    resolve,
)
from seqstudio.training.task import (
    DropPrompt,
    KerasModel,
    NetworkTask,
    Preset,
    RequiredFiles,
    Suggestion,
)

if TYPE_CHECKING:
    import numpy as np

    from seqstudio.tasks.generate.copies import Runs

_MOST_CHARACTERS_TO_FINE_TUNE = 300_000
# They make up about a fifth of English, and next to none of other languages.
_ENGLISH = {"the", "and", "of", "that", "with", "you", "my", "it", "his", "is", "but", "this"}
_LEAST_ENGLISH_SHARE = 0.08
_SMOLLM2_NUMBERS = 450_000_000
_BASELINES = {"untouched_": "untouched SmolLM2", "ngram_": "an n-gram model"}


class GenerateTask(NetworkTask[LanguageModel, GenerateSettings, Corpus]):
    """Continue a seed, with a language model that was trained here or with SmolLM2."""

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
    example_data = EXAMPLE_TEXTS
    models = (
        ModelSpec(
            name="smollm2",
            task=name,
            about="A small general model by Hugging Face. It continues any English text fluently, "
            "and makes its facts up.",
            files=SMOLLM2,
            load=deferred("seqstudio.tasks.generate.smollm2:load_untouched"),
        ),
    )
    starter = "shakespeare"
    settings_type = GenerateSettings
    main_settings = ("architecture", "tokens", "unit", "start_from")
    example_noun = "passage"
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

    def read(self, paths: Sequence[Path], options: ReadOptions, monitor: Monitor) -> Corpus:
        corpus = read_corpus(paths, options.encoding, monitor)
        if isinstance(options, GenerateSettings) and options.unit != "auto":
            corpus = replace(corpus, unit=options.unit)
        return replace(corpus, choices={"start_from": list(store.cards_for(self.name))})

    def preview(self, data: Corpus, settings: GenerateSettings, plain: Preview) -> Preview:
        unit = likely_unit(data) if settings.unit == "auto" else settings.unit
        if unit == "text":
            return plain
        examples = data.opening(100_000).examples(unit)[:50]
        rows = [[example[:200].replace("\n", " ↵ ")] for example in examples]
        return replace(plain, columns=[f"Examples, one a {unit}"], rows=rows)

    def resolve_settings(
        self, data: Corpus, settings: GenerateSettings, monitor: Monitor
    ) -> GenerateSettings:
        return resolve(data, settings)

    def suggestion(self, data: Corpus, settings: GenerateSettings) -> Suggestion | None:
        from_scratch = settings.architecture != FINE_TUNED and not settings.start_from
        if not from_scratch or len(data.text) > _MOST_CHARACTERS_TO_FINE_TUNE:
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
        if (settings.model_dump() | inherited_settings(settings))["architecture"] != FINE_TUNED:
            return None
        return RequiredFiles(SMOLLM2, "SmolLM2", {"architecture": "lstm", "start_from": ""})

    def split(self, data: Corpus, settings: GenerateSettings, monitor: Monitor) -> Split[Corpus]:
        from seqstudio.tasks.generate.splits import split_corpus

        return split_corpus(data, settings, monitor)

    def whole(self, data: Corpus, split: Split[Corpus]) -> Corpus:
        return replace(data, unit=split.train.unit)

    def fit_preprocessor(
        self, split: Split[Corpus], settings: GenerateSettings, monitor: Monitor
    ) -> Assets:
        from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary
        from seqstudio.tasks.generate.copies import RUNS_FILE, Runs

        settings = ResolvedSettings.of(settings)
        base = store.find(settings.start_from).assets() if settings.start_from else {}
        runs = Runs.model_validate_json(base[RUNS_FILE]) if base else Runs(hashes="")
        assets = {RUNS_FILE: runs.extended(split.train, monitor).model_dump_json()}
        if settings.architecture == FINE_TUNED:
            return assets
        texts, size = target_texts(split.train, settings.unit), settings.vocabulary_size
        if base:
            words = size if settings.tokens == "word" else 0
            vocabulary = Vocabulary.from_json(base[TOKENIZER_FILE]).extended(texts, words, monitor)
        else:
            vocabulary = Vocabulary.fit(texts, settings.tokens, size, monitor, "\n")
        return assets | {TOKENIZER_FILE: vocabulary.to_json()}

    def build_model(self, settings: GenerateSettings, assets: Assets) -> KerasModel[Corpus]:
        from seqstudio.tasks.generate.training import LoraTraining, ScratchTraining

        if settings.architecture == FINE_TUNED:
            return LoraTraining(ResolvedSettings.of(settings))
        return ScratchTraining(ResolvedSettings.of(settings), assets)

    def stored_spec(
        self, model: StoredModel, spec: ModelSpec[LanguageModel]
    ) -> ModelSpec[LanguageModel]:
        settings = self.settings_of(model)
        files = SMOLLM2 if settings.architecture == FINE_TUNED else ()
        capabilities = {WRITES_TEXT} if settings.unit == "text" else {WRITES_TEXT, WRITES_EXAMPLES}
        return replace(spec, files=files, capabilities=frozenset(capabilities))

    def load_model(self, model: StoredModel, monitor: Monitor) -> LanguageModel:
        settings = ResolvedSettings.of(self.settings_of(model))
        if settings.architecture == FINE_TUNED:
            from seqstudio.tasks.generate.smollm2 import SmolLM2

            return SmolLM2(settings.unit, model.weights(), _runs_of(model))
        from seqstudio.models.onnx import open_graphs
        from seqstudio.tasks.generate.inference import NetworkModel

        graphs = open_graphs(model, self.network_of, monitor, threads=1)
        return NetworkModel(settings.unit, model.assets(), graphs)

    def for_scoring(self, data: Corpus, model: LanguageModel, monitor: Monitor) -> Corpus:
        return replace(data, unit=model.unit, id_stride=model.runs.stride)

    def example_ids(self, data: Corpus, monitor: Monitor) -> ExampleIds:
        from seqstudio.tasks.generate.copies import corpus_ids

        return corpus_ids(data, monitor)

    def select(self, data: Corpus, kept: "np.ndarray") -> Corpus:
        from seqstudio.tasks.generate.copies import select

        return select(data, kept)

    def ids_in_assets(self, model: StoredModel) -> "np.ndarray | None":
        runs = _runs_of(model)
        # Its runs of words are shorter than those of ids, but whole lines are hashed alike.
        return runs.known.astype("uint64") if runs.by_line and runs.complete else None

    def data_in(self, model: StoredModel) -> list[str]:
        from seqstudio.training.sharing import text_model_data

        return list(text_model_data(model))

    def exported_assets(self, model: StoredModel) -> Mapping[str, bytes]:
        from seqstudio.tasks.generate.copies import NO_RECORD, RUNS_FILE

        return {RUNS_FILE: NO_RECORD.model_dump_json().encode()}

    def size_settings(self, settings: Mapping[str, Any]) -> Sequence[str]:
        return () if settings["architecture"] == FINE_TUNED else super().size_settings(settings)

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        if settings["architecture"] == FINE_TUNED:
            return ("learning_rate", "dropout", "weight_decay", "batch_size")
        return super().tunable(settings)

    def verdict(self, scores: Mapping[str, Any]) -> Verdict | None:
        if not {"loss_per_character", "ngram_loss_per_character"} <= scores.keys():
            return None
        own, rival = scores["loss_per_character"], "a simple rule"
        baseline, how = scores["ngram_loss_per_character"], "counting which letters follow which"
        if (untouched := scores.get("untouched_loss_per_character", baseline)) < baseline:
            baseline, rival, how = untouched, "the model it began from", "SmolLM2 with no training"
        reason = f"Its loss on new text is {own:.2f} a character, against {baseline:.2f} for {how}."
        return compare_with_baseline(own, baseline, rival, reason)

    def describe_scores(self, scores: Mapping[str, Any]) -> str:
        if "loss_per_character" not in scores:
            return ""
        baselines = [
            f"{scores[f'{prefix}loss_per_character']:.3f} for {name}"
            for prefix, name in _BASELINES.items()
            if f"{prefix}loss_per_character" in scores
        ]
        against = f", against a loss of {' and '.join(baselines)}" if baselines else ""
        return (
            f"loss {scores['loss_per_character']:.3f} ({scores['bits_per_character']:.2f} bits) a "
            f"character, perplexity {scores['perplexity']:,.1f}{against}"
        )

    def write_sample(self, folder: Path) -> list[Path]:
        return write_sample_text(folder)

    def memory_estimate(self, settings: GenerateSettings) -> tuple[int, int]:
        # What is still automatic counts as small, as it will be chosen to fit.
        tokens = (settings.batch_size or 1) * (settings.context or 1)
        if settings.architecture == FINE_TUNED:
            return 300_000 * settings.rank, _SMOLLM2_NUMBERS + tokens * 800_000
        width, layers = settings.width or 1, settings.layers or 1
        vocabulary = 200 if settings.tokens == "character" else settings.vocabulary_size or 1
        per_position = {"bidirectional-lstm": 48 * width, "transformer": width // 4}
        per_layer = 24 * width + per_position.get(settings.architecture, 0) * (
            settings.context or 1
        )
        weights = 10 * layers * width**2 + vocabulary * (settings.embedding or 1)
        return weights, tokens * (layers * per_layer + 4 * vocabulary)


def _runs_of(model: StoredModel) -> "Runs":
    from seqstudio.tasks.generate.copies import RUNS_FILE, Runs

    return Runs.model_validate_json(model.assets()[RUNS_FILE])


TASK = GenerateTask()
