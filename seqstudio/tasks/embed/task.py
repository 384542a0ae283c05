"""The embed task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.journal import Journal
from seqstudio.core.settings import Reading
from seqstudio.core.task import Data, DirectTask, Learned, Method, Metric, Preset
from seqstudio.library.store import StoredModel
from seqstudio.readers.corpus import Corpus, read_corpus
from seqstudio.readers.sample_text import write_sample_text
from seqstudio.readers.word_tests import read_word_test
from seqstudio.tasks.embed.settings import EmbedSettings

LEAST_CHARACTERS = 1000


class EmbedTask(DirectTask[EmbedSettings, Corpus]):
    name = "embed"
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

    def read(self, paths: Sequence[Path], reading: Reading, monitor: Monitor) -> Corpus:
        corpus = read_corpus(paths, reading.encoding, monitor)
        if len(corpus.text) < LEAST_CHARACTERS:
            raise UserError(
                f"That is too little text: {corpus.size()}. Training needs at least "
                f"{LEAST_CHARACTERS:,}, and good vectors need a few books’ worth."
            )
        return corpus

    def read_test(self, paths: Sequence[Path], reading: Reading, monitor: Monitor) -> Data:
        return read_word_test(paths, reading.encoding, monitor)

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        return ("learning_rate", "dimensions", "epochs")

    def learn(
        self, data: Corpus, settings: EmbedSettings, monitor: Monitor, journal: Journal
    ) -> Learned:
        from seqstudio.tasks.embed.word2vec import Word2VecTraining

        return Word2VecTraining(data, settings, monitor, journal).run()

    def open_stored(self, name: str, folder: Path, monitor: Monitor) -> Method[Corpus]:
        from seqstudio.tasks.embed.space import Space
        from seqstudio.tasks.word_vectors import stored_vectors

        vectors = stored_vectors(StoredModel(name, folder))
        return Space(vectors.words, vectors.matrix)

    def write_sample(self, folder: Path) -> list[Path]:
        return write_sample_text(folder)
