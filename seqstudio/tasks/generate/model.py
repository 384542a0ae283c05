"""A language model trained from scratch: its course, its writing and its score."""

from collections.abc import Generator
from functools import partial

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import Batch, Split
from seqstudio.layers.compiled import floats, graph, integers
from seqstudio.layers.network import State
from seqstudio.models.decoding import sample
from seqstudio.models.spec import Evaluation
from seqstudio.models.store import Assets
from seqstudio.models.vocabulary import END, TOKENIZER_FILE, Vocabulary
from seqstudio.tasks.generate.copies import RUNS_FILE, Runs, copied_spans
from seqstudio.tasks.generate.network import LanguageNetwork
from seqstudio.tasks.generate.repeats import RepeatGuard
from seqstudio.tasks.generate.results import INSPECTED_CHARACTERS, Insight, Option, Token
from seqstudio.tasks.generate.scores import ngram_scores, text_scores
from seqstudio.tasks.generate.settings import GenerateRequest, Plan
from seqstudio.tasks.generate.streams import Stream
from seqstudio.tasks.generate.units import opening_of, texts_of
from seqstudio.tasks.generate.writer import Writer
from seqstudio.tasks.inheritance import load_base_weights
from seqstudio.training.steps import LossEvaluator
from seqstudio.training.task import DataLoaders, KerasModel

# A state has forgotten whatever lies further back.
_SEED_CHARACTERS_READ = 1000
_LIVE_SCORE_CHARACTERS = 10_000
_VALIDATION_TOKENS = 24_000
# Each row starts without context, so a test has long ones. Short ones make a check quick.
_TESTED_ROW, _CHECKED_ROW, _SCORED_WINDOW = 4000, 700, 32
_BACKED_OFF = 2


