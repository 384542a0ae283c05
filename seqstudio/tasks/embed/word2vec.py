"""Training word2vec with gensim, in short rounds, between which it can report, pause and stop."""

import hashlib
import json
import math
import random
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Point, Progress, Sample, Scored
from seqstudio.core.memory import free_memory
from seqstudio.core.preferences import cores
from seqstudio.core.wording import counted
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import ExampleIds, Preview, Split
from seqstudio.data.splits import one_fold
from seqstudio.data.text import sentences_in
from seqstudio.models.word_vectors import WORDS_FILE
from seqstudio.tasks.embed.embeddings import Embeddings
from seqstudio.tasks.embed.settings import EmbedSettings, Query
from seqstudio.training.checkpoints import LOOP, Checkpoint, CheckpointStore
from seqstudio.training.task import TrainResult

Sentences = Sequence[tuple[str, ...]]

_MIN_WORDS = 10
_HELD_OUT_SHARE, _MAX_HELD_OUT, _SPLIT_FROM = 0.02, 500, 100_000
# For each thread, at the default settings. A round then takes about a quarter of a second.
_WORDS_IN_A_ROUND, _USUAL_COST = 100_000, 100 * 5 * 6
_FINAL_RATE = 0.004
_CHECK_SECONDS, _SAMPLE_SECONDS, _SAMPLED_WORDS = 0.2, 2.0, 20_000
_MAX_THREADS = 8  # gensim's one Python thread cannot feed more.
_MAX_EXAMPLES = 2000
_LONG_SENTENCE, _RUN_WORDS = 50, 8


@dataclass(frozen=True)
class Passages:
    """A corpus as the sentences of words that word2vec reads."""

    sentences: Sentences
    repairs: Sequence[str] = ()

    def size(self) -> str:
        return counted(len(self.sentences), "passage")

    def fingerprint(self) -> str:
        return hashlib.sha256(ascii(self.sentences).encode()).hexdigest()

    def preview(self) -> Preview:
        return Preview(self.size(), ["Passage"], [[" ".join(s)] for s in self.sentences[:50]])

    def ids(self, monitor: Monitor) -> ExampleIds:
        return ExampleIds.of(map(_keys, monitor.track(self.sentences, "Recognising the passages")))


def split_corpus(corpus: Corpus, settings: EmbedSettings, monitor: Monitor) -> Split[Passages]:
    """A corpus's passages in three parts. No exact copy of a held-out sentence is trained on."""
    sentences = list(sentences_in(corpus.text, settings.lowercase, monitor))
    random.Random(settings.random_seed).shuffle(sentences)
    distinct = list(dict.fromkeys(each for each in sentences[:_SPLIT_FROM] if len(each) > 2))
    # The last to turn up are the rarely repeated ones, which cost the training part least.
    size, rare = min(_MAX_HELD_OUT, round(_HELD_OUT_SHARE * len(distinct))), distinct[::-1]
    test, rest = rare[:size], rare[size:]
    validation = one_fold(rest, settings)[:_MAX_HELD_OUT] if settings.folds else rest[:size]
    held_out = set() if settings.use_all_data else {*validation, *test}
    train = [each for each in sentences if each not in held_out]
    return Split(Passages(train), Passages(validation), Passages(test))


def _keys(sentence: Sequence[str]) -> list[str]:
    """What a passage is known by, case aside: all of it or, if it is long, some runs of its words.

    Text without full stops is cut by length, so its copies are cut elsewhere. The words themselves
    choose where runs start, which gives every copy the same ones.
    """
    whole = " ".join(sentence).casefold()
    if len(sentence) <= _LONG_SENTENCE:
        return [whole]
    words = whole.split()
    starts = (
        at for at, word in enumerate(words[:-_RUN_WORDS]) if zlib.crc32(word.encode()) % 8 == 0
    )
    return [" ".join(words[at : at + _RUN_WORDS]) for at in starts] or [whole]


