"""The declaration of the translate task, with its ready models and its example data."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import write_text
from seqstudio.core.settings import blank_of, titles_of
from seqstudio.data.dataset import ExampleIds, Preview, Split
from seqstudio.data.kinds import DOCUMENTS, LABELLED, NUMBERS, PAIRS, PROSE, UNKNOWN
from seqstudio.data.languages import Pair, direction, language_name
from seqstudio.data.pairs import PairReading, Pairs, read_pairs
from seqstudio.data.text import bare_letters
from seqstudio.models import mozilla, store
from seqstudio.models.downloads import WebFile
from seqstudio.models.registry import find_model, models_for
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import About, Assets, StoredModel
from seqstudio.models.task import Metric, Option, PageFiles, Verdict
from seqstudio.tasks.translate.catalogue import MOZILLA, T5_MODELS
from seqstudio.tasks.translate.finetuning import bases
from seqstudio.tasks.translate.sample import phrase_book
from seqstudio.tasks.translate.settings import (
    MARIAN,
    PRESETS,
    ImportedSettings,
    TranslateSettings,
    languages_of,
)
from seqstudio.tasks.translate.verdict import few_sentences, general_score, verdict
from seqstudio.training.task import DropPrompt, KerasModel, NetworkTask, RequiredFiles, Suggestion
from seqstudio.training.warm_start import fine_tuning_rate

if TYPE_CHECKING:
    import numpy as np

    from seqstudio.tasks.translate.translator import TranslationModel

MIN_DISTINCT_PAIRS = 20
MIN_HELD_OUT_PAIRS, MAX_HELD_OUT_PAIRS = 300, 2000
# On a laptop, at a typical size of network.
_TOKENS_A_MINUTE = 420_000
# Mozilla's largest network with its untouched copy, and what a step holds for each token.
_MARIAN_WEIGHTS, _MARIAN_ACTIVATIONS = 50_000_000, 250_000
_MULTI30K = (
    "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a"
)
_MULTI30K_FILES = {
    "de": (637_044, "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6"),
    "en": (568_929, "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f"),
}


class TranslateTask(NetworkTask["TranslationModel", TranslateSettings, Pairs]):
    """Text from one language to another."""

    name = "translate"
    title = "Translate"
    icon = "translate"
    purpose = "Translate text, with nothing leaving this computer."
    summary = "translate text, a file or standard input"
    page = "seqstudio.ui.panels.translate.page:TranslatePage"
    command = "seqstudio.cli.commands.translate"
    use_files = PageFiles(opens=(DOCUMENTS,), keeps=(PROSE, UNKNOWN))
    train_files = PageFiles(opens=(PAIRS,), keeps=(LABELLED, PROSE, NUMBERS, UNKNOWN))
    drop_prompt = DropPrompt(
        "Drop a file of sentence pairs",
        "Two columns in any two languages (tab-separated, CSV or Excel), a TMX file, "
        "or two files with a sentence on each line.",
    )
    example_data = (
        tuple(
            WebFile(
                title="Multi30k, German to English",
                stem=f"multi30k-{language}",
                url=f"{_MULTI30K}/data/task1/raw/train.{language}.gz",
                size=size,
                sha256=sha256,
                terms="non-commercial research only; Elliott et al. 2016",
            )
            for language, (size, sha256) in _MULTI30K_FILES.items()
        ),
    )
    models = T5_MODELS
    family = MOZILLA
    example_noun = "sentence pair"
    data_settings = ("swap", "find_direction", "headings", "sheet", "hold_out", "replay")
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
    imported_settings_type = ImportedSettings
    main_settings = ("source_language", "target_language", "swap", "architecture", "start_from")
    metrics = (Metric("bleu", "BLEU", 1), Metric("chrf", "chrF", 1))
    presets = PRESETS

    def read(self, paths: Sequence[Path], options: PairReading, monitor: Monitor) -> Pairs:
        return read_pairs(paths, options, monitor)

    def preview(self, data: Pairs, settings: TranslateSettings, plain: Preview) -> Preview:
        from seqstudio.tasks.translate.direction import orient_for_training

        found = orient_for_training(data, bases.with_base(data, settings), Monitor())
        preview = found.applied_to(data).preview()
        names = [spec.name for spec in models_for(self.name) if bases.can_start_from(spec)]
        return replace(preview, choices={**preview.choices, "start_from": names})

    def resolve_settings(
        self, data: Pairs, settings: TranslateSettings, monitor: Monitor
    ) -> TranslateSettings:
        from seqstudio.tasks.translate.direction import orient_for_training

        asked, settings = settings, bases.with_base(data, settings)
        found = orient_for_training(data, settings, monitor)
        data, (source, target) = found.applied_to(data), found.languages
        changes: dict[str, Any] = {"source_language": source, "target_language": target}
        changes["swap"] = settings.swap != found.backwards
        if settings.dropout is None:
            changes["dropout"] = _dropout_for(data, settings)
        if settings.start_from:
            changes |= self._for_update(data, settings, monitor)
        if settings.start_from and not asked.start_from and asked.architecture != MARIAN:
            monitor.notice(
                f"So few pairs cannot teach a language, so it starts from “{settings.start_from}”. "
                "To start from nothing, choose another network (architecture=transformer)."
            )
        monitor.notice(*found.notes)
        return settings.model_copy(update=changes)

    def _for_update(
        self, data: Pairs, settings: TranslateSettings, monitor: Monitor
    ) -> dict[str, Any]:
        """The settings that follow from going on from a model."""
        replay = settings.replay
        if replay == "auto":
            replay = "on" if self._may_forget(data, settings, monitor) else "off"
        changes: dict[str, Any] = {"replay": replay}
        if settings.hold_out == "auto":
            changes["hold_out"] = "new"
        if replay == "off" and settings.architecture != MARIAN:
            return changes | fine_tuning_rate(settings)
        is_small = replay == "on" and len(data.pairs) <= bases.MAX_FINE_TUNING_PAIRS
        if is_small and len(_related(data.pairs, monitor)) < MIN_DISTINCT_PAIRS:
            changes["use_all_data"] = True
        return changes | bases.fine_tuning_settings(data, settings)

    def _may_forget(self, data: Pairs, settings: TranslateSettings, monitor: Monitor) -> bool:
        """Whether these are a few pairs in the base's direction, without most of its own."""
        if settings.architecture == MARIAN:
            return True
        import numpy as np

        from seqstudio.training.leakage import seen_by_base

        is_few = len(data.pairs) <= bases.MAX_FINE_TUNING_PAIRS
        if not (is_few and bases.fits_base(settings.start_from, data.languages)):
            return False
        known = seen_by_base(settings, monitor)
        return not known.size or np.isin(known, self.example_ids(data, monitor).ids).mean() < 0.5

    def can_fine_tune(self, spec: ModelSpec[Any]) -> bool:
        return bases.is_marian(spec)

    def suggestion(self, data: Pairs, settings: TranslateSettings) -> Suggestion | None:
        is_few = not settings.start_from and len(data.pairs) <= bases.MAX_FINE_TUNING_PAIRS
        if not (is_few and (spec := bases.mozilla_base(data, settings))):
            return None
        return Suggestion(
            "A translator that starts from nothing needs tens of thousands of pairs. Mozilla’s "
            f"model knows {direction(*spec.language_pairs[0])}, and can learn your wording.",
            "Fine-tune Mozilla’s model",
            {"architecture": MARIAN},
        )

    def required_files(self, data: Pairs, settings: TranslateSettings) -> RequiredFiles | None:
        spec = bases.wanted_base(data, settings)
        if not (spec and spec.files and bases.is_marian(spec)):
            return None
        from_nothing = {"architecture": "transformer", "start_from": ""}
        purpose = f"Fine-tuning “{spec.name}”"
        return RequiredFiles(spec.files, purpose, from_nothing, changes_plan=True)

    def helpful_files(self, settings: Mapping[str, Any]) -> RequiredFiles | None:
        name = settings.get("start_from")
        if not name or settings.get("replay") == "off" or not bases.is_marian(find_model(name)):
            return None
        reverse = bases.reverse_model(bases.base_languages(name)[0])
        purpose = "To practise on general sentences, and so forget less, fine-tuning"
        return RequiredFiles(reverse.files, purpose) if reverse else None

    def inherited_about(self, settings: Mapping[str, Any]) -> About:
        if settings["architecture"] == MARIAN and not store.exists(settings["start_from"]):
            return About(credit=mozilla.CREDIT, terms=mozilla.TERMS)
        return super().inherited_about(settings)

    def describe_training(self, resolved: Mapping[str, Any]) -> str:
        if resolved["replay"] != "on" or not resolved["start_from"]:
            return ""
        return (
            f"A copy of “{resolved['start_from']}” learns your wording. It also practises general "
            "sentences, so as not to forget them. A few hundred pairs take a few minutes."
        )

    def unused_settings(self, resolved: Mapping[str, Any]) -> Collection[str]:
        if resolved["start_from"]:
            return (*bases.SIZE_SETTINGS, "vocabulary_size")
        unused = ["replay", "hold_out"]
        if resolved["architecture"] == "transformer":
            return [*unused, "recurrent_width", "recurrent_layers", "reverse_source"]
        is_plain = resolved["architecture"] == "plain-lstm"
        return [
            *unused,
            "encoder_layers",
            "decoder_layers",
            "heads" if is_plain else "reverse_source",
        ]

    def reads_differently(self, settings: TranslateSettings, resolved: TranslateSettings) -> bool:
        return settings.swap != resolved.swap

    def describe_resolved(self, resolved: Mapping[str, Any]) -> dict[str, str]:
        fields = self.settings_type.model_fields
        keys = ("source_language", "target_language")
        found = {key: language_name(resolved[key]) or blank_of(fields[key]) for key in keys}
        network = titles_of(fields["architecture"]).get(resolved["architecture"])
        return found | {
            "start_from": resolved["start_from"] or blank_of(fields["start_from"]),
            "architecture": f"Auto: {network or resolved['architecture']}",
        }

    def swap_settings(
        self, data: Pairs, asked: Mapping[str, Any], resolved: Mapping[str, Any]
    ) -> dict[str, Any]:
        if data.named and (asked.get("source_language") or asked.get("target_language")):
            # The model's languages pick the sides by their headings, whatever `swap` says.
            return {"headings": "right" if data.headings_reversed else "reversed"}
        return {"swap": not resolved["swap"], "find_direction": False}

    def split(self, data: Pairs, settings: TranslateSettings, monitor: Monitor) -> Split[Pairs]:
        """Three parts that share no sentence. Pairs that a base model has seen all train."""
        from seqstudio.data.splits import split_groups
        from seqstudio.training.leakage import seen_by_base

        pairs, groups = data.pairs, _related(data.pairs, monitor)
        if settings.start_from and settings.use_all_data and len(groups) < MIN_DISTINCT_PAIRS:
            return Split(data, data, data)
        if len(groups) < MIN_DISTINCT_PAIRS:
            raise UserError(
                f"That is too few sentence pairs: {len(groups)} distinct ones. Training needs at "
                f"least {MIN_DISTINCT_PAIRS}, and a useful translator needs tens of thousands."
            )
        trained: list[Pair] = []
        if settings.start_from and settings.hold_out == "new":
            seen = self.seen(Pairs(pairs), seen_by_base(settings, monitor), monitor)
            if seen.any():
                monitor.notice(
                    f"“{settings.start_from}” has seen {seen.sum():,} of these {len(seen):,} "
                    "pairs. None of those is scored."
                )
            # A handful of new pairs is worth more learned than held out.
            if sum(not seen[group].any() for group in groups) >= MIN_DISTINCT_PAIRS:
                for group in groups:
                    seen[group] = seen[group].any()
                trained, pairs = list(compress(pairs, seen)), list(compress(pairs, ~seen))
                groups = _related(pairs, monitor)
        shares = _with_enough_held_out(settings, len(pairs))
        train, validation, test = split_groups(pairs, groups, shares, MAX_HELD_OUT_PAIRS)
        parts = (train + trained, validation, test)
        return Split(*(Pairs(part, languages=data.languages) for part in parts))

    def seen(self, data: Pairs, known: "np.ndarray", monitor: Monitor) -> "np.ndarray":
        """Either way round: a model may have learned the way back."""
        forwards, backwards = (self.example_ids(each, monitor) for each in (data, data.swapped()))
        return forwards.among(known) | backwards.among(known)

    def example_ids(self, data: Pairs, monitor: Monitor) -> ExampleIds:
        return ExampleIds.of(map(_keys, monitor.track(data.all_pairs, "Identifying the pairs")))

    def select(self, data: Pairs, kept: "np.ndarray") -> Pairs:
        chosen, fit = list(compress(data.all_pairs, kept)), set(data.pairs)
        pairs = [pair for pair in dict.fromkeys(chosen) if pair in fit]
        return replace(data, pairs=pairs, unfiltered=chosen)

    def fit_preprocessor(
        self, split: Split[Pairs], settings: TranslateSettings, monitor: Monitor
    ) -> Assets:
        if settings.architecture == MARIAN:
            from seqstudio.tasks.translate.finetuning.marian_assets import MARIAN_FILE, read_base

            return {MARIAN_FILE: read_base(settings.start_from, monitor)[0].model_dump_json()}
        from seqstudio.tasks.translate.training import fit_vocabulary

        return fit_vocabulary(split.train, settings, monitor)

    def build_model(self, settings: TranslateSettings, assets: Assets) -> KerasModel[Pairs]:
        from seqstudio.tasks.translate.finetuning.tuner import FineTuner
        from seqstudio.tasks.translate.training import KerasTranslator, MarianTranslator

        kind = MarianTranslator if settings.architecture == MARIAN else KerasTranslator
        build = partial(kind, settings, assets)
        return FineTuner(build) if settings.start_from and settings.replay == "on" else build()

    def stored_spec(
        self, model: StoredModel, spec: ModelSpec["TranslationModel"]
    ) -> ModelSpec["TranslationModel"]:
        return replace(spec, language_pairs=[languages_of(model.card().settings)])

    def load_model(self, model: StoredModel, monitor: Monitor) -> "TranslationModel":
        from seqstudio.tasks.translate.translator import TranslationModel, trained_engine

        settings = self.settings_of(model)
        if isinstance(settings, ImportedSettings):
            from seqstudio.tasks.translate.importers.importing import imported_engine

            return TranslationModel(model.name, [imported_engine(model)])
        weights, graphs = model.weights(), {}
        if settings.architecture == MARIAN:
            from seqstudio.tasks.translate.finetuning.marian_assets import MarianAssets

            languages = settings.source_language, settings.target_language
            engine = MarianAssets.of(model.assets()).engine(weights, languages)
            return TranslationModel(model.name, [engine])
        if settings.is_recurrent:
            from seqstudio.models.onnx import open_graphs

            graphs = open_graphs(model, self.network_of, monitor, weights)
        engine = trained_engine(settings, model.assets(), weights, graphs)
        return TranslationModel(model.name, [engine])

    def for_scoring(self, data: Pairs, model: "TranslationModel", monitor: Monitor) -> Pairs:
        from seqstudio.tasks.translate.direction import orient_for_scoring
        from seqstudio.tasks.translate.translator import Translator

        return orient_for_scoring(data, Translator([model.engine(*data.languages)]), monitor)

    def brief_scores(self, scores: Mapping[str, Any]) -> str:
        brief, tested = super().brief_scores(scores), few_sentences(scores)
        return f"{brief}, on only {tested}" if brief and tested else brief or general_score(scores)

    def describe_scores(self, scores: Mapping[str, Any]) -> str:
        phrases = dict.fromkeys([self.brief_scores(scores), general_score(scores)])
        return "; ".join(filter(None, phrases))

    def verdict(self, scores: Mapping[str, Any]) -> Verdict | None:
        return verdict(scores)

    def data_in(self, model: StoredModel) -> list[str]:
        from seqstudio.training.sharing import text_model_data

        return list(text_model_data(model))

    def size_settings(self, settings: Mapping[str, Any]) -> Sequence[str]:
        sizes = super().size_settings(settings)
        return (*sizes, "feed_forward", "recurrent_width") if sizes else ()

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
        from seqstudio.tasks.translate.importers.importing import import_package

        languages = options.get("source_language", ""), options.get("target_language", "")
        return import_package(path, choose_name, languages, monitor)

    def write_sample(self, folder: Path) -> list[Path]:
        file = folder / "spanish-english.tsv"
        write_text(file, phrase_book())
        return [file]

    def memory_estimate(self, settings: TranslateSettings) -> tuple[int, int]:
        if settings.architecture == MARIAN:
            return _MARIAN_WEIGHTS, settings.batch_tokens * _MARIAN_ACTIVATIONS
        width, inner = settings.width, settings.feed_forward
        layers = settings.encoder_layers + settings.decoder_layers
        if settings.is_recurrent:
            layers, width = 2 * settings.recurrent_layers, max(width, settings.recurrent_width)
        weights = layers * width * (8 * width + 2 * inner) + settings.vocabulary_size * width
        per_layer = 24 * width + 3 * inner + 6 * settings.heads * settings.max_length
        return weights, settings.batch_tokens * (layers * per_layer + 4 * settings.vocabulary_size)