class TextModel(Writer, KerasModel[Corpus]):
    network: LanguageNetwork

    def __init__(self, settings: Plan, parts: Assets) -> None:
        self.settings, self.unit = settings, settings.unit
        self._runs = Runs.model_validate_json(parts[RUNS_FILE])
        self.vocabulary = Vocabulary.from_json(parts[TOKENIZER_FILE])
        self.network = LanguageNetwork(settings, len(self.vocabulary))
        state = tuple(floats(*each.shape) for each in self.network.zeros(1))
        self._scorer = LossEvaluator(self.network)
        self._step = graph(self.network.step, integers(1), integers(1), state, fused=True)

    def warm_start(self, name: str) -> None:
        load_base_weights(name, self.network, self.vocabulary)

    def data_loaders(self, split: Split[Corpus], monitor: Monitor) -> DataLoaders:
        settings = self.settings
        train = self.stream(split.train, monitor)
        shape = train.shape(settings.batch_size, settings.context)
        validation = self._scored(split.validation, _CHECKED_ROW, monitor)
        del validation[1 + _VALIDATION_TOKENS // validation[0][0].size :]
        return DataLoaders(
            partial(train.epoch, shape, self.unit != "text"),
            shape[0],
            lambda: validation,
            self.sampler(split.validation, 200 if settings.tokens == "character" else 60),
            lambda job: (
                self.evaluate(
                    split.validation.opening(_LIVE_SCORE_CHARACTERS), job, _CHECKED_ROW
                ).scores
            ),
            "characters" if settings.tokens == "character" else "tokens",
            partial(ngram_scores, split, self.unit),
        )

    def stream(self, corpus: Corpus, monitor: Monitor) -> Stream:
        return Stream(self.vocabulary.encode_all(texts_of(corpus, self.unit), monitor))

    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        if unseen := self.vocabulary.unseen(request.seed):
            shown = listed(
                f"“{letter}”" if letter.isprintable() else repr(letter) for letter in unseen
            )
            monitor.notice(f"The model has never seen {shown}, so it read the seed without that.")
        monitor.phase("Writing")
        logits, branches = self._read(request.seed, monitor)
        random = np.random.default_rng(request.random_seed)
        guard = RepeatGuard(request.repetition, self.vocabulary.pieces)
        for _ in range(request.length):
            monitor.check()
            drawn = sample(logits, request.temperature, random, request.top_k, request.top_p)
            branch, token = divmod(drawn, len(self.vocabulary))
            state, typed = branches[branch]
            guard.note(token, piece := self.vocabulary.pieces[token])
            yield piece[typed:]
            # Copying its own words would lead it round in circles. Names and layout may recur.
            logits, state = self._after(
                token, state, copyable=guard.may_recur or not request.repetition
            )
            logits, branches = guard.discourage(logits), [(state, 0)]

    def options(self, text: str, count: int, monitor: Monitor) -> list[Option]:
        """What is likeliest to follow `text`."""
        logits, branches = self._read(text, monitor)
        shares, found = _shares(logits), dict[str, float]()
        for drawn in np.argsort(-shares)[: _BACKED_OFF * count + count + END + 1]:
            branch, token = divmod(drawn, len(self.vocabulary))
            if piece := self.vocabulary.pieces[token][branches[branch][1] :]:
                found[piece] = found.get(piece, 0) + float(shares[drawn])
        return [Option(*each) for each in sorted(found.items(), key=lambda each: -each[1])[:count]]

    def inspect(self, text: str, with_tokens: bool, monitor: Monitor) -> Insight:
        origin, tokens = max(len(text) - INSPECTED_CHARACTERS, 0), []
        logits, [(state, _), *_] = self._read(text[:origin] if with_tokens else "", monitor)
        logits = logits[: len(self.vocabulary)]
        for token, start, end in self.vocabulary.spans(text[origin:]) if with_tokens else ():
            monitor.check()
            tokens.append(Token(origin + start, origin + end, float(_shares(logits)[token])))
            logits, state = self._after(token, state)
        return Insight(tokens, copied_spans(text, self._runs), self._runs.complete)

    def evaluate(self, data: Corpus, monitor: Monitor, row: int = _TESTED_ROW) -> Evaluation:
        batches = self._scored(data, row, monitor.quiet())
        loss, tokens = self._scorer.total(monitor.track(batches, "Scoring"), monitor)
        return Evaluation(text_scores(loss, tokens, sum(map(len, texts_of(data, self.unit)))))

    def _read(self, text: str, monitor: Monitor) -> tuple[np.ndarray, list[tuple[State, int]]]:
        """The logits after `text`, for each of a few branches in turn, and those branches.

        A text may end inside a token: "my lor" is not how " lord" is ever spelled. So beside the
        plain reading, a branch backs off a token or two, and allows only what completes them. It
        has a state, and the number of characters of its token that are already typed.
        """
        pieces, state = self.vocabulary.pieces, self.network.zeros(1)
        context = opening_of(self.unit) + text[-_SEED_CHARACTERS_READ:]
        tokens = [token for token, _, _ in self.vocabulary.spans(context)]
        scores, branches, so_far = [], [], 0.0
        for place, token in enumerate(tokens, start=1):
            monitor.check()
            logits, state = self._after(token, state)
            if len(tokens) - place <= _BACKED_OFF:
                typed, chances = self.vocabulary.decode(tokens[place:]), _log_shares(logits)
                longer = [piece.startswith(typed) and piece != typed for piece in pieces]
                scores.append(np.where(longer, so_far + chances, -np.inf))
                branches.append((state, len(typed)))
                so_far += chances[tokens[place]] if typed else 0
        return np.concatenate(scores[::-1]), branches[::-1]

    def _after(self, token: int, state: State, copyable: bool = True) -> tuple[np.ndarray, State]:
        logits, state = self._step(
            np.array([token], np.int32), np.array([copyable], np.int32), state
        )
        return np.array(logits), state

    def _scored(self, corpus: Corpus, row: int, monitor: Monitor) -> list[Batch]:
        first = self.vocabulary.encode("\n")[0]
        return self.stream(corpus, monitor).scored(first, _SCORED_WINDOW, row)


def _log_shares(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits)


def _shares(logits: np.ndarray) -> np.ndarray:
    return np.exp(_log_shares(logits))
