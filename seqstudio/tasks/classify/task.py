"""The classify task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from seqstudio.core.jobs import Monitor
from seqstudio.core.journal import Journal
from seqstudio.core.task import (
    DirectTask,
    Learned,
    Method,
    Metric,
    Need,
    Parts,
    Preset,
    Preview,
    Split,
)
from seqstudio.library.downloads import Download
from seqstudio.library.networks import MINILM
from seqstudio.library.store import StoredModel
from seqstudio.readers.labelled.examples import Examples, LabelledReading, ModelReading
from seqstudio.readers.labelled.reader import read_examples
from seqstudio.tasks.classify.preparation import Preparer
from seqstudio.tasks.classify.results import CLASSIFIER_FILE, Outline
from seqstudio.tasks.classify.sample import write_sample
from seqstudio.tasks.classify.settings import SENSOR_NETWORKS, TEXT_NETWORKS, ClassifySettings
from seqstudio.training.learning import require_room

_PREVIEWED_WORDS = 14


class ClassifyTask(DirectTask[ClassifySettings, Examples]):
    name = "classify"
    starter = "sentiment"
    settings_type = ClassifySettings
    reading_type = ModelReading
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

    def reading_for(self, settings: Mapping[str, Any], parts: Parts) -> dict[str, Any]:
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

    def training_need(self, data: Examples, settings: ClassifySettings) -> Need | None:
        if settings.model != "auto" or not settings.sentence_vectors or data.channels:
            return None
        return Need(MINILM, "MiniLM, which often helps with English,", {"sentence_vectors": False})

    def downloads_for(self, settings: Mapping[str, Any], parts: Parts) -> Sequence[Download]:
        return MINILM if Outline.model_validate_json(parts[CLASSIFIER_FILE]).needs_minilm else ()

    def learn(
        self, data: Examples, settings: ClassifySettings, monitor: Monitor, journal: Journal
    ) -> Learned:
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

    def open_stored(self, name: str, folder: Path, monitor: Monitor) -> Method[Examples]:
        from seqstudio.tasks.classify.classifier import Classifier

        return Classifier.load(StoredModel(name, folder), monitor)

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
