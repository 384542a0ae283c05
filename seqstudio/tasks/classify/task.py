"""The classify task."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, product
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import write_text
from seqstudio.core.wording import counted, listed
from seqstudio.data.dataset import ExampleIds, Preview, Split
from seqstudio.data.kinds import LABELLED, NUMBERS, PAIRS, PROSE, UNKNOWN
from seqstudio.data.labelled.examples import Examples, LabelledReading, ModelReading
from seqstudio.models.shared import MINILM
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import StoredModel
from seqstudio.models.task import Metric, PageFiles, Verdict
from seqstudio.tasks.classify.results import CLASSIFIER_FILE, read_info
from seqstudio.tasks.classify.settings import (
    CLASSICS,
    SENSOR_NETWORKS,
    TEXT_NETWORKS,
    ClassifySettings,
)
from seqstudio.training.checkpoints import CheckpointStore
from seqstudio.training.task import DropPrompt, EstimatorTask, Preset, RequiredFiles, TrainResult

if TYPE_CHECKING:
    import numpy as np

    from seqstudio.tasks.classify.classifier import Classifier

_NETWORKS = TEXT_NETWORKS | SENSOR_NETWORKS
_PREVIEWED_WORDS = 14
# How often luck alone may pass for skill.
_SIGNIFICANCE = 0.05
_ENOUGH_EXAMPLES, _CLEAR_F1_GAIN, _CLEAR_LOG_LOSS_GAIN = 30, 0.1, 0.1

# The example data: messages to a shop, put together from parts.
_OPENINGS = ("Hello,", "Hi there!", "Good morning.", "Sorry to bother you, but", "")
_THINGS = ("lamp", "kettle", "blue jacket", "desk chair", "radio", "garden hose")
_MESSAGES = {
    "billing": (
        "I was charged twice for the {}.",
        "can you send me an invoice for the {}?",
        "the price of the {} on my card statement is wrong.",
        "my discount code did not work on the {}.",
    ),
    "delivery": (
        "the {} has not arrived yet.",
        "when will you send the {}?",
        "the courier left my {} at the wrong house.",
        "can I change the address for the {}?",
    ),
    "returns": (
        "the {} arrived broken.",
        "how do I send the {} back?",
        "can I change the {} for another one?",
        "the {} did not work, and I want my money back.",
    ),
}


class ClassifyTask(EstimatorTask["Classifier", ClassifySettings, Examples]):
    """Sorting texts or sensor recordings into classes."""

    name = "classify"
    title = "Classify"
    icon = "tag-outline"
    purpose = "Sort texts or sensor recordings into classes."
    summary = "label a text, or each row of a file"
    page = "seqstudio.ui.panels.classify.page:ClassifyPage"
    command = "seqstudio.cli.commands.classify"
    use_files = PageFiles(keeps=(LABELLED, PROSE, PAIRS, NUMBERS, UNKNOWN))
    train_files = PageFiles(opens=(LABELLED,), keeps=(PROSE, PAIRS, NUMBERS, UNKNOWN))
    drop_prompt = DropPrompt(
        "Drop examples with their labels",
        "A table of texts and labels, a folder for each class, or lines that start with their "
        "label. For sensors, a table of readings or a .ts file.",
        takes_folders=True,
    )
    models = (MINILM,)
    file_settings = ("vectors",)
    starter = "sentiment"
    settings_type = ClassifySettings
    read_options_type = ModelReading
    main_settings = ("model", "text_column", "label_columns")
    metrics = (Metric("accuracy", "accuracy"), Metric("f1", "F1"))
    presets = MappingProxyType(
        {
            "quick": Preset("A first look at whether the data works.", {"minutes": 1}),
            "balanced": Preset("Time to try every candidate on most data."),
            "thorough": Preset("For many long texts or recordings.", {"minutes": 60, "width": 128}),
        }
    )

    def load_model(self, model: StoredModel, monitor: Monitor) -> "Classifier":
        from seqstudio.tasks.classify.classifier import Classifier

        return Classifier.load(model, monitor)

    def stored_spec(
        self, model: StoredModel, spec: ModelSpec["Classifier"]
    ) -> ModelSpec["Classifier"]:
        settings = self.settings_of(model)
        # The settings are asked first, as a large vocabulary is slow to parse.
        if settings.model == "auto" and settings.sentence_vectors and read_info(model).needs_minilm:
            return replace(spec, files=MINILM.files)
        return spec

    def read(self, paths: Sequence[Path], options: LabelledReading, monitor: Monitor) -> Examples:
        from seqstudio.tasks.classify.splitting import trainable

        return trainable(self.read_test(paths, options, monitor))

    def read_test(
        self, paths: Sequence[Path], options: LabelledReading, monitor: Monitor
    ) -> Examples:
        from seqstudio.data.labelled.reader import read_examples

        return read_examples(paths, options, monitor)

    def read_options_for(self, model: StoredModel) -> dict[str, Any]:
        info = read_info(model)
        return {
            "class_names": self.settings_of(model).class_names,
            "window": info.window,
            "known_text": info.text_column,
            "known_labels": info.label_columns,
            "known_channels": info.channels,
        }

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.data.export import to_csv

        rows = []
        for topic, messages in _MESSAGES.items():
            for opening, message, thing in product(_OPENINGS, messages, _THINGS):
                text = message.format(thing)
                if opening[-1:] in ("", ".", "!"):
                    text = text[0].upper() + text[1:]
                rows.append((f"{opening} {text}".strip(), topic))
        random.Random(0).shuffle(rows)
        file = folder / "shop-messages.csv"
        write_text(file, to_csv([("message", "topic"), *rows]))
        return [file]

    def preview(self, data: Examples, settings: ClassifySettings, plain: Preview) -> Preview:
        from seqstudio.tasks.classify.features import Tokenizer

        if data.channels:
            return plain
        tokenizer = Tokenizer(settings)
        is_bag = settings.model in ("auto", "bag-linear", "bag-mlp")
        tokenize = tokenizer.terms if is_bag else tokenizer.words
        rows = [
            [label, text, " · ".join(tokenize(" ".join(text.split()[:_PREVIEWED_WORDS])))]
            for label, text in plain.rows
        ]
        return replace(plain, columns=["Label", "Text", "As prepared"], rows=rows, wide=(1, 2))

    def required_files(self, data: Examples, settings: ClassifySettings) -> RequiredFiles | None:
        if settings.model != "auto" or not settings.sentence_vectors or data.channels:
            return None
        purpose = "MiniLM, which often helps with English,"
        return RequiredFiles(MINILM.files, purpose, {"sentence_vectors": False})

    def example_ids(self, data: Examples, monitor: Monitor) -> ExampleIds:
        examples = monitor.track(data.examples, "Recognising the examples")
        return ExampleIds.of([each.identity] for each in examples)

    def select(self, data: Examples, kept: "np.ndarray") -> Examples:
        return data.only(list(compress(data.examples, kept)))

    def split(
        self, data: Examples, settings: ClassifySettings, monitor: Monitor
    ) -> Split[Examples]:
        from seqstudio.tasks.classify.splitting import split_examples
        from seqstudio.training.learning import require_room

        fitting = [*SENSOR_NETWORKS, *CLASSICS] if data.channels else ["bag-linear", *TEXT_NETWORKS]
        if settings.model not in ("auto", *fitting):
            kind, choices = "sensor readings" if data.channels else "texts", listed(fitting, 20)
            raise UserError(f"“{settings.model}” cannot classify {kind}. Choose auto, {choices}.")
        if settings.model in _NETWORKS:
            width = max(settings.width, settings.embedding)
            weights = (settings.hashing or 30_000) * width + 16 * settings.layers * width**2
            require_room(weights, 40 * settings.batch_size * settings.max_length * width, True)
        else:
            require_room(8 * settings.hashing * len(data.classes), 0, True)
        if data.window and len({each.cells[0] for each in data.examples}) < 3:
            monitor.notice(
                "The test windows come from the same recording as the training windows, at other "
                "times. On another person or day, expect a lower score."
            )
        return split_examples(data, settings, monitor)

    def fit(
        self,
        data: Examples,
        settings: ClassifySettings,
        monitor: Monitor,
        checkpoints: CheckpointStore,
    ) -> TrainResult:
        from seqstudio.tasks.classify.candidates import TrainingContext
        from seqstudio.tasks.classify.selection import select_model
        from seqstudio.training.leakage import remove_leaks
        from seqstudio.training.learning import split_data

        split = split_data(self, data, settings, monitor)
        if settings.use_all_data:  # The validation part still chooses the model and thresholds.
            split = replace(split, train=data.only([*split.train.examples, *split.test.examples]))
        clean = remove_leaks(self, split, settings, monitor)
        tested = checkpoints.scores_at_end and not settings.use_all_data and not clean.remark
        run = TrainingContext(clean.split, settings, monitor, checkpoints)
        result = select_model(run, clean.split.test if tested else None)
        return replace(
            result,
            remark=clean.remark,
            example_ids=clean.ids,
            split_fingerprint=split.fingerprint(),
        )

    def layers(self, data: Examples, settings: ClassifySettings, monitor: Monitor) -> list[Any]:
        from seqstudio.tasks.classify.candidates import TrainingContext, untrained_network
        from seqstudio.training.learning import split_data

        split = split_data(self, data, settings, monitor)
        if settings.model not in _NETWORKS:
            return []
        run = TrainingContext(split, settings, monitor, CheckpointStore())
        _, network = untrained_network(settings.model, run)
        return network.layer_summaries()

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        if self.trains_one_curve(settings):
            return [*super().tunable(settings), "bidirectional"]
        return ("ngrams", "scoring", "stop_words", "lowercase", "punctuation", "extra_features")

    def trains_one_curve(self, settings: Mapping[str, Any]) -> bool:
        return settings["model"] in _NETWORKS

    def data_in(self, model: StoredModel) -> list[str]:
        from seqstudio.training.sharing import quoted, vocabulary_data

        info, state, held = read_info(model), model.json(CLASSIFIER_FILE), []
        if state["kind"] == "classic":
            recordings = counted(len(model.weights()["features"]), "training recording")
            held.append(f"The summary features and the label of {recordings}")
        held += vocabulary_data(state.get("terms") or state.get("words") or [], "words and phrases")
        held.append(f"The names of the classes, and how common each is: {quoted(info.classes)}")
        if columns := list(filter(None, [info.text_column, *info.label_columns, *info.channels])):
            held.append(f"The names of the columns: {quoted(columns)}")
        if "scaler" in state:
            held.append("The mean and spread of each channel")
        return held

    def verdict(self, scores: Mapping[str, Any]) -> Verdict | None:
        if not scores.keys() >= {"accuracy", "baseline_accuracy", "examples"}:
            return None
        own, baseline = scores["accuracy"], scores["baseline_accuracy"]
        count = int(scores["examples"])
        right = round(own * count)
        reason = (
            f"It got {right:,} of {count:,} test examples right. Always giving the commonest "
            f"answer gets {round(baseline * count):,}."
        )
        if not right:
            advice = "Check that the labels were read as you meant."
            return Verdict(False, "No use", f"{reason} {advice}")
        if own > baseline and _binomial_tail(right, count, baseline) < _SIGNIFICANCE:
            return Verdict(True, "Beats guessing", reason)
        # Where one class is nearly all, finding the others hardly shows in accuracy.
        if (
            count >= _ENOUGH_EXAMPLES
            and scores["f1"] > scores["baseline_f1"] + _CLEAR_F1_GAIN
            and scores["log_loss"] < scores["baseline_log_loss"] * (1 - _CLEAR_LOG_LOSS_GAIN)
        ):
            return Verdict(True, "Beats guessing on the rarer classes", reason)
        if count < _ENOUGH_EXAMPLES and (own > baseline or right == count):
            return Verdict(None, "Too little test data to tell", reason)
        is_worse = 1 - _binomial_tail(right + 1, count, baseline) < _SIGNIFICANCE
        return Verdict(False, f"{'Worse' if is_worse else 'No better'} than guessing", reason)


def _binomial_tail(right: int, count: int, rate: float) -> float:
    """How often a guesser who is right at this rate would get at least `right` of `count`."""
    if not 0 < rate < 1:
        return float(right <= rate * count)

    # Not SciPy's, as the lists of models would wait for its import on the window's thread.
    def log_prob(hits: int) -> float:
        ways = math.lgamma(count + 1) - math.lgamma(hits + 1) - math.lgamma(count - hits + 1)
        return ways + hits * math.log(rate) + (count - hits) * math.log1p(-rate)

    return sum(math.exp(log_prob(hits)) for hits in range(right, count + 1))


TASK = ClassifyTask()
