"""Training data, generation and scoring for a language model."""

import math
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain, islice

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Batch, Course, Model, Parts, Scores, Split
from seqstudio.core.wording import listed
from seqstudio.nn.compiled import floats, graph, integers
from seqstudio.nn.decoding import sample
from seqstudio.nn.network import State
from seqstudio.nn.vocabulary import END, PAD, TOKENIZER_FILE, Vocabulary, passages
from seqstudio.readers.corpus import Corpus
from seqstudio.tasks.generate.copies import RUNS_FILE, copied_spans
from seqstudio.tasks.generate.network import LanguageNetwork
from seqstudio.tasks.generate.repeats import RepeatGuard
from seqstudio.tasks.generate.results import Insight, Option, Token
from seqstudio.tasks.generate.scores import text_scores
from seqstudio.tasks.generate.settings import GenerateRequest, GenerateSettings
from seqstudio.tasks.generate.writer import Writer
from seqstudio.training.stepper import Scorer

# A recurrent state has forgotten whatever lies further back.
_SEED_CHARACTERS_READ = 1000
_INSPECTED_CHARACTERS = 3000
_LIVE_SCORE_CHARACTERS = 10_000
_VALIDATION_BATCHES = 30
_LEAST_STEPS_PER_EPOCH = 8
# Each stream starts without context, so streams are kept long.
_LEAST_SCORED_STREAM = 1000


class TextModel(Writer, Model[Corpus]):
    network: LanguageNetwork

    def __init__(self, settings: GenerateSettings, parts: Parts) -> None:
        self.settings, self._runs = settings, parts[RUNS_FILE]
        self.vocabulary = Vocabulary.from_json(parts[TOKENIZER_FILE])
        self.network = LanguageNetwork(settings, len(self.vocabulary))
        state = (floats(1, settings.width),) * self.network.recurrent.state_count
        self._scorer = Scorer(self.network)
        self._step = graph(self.network.step, integers(1), state)

    def course(self, split: Split[Corpus], monitor: Monitor) -> Course:
        tokens = self._tokens(split.train, monitor)
        held_out = self._scored_batches(self._tokens(split.validation, monitor))
        validation = list(islice(held_out, _VALIDATION_BATCHES))
        per_step = max(2, len(tokens) // _LEAST_STEPS_PER_EPOCH)
        context = min(self.settings.context, per_step)
        rows = max(1, min(self.settings.batch_size, per_step // context))
        steps = max(1, len(tokens) // (rows * context))

        def epoch(random: np.random.Generator) -> Iterator[Batch]:
            # Each row reads on from where it stopped, so the state carries across windows.
            starts = random.integers(len(tokens)) + np.arange(rows)[:, None] * steps * context
            for step in range(steps):
                places = (starts + step * context + np.arange(context + 1)) % len(tokens)
                window = tokens[places].astype(np.int32)
                yield window[:, :-1], window[:, 1:]

        request = GenerateRequest(
            seed=" ".join(split.validation.text[:200].split()[:2])[:30],
            length=200 if self.settings.tokens == "character" else 50,
            random_seed=0,
        )
        unit = "characters" if self.settings.tokens == "character" else "tokens"
        glimpse = Corpus(split.validation.text[:_LIVE_SCORE_CHARACTERS])
        return Course(
            epoch,
            steps,
            lambda: validation,
            partial(self.apply, request),
            partial(self.evaluate, glimpse),
            unit,
        )

    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        if unseen := self.vocabulary.unseen(request.seed):
            shown = listed(
                f"“{letter}”" if letter.isprintable() else repr(letter) for letter in unseen
            )
            monitor.notice(f"The model has never seen {shown}, so it read the seed without that.")
        monitor.phase("Writing")
        logits, state, spaced = self._read(request.seed, monitor)
        random, guard = np.random.default_rng(request.random_seed), RepeatGuard(request.repetition)
        for index in range(request.length):
            monitor.check()
            token = sample(
                guard.discourage(logits), request.temperature, random, request.top_k, request.top_p
            )
            guard.note(token, piece := self.vocabulary.pieces[token])
            yield piece.removeprefix(" ") if spaced and not index else piece
            logits, state = self._after(token, state)

    def options(self, text: str, count: int, monitor: Monitor) -> list[Option]:
        """The tokens likeliest to follow `text`."""
        logits, _, spaced = self._read(text, monitor)
        shares, pieces = _shares(logits), self.vocabulary.pieces
        likeliest = (token for token in np.argsort(-shares)[: count + END + 1] if pieces[token])
        return [
            Option(pieces[token].removeprefix(" " * spaced), float(shares[token]))
            for token in islice(likeliest, count)
        ]

    def inspect(self, text: str, with_tokens: bool, monitor: Monitor) -> Insight:
        """Probabilities are given for the last part of a long text only."""
        origin, tokens = max(len(text) - _INSPECTED_CHARACTERS, 0), []
        logits, state, _ = self._read(text[:origin] if with_tokens else "", monitor)
        for token, start, end in self.vocabulary.spans(text[origin:]) if with_tokens else ():
            monitor.check()
            tokens.append(Token(origin + start, origin + end, float(_shares(logits)[token])))
            logits, state = self._after(token, state)
        return Insight(tokens, copied_spans(text, self._runs))

    def evaluate(self, data: Corpus, monitor: Monitor) -> Scores:
        batches = list(self._scored_batches(self._tokens(data, monitor.quiet())))
        loss, tokens = self._scorer.total(monitor.track(batches, "Scoring"), monitor)
        return text_scores(loss, tokens, len(data.text))

    def _read(self, text: str, monitor: Monitor) -> tuple[np.ndarray, State, bool]:
        """The logits and state after `text`, and whether its last space was left unread."""
        context = text[-_SEED_CHARACTERS_READ:]
        # A word carries the space before it, so a typed last space belongs to the next word.
        spaced = self.settings.tokens == "word" and context.endswith(" ")
        state = self.network.recurrent.zeros(1)
        for token, _, _ in self.vocabulary.spans("\n" + (context[:-1] if spaced else context)):
            monitor.check()
            logits, state = self._after(token, state)
        return logits, state, spaced

    def _after(self, token: int, state: State) -> tuple[np.ndarray, State]:
        logits, state = self._step(np.array([token], np.int32), state)
        return np.array(logits)[0], state

    def _tokens(self, corpus: Corpus, monitor: Monitor) -> np.ndarray:
        encoded = self.vocabulary.encode_all(passages(corpus.text), monitor)
        return np.fromiter(chain.from_iterable(encoded), np.min_scalar_type(len(self.vocabulary)))

    def _scored_batches(self, tokens: np.ndarray) -> Iterator[Batch]:
        """Batches in which every token is a target exactly once."""
        context = self.settings.context
        rows = max(1, min(self.settings.batch_size, len(tokens) // _LEAST_SCORED_STREAM))
        length = math.ceil(len(tokens) / rows / context) * context
        padded = np.full(rows * length + 1, PAD, np.int32)
        padded[0] = self.vocabulary.encode("\n")[0]
        padded[1 : len(tokens) + 1] = tokens
        inputs, targets = padded[:-1].reshape(rows, -1), padded[1:].reshape(rows, -1)
        for start in range(0, length, context):
            yield inputs[:, start : start + context], targets[:, start : start + context]


def _shares(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - np.logaddexp.reduce(logits))
