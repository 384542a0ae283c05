"""The embed task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from seqstudio.core.cache import stamp
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import ReadOptions
from seqstudio.data.dataset import ExampleIds
from seqstudio.data.kinds import LABELLED, NUMBERS, PAIRS, PROSE, UNKNOWN, VECTORS
from seqstudio.models.pinned import EXAMPLE_TEXTS
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import StoredModel
from seqstudio.models.task import Metric, PageFiles, Verdict
from seqstudio.tasks.embed.settings import EmbedSettings
from seqstudio.training.checkpoints import CheckpointStore
from seqstudio.training.task import DropPrompt, EstimatorTask, Preset, TrainResult

if TYPE_CHECKING:
    import numpy as np

    from seqstudio.data.corpus import Corpus
    from seqstudio.data.word_tests import WordTest
    from seqstudio.tasks.embed.embeddings import Embeddings
    from seqstudio.tasks.embed.word2vec import Passages

_MIN_CHARACTERS = 1000
_MIN_CONTEXT_ACCURACY = 0.55


class EmbedTask(EstimatorTask["Embeddings", EmbedSettings, "Corpus"]):
    """Learning word vectors, and exploring those of any model."""

    name = "embed"
    title = "Embeddings"
    icon = "scatter-plot-outline"
    purpose = "See which words a model takes to be alike."
    summary = "find the words nearest to a word or an analogy"
    page = "seqstudio.ui.panels.embed.page:EmbedPage"
    command = "seqstudio.cli.commands.embed"
    use_files = PageFiles(opens=(VECTORS,), keeps=(NUMBERS, UNKNOWN))
    train_files = PageFiles(opens=(PROSE,), keeps=(LABELLED, PAIRS, UNKNOWN))
    drop_prompt = DropPrompt(
        "Drop text to learn its word vectors",
        "Plain text, Markdown or Word; one file, several or a folder. "
        "A book is a start, and many are better.",
        takes_folders=True,
    )
    example_data = EXAMPLE_TEXTS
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

    def load_model(self, model: StoredModel, monitor: Monitor) -> "Embeddings":
        from seqstudio.models.word_vectors import stored_vectors
        from seqstudio.tasks.embed.embeddings import Embeddings

        vectors = stored_vectors(model)
        return Embeddings(vectors.words, vectors.matrix)

    def model_in_file(self, path: Path, options: Mapping[str, Any]) -> ModelSpec["Embeddings"]:
        """Any file is taken for vectors, as their reader says best what is wrong with another."""
        from seqstudio.data.vectors import VectorReading
        from seqstudio.tasks.embed.embeddings import open_embeddings

        reading = VectorReading.parse(options)
        return ModelSpec(
            name=str(path),
            title=path.name,
            task=self.name,
            load=lambda monitor: open_embeddings(str(path.absolute()), reading, monitor),
            memory=path.stat().st_size,
            revision=ascii((path.resolve(), stamp(path), reading)),
        )

    def read(self, paths: Sequence[Path], options: ReadOptions, monitor: Monitor) -> "Corpus":
        from seqstudio.data.corpus import read_corpus

        corpus = read_corpus(paths, options.encoding, monitor)
        if len(corpus.text) < _MIN_CHARACTERS:
            raise UserError(
                f"That is too little text: {corpus.size()}. Training needs at least "
                f"{_MIN_CHARACTERS:,}, and good vectors need a few books’ worth."
            )
        return corpus

    def read_test(
        self, paths: Sequence[Path], options: ReadOptions, monitor: Monitor
    ) -> "WordTest":
        from seqstudio.data.word_tests import read_word_test

        return read_word_test(paths, options.encoding, monitor)

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.data.corpus import write_sample_text

        return write_sample_text(folder)

    def example_ids(self, data: Any, monitor: Monitor) -> ExampleIds | None:
        """The ids of the passages that `fit` splits a corpus into. A word test has none."""
        from seqstudio.tasks.embed.word2vec import Passages

        return data.ids(monitor) if isinstance(data, Passages) else None

    def select(self, data: "Passages", kept: "np.ndarray") -> "Passages":
        return replace(data, sentences=list(compress(data.sentences, kept)))

    def fit(
        self,
        data: "Corpus",
        settings: EmbedSettings,
        monitor: Monitor,
        checkpoints: CheckpointStore,
    ) -> TrainResult:
        from seqstudio.tasks.embed.word2vec import Word2VecTraining, split_corpus
        from seqstudio.training.leakage import remove_leaks

        clean = remove_leaks(self, split_corpus(data, settings, monitor), settings, monitor)
        result = Word2VecTraining(clean.split, settings, monitor, checkpoints).run()
        scores = {} if clean.remark else result.scores
        return replace(result, scores=scores, remark=clean.remark, example_ids=clean.ids)

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        return ("learning_rate", "dimensions", "epochs")

    def data_in(self, model: StoredModel) -> list[str]:
        from seqstudio.models.word_vectors import stored_vectors
        from seqstudio.training.sharing import vocabulary_data

        return list(vocabulary_data(stored_vectors(model).words, "words"))

    def verdict(self, scores: Mapping[str, Any]) -> Verdict | None:
        if (accuracy := scores.get("context_accuracy")) is None:
            return None
        useful = accuracy >= _MIN_CONTEXT_ACCURACY
        return Verdict(
            useful,
            "Better than chance" if useful else "No better than chance",
            f"It tells a word’s real neighbour from a random word {accuracy:.0%} of the time. "
            "Chance is 50%.",
        )


TASK = EmbedTask()
