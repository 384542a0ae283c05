"""The classify task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Preview, Split
from seqstudio.data.kinds import (
    LABELLED,
    NUMBERS,
    PAIRS,
    PROSE,
    UNKNOWN,
)
from seqstudio.data.labelled.examples import Examples, LabelledReading, ModelReading
from seqstudio.data.labelled.reader import read_examples
from seqstudio.models.pinned import MINILM
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import StoredModel
from seqstudio.models.task import Metric, PageFiles
from seqstudio.tasks.classify.preparation import Preparer
from seqstudio.tasks.classify.ready import MODELS
from seqstudio.tasks.classify.results import CLASSIFIER_FILE, Outline
from seqstudio.tasks.classify.sample import write_sample
from seqstudio.tasks.classify.settings import SENSOR_NETWORKS, TEXT_NETWORKS, ClassifySettings
from seqstudio.training.checkpoints import CheckpointStore
from seqstudio.training.learning import require_room
from seqstudio.training.task import DropPrompt, EstimatorTask, Preset, RequiredFiles, TrainResult

_PREVIEWED_WORDS = 14


class ClassifyTask(EstimatorTask[Any, ClassifySettings, Examples]):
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
    models = MODELS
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

    def read(self, paths: Sequence[Path], reading: LabelledReading, monitor: Monitor) -> Examples:
        from seqstudio.tasks.classify.splitting import trainable

        return trainable(read_examples(paths, reading, monitor))

    def read_test(
        self, paths: Sequence[Path], reading: LabelledReading, monitor: Monitor
    ) -> Examples:
        return read_examples(paths, reading, monitor)

    def read_options_for(self, model: StoredModel) -> dict[str, Any]:
        settings, parts = model.card().settings, model.assets()
        outline = Outline.model_validate_json(parts[CLASSIFIER_FILE])
        return {
            "class_names": settings["class_names"],
            "window": outline.window,
            "known_text": outline.text_column,
            "known_labels": outline.label_columns,
            "known_channels": outline.channels,
        }

    def preview(self, data: Examples, settings: ClassifySettings, plain: Preview) -> Preview:
        if data.channels:
            return plain
        preparer = Preparer(settings)
        terms = (
            preparer.terms
            if settings.model in ("auto", "bag-linear", "bag-mlp")
            else preparer.words
        )
        openings = (" ".join(text.split()[:_PREVIEWED_WORDS]) for _, text in plain.rows)
        rows = [
            [*row, " · ".join(terms(text))] for row, text in zip(plain.rows, openings, strict=True)
        ]
        return replace(plain, columns=["Label", "Text", "As prepared"], rows=rows, wide=(1, 2))

    def layers(self, data: Examples, settings: ClassifySettings, monitor: Monitor) -> list[Any]:
        from seqstudio.tasks.classify.contest import untrained_network
        from seqstudio.tasks.classify.predictor import Lesson

        split = self.split(data, settings, monitor)
        if settings.model not in TEXT_NETWORKS | SENSOR_NETWORKS:
            return []
        network = untrained_network(settings.model, Lesson(split, settings, monitor)).network
        return network.layer_summaries()

    def required_files(self, data: Examples, settings: ClassifySettings) -> RequiredFiles | None:
        if settings.model != "auto" or not settings.sentence_vectors or data.channels:
            return None
        return RequiredFiles(
            MINILM, "MiniLM, which often helps with English,", {"sentence_vectors": False}
        )

    def fit(
        self, data: Examples, settings: ClassifySettings, monitor: Monitor, journal: CheckpointStore
    ) -> TrainResult:
        from seqstudio.tasks.classify.contest import hold_contest

        split = self.split(data, settings, monitor)
        # The validation part still has the model and thresholds to choose.
        if settings.use_all_data:
            split = replace(split, train=data.only([*split.train.examples, *split.test.examples]))
        return hold_contest(split, settings, monitor, journal)

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        if self.trains_one_curve(settings):
            return [*super().tunable(settings), "bidirectional"]
        return ("ngrams", "scoring", "stop_words", "lowercase", "punctuation", "extra_features")

    def trains_one_curve(self, settings: Mapping[str, Any]) -> bool:
        return settings["model"] in TEXT_NETWORKS | SENSOR_NETWORKS

    def load_model(self, model: StoredModel, monitor: Monitor) -> Any:
        from seqstudio.tasks.classify.classifier import Classifier

        return Classifier.load(model, monitor)

    def stored_spec(self, model: StoredModel, spec: ModelSpec[Any]) -> ModelSpec[Any]:
        outline = Outline.model_validate_json(model.assets()[CLASSIFIER_FILE])
        return replace(spec, files=MINILM if outline.needs_minilm else ())

    def write_sample(self, folder: Path) -> list[Path]:
        return write_sample(folder)

    def split(
        self, data: Examples, settings: ClassifySettings, monitor: Monitor
    ) -> Split[Examples]:
        from seqstudio.tasks.classify.contest import require_fitting_model
        from seqstudio.tasks.classify.splitting import split_examples

        require_fitting_model(data, settings)
        if settings.model in TEXT_NETWORKS | SENSOR_NETWORKS:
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


TASK = ClassifyTask()