class Word2VecTraining:
    """One training run, which goes on from any checkpoint."""

    def __init__(
        self,
        split: Split[Passages],
        settings: EmbedSettings,
        monitor: Monitor,
        checkpoints: CheckpointStore,
    ) -> None:
        self._settings, self._monitor, self._checkpoints = settings, monitor, checkpoints
        self._train = split.train.sentences
        self._words = sum(map(len, self._train))
        self._model = self._untrained()
        self._training, self._validation, self._test = (
            ContextSample(self._model, part.sentences, settings.random_seed)
            for part in (split.train, split.validation, split.test)
        )
        self._rounds = self._seen = 0
        self._seconds = self._next_check = self._next_sample = 0.0
        self._loss: float | None = None
        if earlier := checkpoints.load(LOOP):
            self._rounds, self._seen, self._seconds = earlier.metadata["place"]
            self._model.wv.vectors[:] = earlier.arrays["inputs"]
            self._model.syn1neg[:] = earlier.arrays["outputs"]

    def run(self) -> TrainResult:
        ending = "finished"
        try:
            self._learn()
        except Cancelled:
            if not self._rounds:
                raise
            ending = "stopped"
            self._save()
        vectors = self._model.wv
        if not math.isfinite(float(vectors.vectors.sum())):
            raise UserError("The vectors blew up. Lower the learning rate, and train again.")
        tested = self._checkpoints.scores_at_end and not self._settings.use_all_data
        scored = tested and ending == "finished" and self._test.count
        return TrainResult(
            assets={WORDS_FILE: json.dumps(vectors.index_to_key, ensure_ascii=False)},
            weights={"vectors": vectors.vectors},
            scores={"context_accuracy": self._test.measure()[1]} if scored else {},
            ending=ending,
            steps=self._rounds,
            epochs=self._seen / self._words,
            seconds=self._seconds,
            validation_loss=self._loss,
            data_size=f"{counted(self._words, 'word')}, {len(vectors):,} of them distinct and kept",
        )

    def _untrained(self) -> Any:
        from gensim.models import Word2Vec

        settings, counts = self._settings, Counter[str]()
        for start in self._monitor.track(range(0, len(self._train), 5000), "Counting words"):
            counts.update(chain.from_iterable(self._train[start : start + 5000]))
        min_count = settings.min_count or min(5, max(1, round(math.log10(max(self._words, 1)) - 2)))
        kept = {word: seen for word, seen in counts.items() if seen >= min_count}
        if len(kept) < _MIN_WORDS:
            often = f" that come {min_count} times or more" if min_count > 1 else ""
            raise UserError(
                f"The text has only {counted(len(kept), 'different word')}{often}. Use more text."
            )
        if 12 * len(kept) * settings.dimensions > free_memory():
            raise UserError(
                f"Vectors for {counted(len(kept), 'word')} need more memory than is free. "
                "Lower the dimensions, or raise the least count."
            )
        model = Word2Vec(
            vector_size=settings.dimensions,
            window=settings.window,
            min_count=min_count,
            sg=int(settings.method == "skip-gram"),
            negative=settings.negatives,
            sample=settings.subsampling,
            seed=settings.random_seed,
            # Threads race for the vectors, so a run that is to be repeatable has one.
            workers=min(cores(), _MAX_THREADS) if settings.minutes else 1,
        )
        model.lifecycle_events = None  # It would keep a record of every round.
        self._monitor.wait_for(lambda: model.build_vocab_from_freq(kept))
        return model

    def _learn(self) -> None:
        settings, monitor = self._settings, self._monitor
        monitor.phase("Training")
        began, progress = monitor.clock() - self._seconds, self._progress()
        self._check(progress)
        for sentences, words in islice(self._batches(), self._rounds, None):
            monitor.check()
            if self._checkpoints.due:
                self._save()
            self._model.random.seed([settings.random_seed, self._rounds])
            by_words = (self._seen + words) / (self._words * (settings.epochs or math.inf))
            self._model.train(
                sentences,
                total_examples=len(sentences),
                epochs=1,
                start_alpha=self._rate(progress),
                end_alpha=self._rate(max(progress, by_words)),
            )
            self._rounds, self._seen = self._rounds + 1, self._seen + words
            self._seconds = monitor.clock() - began
            progress = self._progress()
            if progress >= 1 or self._seconds >= self._next_check:
                self._check(min(progress, 1.0))
            if progress >= 1:
                return

    def _progress(self) -> float:
        by_words = self._seen / (self._words * (self._settings.epochs or math.inf))
        return max(by_words, self._seconds / (60 * self._settings.minutes or math.inf))

    def _save(self) -> None:
        arrays = {"inputs": self._model.wv.vectors, "outputs": self._model.syn1neg}
        state = self._rounds, self._seen, self._seconds
        self._checkpoints.save(LOOP, Checkpoint({"place": state}, arrays))

    def _batches(self) -> Iterator[tuple[Sentences, int]]:
        settings = self._settings
        cost = settings.dimensions * settings.window * (settings.negatives + 1)
        words = _WORDS_IN_A_ROUND * self._model.workers * min(_USUAL_COST / cost, 1)
        rounds = math.ceil(self._words / words)
        for _ in count():
            for first in range(min(rounds, len(self._train))):
                batch = self._train[first::rounds]
                yield batch, sum(map(len, batch))

    def _rate(self, progress: float) -> float:
        return self._settings.learning_rate * max(1 - progress, _FINAL_RATE)

    def _check(self, progress: float) -> None:
        monitor, epoch = self._monitor, self._seen / self._words
        for curve, contexts in (("training", self._training), ("validation", self._validation)):
            if contexts.count:
                loss, accuracy = contexts.measure()
                point = Point(curve, self._rounds, epoch, self._seconds, loss, False, progress)
                monitor.report(point)
                self._checkpoints.log(point)
                if curve == "validation":
                    self._loss = loss
                    monitor.report(Scored(self._rounds, {"context_accuracy": accuracy}))
        self._next_check = self._seconds + max(_CHECK_SECONDS, self._seconds / 200)
        if not progress:
            return
        speed = f"epoch {epoch:.1f} · {self._seen / max(self._seconds, 1e-6):,.0f} words/s"
        monitor.report(Progress(progress, speed, self._seconds * (1 - progress) / progress))
        if progress >= 1 or self._seconds >= self._next_sample:
            self._next_sample = self._seconds + _SAMPLE_SECONDS
            monitor.report(Sample(self._rounds, self._sample()))

    def _sample(self) -> str:
        vectors = self._model.wv
        embeddings = Embeddings(
            vectors.index_to_key[:_SAMPLED_WORDS], vectors.vectors[:_SAMPLED_WORDS]
        )
        # The very commonest words have little meaning of their own.
        telling = [
            word for word in embeddings.words[min(60, len(embeddings) // 4) :] if len(word) > 3
        ]
        lines = []
        for word in (telling or embeddings.words)[:30:6]:
            near = embeddings.predict(Query(plus=(word,), top=5), self._monitor.quiet())
            lines.append(f"{word}: {', '.join(each.word for each in near)}")
        return "\n".join(lines)


class ContextSample:
    """Fixed examples from some sentences, drawn as training draws them, to measure a loss on.

    gensim has no held-out loss, and its running one stops growing once float32 cannot hold the sum.
    """

    def __init__(self, model: Any, sentences: Sequence[Sequence[str]], seed: int) -> None:
        self._model, random, index = model, np.random.default_rng(seed), model.wv.key_to_index
        keep_probs = model.wv.expandos["sample_int"] / (2**32 - 1)
        examples: list[tuple[int, list[int]]] = []
        for sentence in sentences:
            known = np.array([index[word] for word in sentence if word in index], int)
            words = known[random.random(len(known)) < keep_probs[known]].tolist()
            for at, word in enumerate(words if len(words) > 1 else ()):
                reach = int(random.integers(model.window)) + 1
                near = words[max(at - reach, 0) : at] + words[at + 1 : at + 1 + reach]
                examples.append((word, [near[random.integers(len(near))]] if model.sg else near))
            if len(examples) >= _MAX_EXAMPLES:
                break
        self.count = len(examples)
        drawn = random.integers(model.cum_table[-1], size=(self.count, model.negative))
        right = np.array([word for word, _ in examples], int)
        self._outputs = np.column_stack([right, np.searchsorted(model.cum_table, drawn)])
        self._inputs = [word for _, near in examples for word in near]
        self._sizes = np.array([len(near) for _, near in examples], int)

    def measure(self) -> tuple[float, float]:
        """The loss, and the share of random words that score below the real one."""
        model, starts = self._model, np.cumsum(self._sizes) - self._sizes
        inputs = np.add.reduceat(model.wv.vectors[self._inputs], starts) / self._sizes[:, None]
        scores = np.einsum("ew,eow->eo", inputs.astype(np.float32), model.syn1neg[self._outputs])
        loss = np.logaddexp(0, -scores[:, 0]) + np.logaddexp(0, scores[:, 1:]).sum(axis=1)
        return float(loss.mean()), float((1 + np.sign(scores[:, :1] - scores[:, 1:]).mean()) / 2)