def _keys(pair: Pair) -> Iterable[str]:
    """What pairs are recognised by: each side, case and punctuation aside."""
    return f"source:{bare_letters(pair[0])}", f"target:{bare_letters(pair[1])}"


def _related(pairs: Sequence[Pair], monitor: Monitor) -> list[list[int]]:
    from seqstudio.data.splits import related_groups

    return related_groups(map(_keys, monitor.track(pairs, "Splitting the data")))


def _dropout_for(data: Pairs, settings: TranslateSettings) -> float:
    """The dropout: from 0.05 for data that is seen four times, to 0.25 at forty."""
    tokens = sum(len(target) for _, target in data.pairs) / bases.CHARACTERS_A_TOKEN
    limits = (
        settings.epochs,
        settings.minutes * _TOKENS_A_MINUTE / tokens,
        settings.steps * settings.batch_tokens / tokens,
    )
    epochs = min(filter(None, limits))
    return round(min(max(0.05 + 0.2 * math.log10(epochs / 4), 0.05), 0.25), 2)


def _with_enough_held_out(settings: TranslateSettings, pairs: int) -> TranslateSettings:
    """The settings with default shares raised, where they give too few pairs to score by."""
    least = min(0.1, MIN_HELD_OUT_PAIRS / pairs)
    fields = TranslateSettings.model_fields
    defaults = (
        k for k in ("validation_share", "test_share") if getattr(settings, k) == fields[k].default
    )
    return settings.model_copy(update={key: max(least, fields[key].default) for key in defaults})


TASK = TranslateTask()
