"""The embed task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import ReadOptions
from seqstudio.data.corpus import Corpus, read_corpus
from seqstudio.data.dataset import Dataset
from seqstudio.data.kinds import (
    LABELLED,
    NUMBERS,
    PAIRS,
    PROSE,
    UNKNOWN,
    VECTORS,
)
from seqstudio.data.sample_text import write_sample_text
from seqstudio.data.word_tests import read_word_test
from seqstudio.models.examples import EXAMPLES
from seqstudio.models.store import StoredModel
from seqstudio.models.task import Metric, PageFiles
from seqstudio.tasks.embed.settings import EmbedSettings
from seqstudio.training.checkpoints import CheckpointStore
from seqstudio.training.task import DropPrompt, EstimatorTask, Preset, TrainResult

LEAST_CHARACTERS = 1000


class EmbedTask(EstimatorTask[Any, EmbedSettings, Corpus]):
    name = "embed"
    title = "Embeddings"
    icon = "scatter-plot-outline"
    purpose = "See which words a model takes to be alike."
    summary = "find the words nearest to a word or an analogy"
    page = "seqstudio.ui.panels.embed.page:EmbedPage"
    command = "seqstudio.cli.commands.embed"
    use_files = PageFiles(opens=(VECTORS,), keeps=(NUMBERS, UNKNOWN))
    train_files = PageFiles(keeps=(LABELLED, PROSE, PAIRS, UNKNOWN))
    drop_prompt = DropPrompt(
        "Drop text to learn its word vectors",
        "Plain text, Markdown or Word; one file, several or a folder. "
        "A book is a start, and many are better.",
        takes_folders=True,
    )
    example_data = EXAMPLES["embed"]
    starter = "vgg16-flickr8k"
    settings_type = EmbedSettings
    main_settings = ("method", "dimensions")
    metrics = (Metric("context_accuracy", "context accuracy"),)
    presets = MappingProxyType(
        {
            "quick": Preset("A first look at the vocabulary.", {"minutes": 1, "epochs": 5}),
            "balanced": Preset("Enough for a book or a few."),
            "thorough": Preset(
                "More passes and more negative samples, for rare words.",
                {"minutes": 30, "epochs": 30, "negatives": 10},
            ),
        }
    )

    def read(self, paths: Sequence[Path], reading: ReadOptions, monitor: Monitor) -> Corpus:
        corpus = read_corpus(paths, reading.encoding, monitor)
        if len(corpus.text) < LEAST_CHARACTERS:
            raise UserError(
                f"That is too little text: {corpus.size()}. Training needs at least "
                f"{LEAST_CHARACTERS:,}, and good vectors need a few books’ worth."
            )
        return corpus

    def read_test(self, paths: Sequence[Path], reading: ReadOptions, monitor: Monitor) -> Dataset:
        return read_word_test(paths, reading.encoding, monitor)

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        return ("learning_rate", "dimensions", "epochs")

    def fit(
        self, data: Corpus, settings: EmbedSettings, monitor: Monitor, journal: CheckpointStore
    ) -> TrainResult:
        from seqstudio.tasks.embed.word2vec import Word2VecTraining

        return Word2VecTraining(data, settings, monitor, journal).run()

    def load_model(self, model: StoredModel, monitor: Monitor) -> Any:
        from seqstudio.models.word_vectors import stored_vectors
        from seqstudio.tasks.embed.space import Space

        vectors = stored_vectors(model)
        return Space(vectors.words, vectors.matrix)

    def write_sample(self, folder: Path) -> list[Path]:
        return write_sample_text(folder)


TASK = EmbedTask()
