"""Training data, generation and scoring for a language model."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

import numpy as np

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.core.task import Batch, Course, Model, Parts, Scores, Split
from seqstudio.core.wording import listed
from seqstudio.nn.compiled import floats, graph, integers
from seqstudio.nn.decoding import sample
from seqstudio.nn.vocabulary import PAD, TOKENIZER_FILE, UNKNOWN, Vocabulary, passages
from seqstudio.readers.corpus import Corpus
from seqstudio.tasks.generate.network import LanguageNetwork
from seqstudio.tasks.generate.settings import GenerateRequest, GenerateSettings
from seqstudio.training.stepper import Scorer

# A recurrent state has forgotten whatever lies further back.
_SEED_CHARACTERS_READ = 1000
_LIVE_SCORE_CHARACTERS = 10_000
_VALIDATION_BATCHES = 30
_LEAST_STEPS_PER_EPOCH = 8
# Each stream starts without context, so streams are kept long.
_LEAST_SCORED_STREAM = 1000


class TextModel(Model[Corpus]):
    network: LanguageNetwork

    def __init__(self, settings: GenerateSettings, parts: Parts) -> None:
        self.settings = settings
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

    def apply(self, request: GenerateRequest, monitor: Monitor) -> str:
        """The seed as typed and its continuation, each new piece also reported as it comes."""
        if unseen := self.vocabulary.unseen(request.seed):
            shown = listed(
                f"“{letter}”" if letter.isprintable() else repr(letter) for letter in unseen
            )
            monitor.notice(f"The model has never seen {shown}, so it read the seed without that.")
        context = request.seed[-_SEED_CHARACTERS_READ:]
        # A word carries the space before it, so a typed last space belongs to the next word.
        spaced = self.settings.tokens == "word" and context.endswith(" ")
        prompt = self.vocabulary.encode("\n" + (context[:-1] if spaced else context))
        *earlier, token = (token for token in prompt if token != UNKNOWN)

        monitor.phase("Writing")
        state = self.network.recurrent.zeros(1)
        for known in earlier:
            monitor.check()
            _, state = self._step(np.array([known], np.int32), state)
        random = np.random.default_rng(request.random_seed)
        pieces = [request.seed]
        for index in range(request.length):
            monitor.check()
            logits, state = self._step(np.array([token], np.int32), state)
            token = sample(logits.numpy()[0], request.temperature, random)
            piece = self.vocabulary.pieces[token]
            pieces.append(piece.removeprefix(" ") if spaced and not index else piece)
            monitor.report(Partial(pieces[-1]))
        return "".join(pieces)

    def evaluate(self, data: Corpus, monitor: Monitor) -> Scores:
        batches = list(self._scored_batches(self._tokens(data, monitor.quiet())))
        loss, tokens = self._scorer.total(monitor.track(batches, "Scoring"), monitor)
        per_character = loss / len(data.text)
        return {
            "loss_per_character": per_character,
            "bits_per_character": per_character / math.log(2),
            "perplexity": math.exp(min(loss / tokens, 700)),
            "characters": len(data.text),
        }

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
