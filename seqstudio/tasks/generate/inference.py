"""Writing, inspecting and scoring with a network trained here, through its graphs."""

import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import Batch
from seqstudio.models.decoding import sample
from seqstudio.models.onnx import Graph
from seqstudio.models.spec import Evaluation
from seqstudio.models.store import Assets
from seqstudio.models.vocabulary import END, PAD, TOKENIZER_FILE, Vocabulary
from seqstudio.tasks.generate.copies import RUNS_FILE, Runs
from seqstudio.tasks.generate.metrics import text_scores
from seqstudio.tasks.generate.model import (
    INSPECTED_CHARACTERS,
    Insight,
    LanguageModel,
    NextToken,
    Token,
    prefix_of,
    target_texts,
)
from seqstudio.tasks.generate.settings import GenerateRequest

State = Sequence[np.ndarray]

WINDOW = 32
"""The tokens of each row that one call of the `score` graph takes."""
# A state has forgotten whatever lies further back.
_SEED_CHARACTERS_READ = 1000
_BACKED_OFF = 2
# Each row starts without context, so a test has long ones.
_TEST_ROW, _MOST_ROWS = 4000, 32

_CONTEXT_CHARACTERS, _REMEMBERED_TOKENS = 24, 800
_NATS_FOR_EACH_REPEAT = 2.0
_REUSABLE = re.compile(r"(?:\s|\b[A-Z]{2,}:?|[\w,] [A-Z]\w+)\Z")
_MARK, _LAST_MARKS = re.compile(r"[^\w\s]|_"), re.compile(r"(?:[^\w\n]|_)*\Z")
_USUAL_MARKS = 3


class NetworkModel(LanguageModel):
    """A `LanguageNetwork` in use. Its `graphs` run on ONNX Runtime, or in training on Keras."""

    def __init__(self, unit: str, assets: Assets, graphs: Mapping[str, Graph]) -> None:
        self.unit, self._graphs = unit, graphs
        self.vocabulary = Vocabulary.from_json(assets[TOKENIZER_FILE])
        self.runs = Runs.model_validate_json(assets[RUNS_FILE])

    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        if unseen := self.vocabulary.unseen(request.seed):
            shown = listed(
                f"“{letter}”" if letter.isprintable() else repr(letter) for letter in unseen
            )
            monitor.notice(f"The model has never seen {shown}, so it read the seed without that.")
        monitor.phase("Writing")
        logits, branches = self._read(request.seed, monitor)
        random = np.random.default_rng(request.random_seed)
        penalty = RepetitionPenalty(request.repetition, self.vocabulary.pieces)
        for _ in range(request.length):
            monitor.check()
            drawn = sample(logits, request.temperature, random, request.top_k, request.top_p)
            branch, token = divmod(drawn, len(self.vocabulary))
            state, typed = branches[branch]
            penalty.record(token, piece := self.vocabulary.pieces[token])
            yield piece[typed:]
            # Copying its own words would lead it round in circles. Names and layout may recur.
            logits, state = self._step(token, state, penalty.may_recur or not request.repetition)
            logits, branches = penalty.apply(logits), [(state, 0)]

    def next_tokens(self, text: str, count: int, monitor: Monitor) -> list[NextToken]:
        logits, branches = self._read(text, monitor)
        probs, by_piece = np.exp(_log_softmax(logits)), defaultdict[str, float](float)
        for drawn in np.argsort(-probs)[: _BACKED_OFF * count + count + END + 1]:
            branch, token = divmod(drawn, len(self.vocabulary))
            if piece := self.vocabulary.pieces[token][branches[branch][1] :]:
                by_piece[piece] += float(probs[drawn])
        likeliest = sorted(by_piece, key=by_piece.__getitem__, reverse=True)[:count]
        return [NextToken(piece, by_piece[piece]) for piece in likeliest]

    def inspect(self, text: str, with_tokens: bool, monitor: Monitor) -> Insight:
        origin, tokens = max(len(text) - INSPECTED_CHARACTERS, 0), []
        if with_tokens and (spans := self.vocabulary.spans(text[origin:])):
            first, *context = self._context(text[:origin])
            targets = np.array([*context, *(token for token, _, _ in spans)])
            scores = np.concatenate(list(self._score(scoring_windows(targets, first), monitor)))
            probs = np.exp(scores[len(context) :]).tolist()
            for (_, start, end), prob in zip(spans, probs, strict=True):
                tokens.append(Token(origin + start, origin + end, prob))
        return Insight(tokens, self.runs.copied_spans(text), self.runs.complete)

    def evaluate(self, data: Corpus, monitor: Monitor, row: int = _TEST_ROW) -> Evaluation:
        windows = monitor.track(self.windows(data, row, monitor.quiet()), "Scoring")
        loss, tokens = 0.0, 0
        for scores in self._score(windows, monitor):
            loss, tokens = loss - float(scores.sum()), tokens + len(scores)
        return Evaluation(text_scores(loss, tokens, sum(map(len, target_texts(data, self.unit)))))

    def windows(self, corpus: Corpus, row: int, monitor: Monitor) -> list[Batch]:
        """The batches that score a corpus, in rows of at least `row` tokens."""
        encoded = self.vocabulary.encode_all(target_texts(corpus, self.unit), monitor)
        tokens = np.fromiter(chain.from_iterable(encoded), np.int32)
        rows = max(1, min(_MOST_ROWS, len(tokens) // row))
        return scoring_windows(tokens, self.vocabulary.encode("\n")[0], rows=rows)

    def _read(self, text: str, monitor: Monitor) -> tuple[np.ndarray, list[tuple[State, int]]]:
        """The logits after `text`, for each of a few branches in turn, and those branches.

        A text may end inside a token: "my lor" is not how " lord" is ever spelled. So beside the
        plain reading, a branch backs off a token or two, and allows only what completes them. It
        has a state, and the number of characters of its token that are already typed.
        """
        pieces, tokens = self.vocabulary.pieces, self._context(text)
        state: State = self._graphs["start"](np.zeros((1, WINDOW), np.int32))
        scores, branches, so_far = [], [], 0.0
        for read, token in enumerate(tokens, start=1):
            monitor.check()
            logits, state = self._step(token, state)
            if len(tokens) - read <= _BACKED_OFF:
                typed, log_probs = self.vocabulary.decode(tokens[read:]), _log_softmax(logits)
                longer = [piece.startswith(typed) and piece != typed for piece in pieces]
                scores.append(np.where(longer, so_far + log_probs, -np.inf))
                branches.append((state, len(typed)))
                so_far += log_probs[tokens[read]] if typed else 0
        return np.concatenate(scores[::-1]), branches[::-1]

    def _context(self, text: str) -> list[int]:
        context = prefix_of(self.unit) + text[-_SEED_CHARACTERS_READ:]
        return [token for token, _, _ in self.vocabulary.spans(context)]

    def _step(self, token: int, state: State, copyable: bool = True) -> tuple[np.ndarray, State]:
        inputs = np.array([token], np.int32), np.array([copyable], np.int32)
        logits, *state = self._graphs["step"](*inputs, *state)
        return logits, state

    def _score(self, windows: Iterable[Batch], monitor: Monitor) -> Iterable[np.ndarray]:
        """The log-probabilities of each window's targets, without the padding."""
        state: State = ()
        for inputs, targets in windows:
            monitor.check()
            state = state or self._graphs["start"](inputs)
            scores, *state = self._graphs["score"](inputs, targets, *state)
            yield scores[targets != PAD]


def scoring_windows(
    tokens: np.ndarray, first: int, window: int = WINDOW, rows: int = 1
) -> list[Batch]:
    """Batches in which every token is a target exactly once. `first` comes before them."""
    length = math.ceil(len(tokens) / rows / window) * window
    padded = np.full(rows * length + 1, PAD, np.int32)
    padded[0], padded[1 : len(tokens) + 1] = first, tokens
    inputs, targets = padded[:-1].reshape(rows, -1), padded[1:].reshape(rows, -1)
    return [
        (inputs[:, start : start + window], targets[:, start : start + window])
        for start in range(0, length, window)
    ]


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits)


class RepetitionPenalty:
    """A penalty on the tokens that would lead into a loop, and not on words that any text repeats.

    A token is less likely for each time it has lately followed the same characters. So is
    punctuation, for each mark past the usual few in a row, and so is opening a paragraph as the
    last one opened, which in a play is one speaker talking on alone.
    """

    def __init__(self, strength: float, pieces: Sequence[str]) -> None:
        self._marks = np.array([bool(_MARK.match(piece.lstrip(" "))) for piece in pieces])
        self._penalty, self._context = strength * _NATS_FOR_EACH_REPEAT, ""
        self._followers: dict[str, Counter[int]] = defaultdict(Counter)
        self._opener: int | None = None
        self._history: deque[tuple[str, int]] = deque()

    @property
    def may_recur(self) -> bool:
        """Whether the last token is spacing or, by its capitals, part of a name."""
        return bool(_REUSABLE.search(self._context))

    def apply(self, logits: np.ndarray) -> np.ndarray:
        for token, count in self._followers.get(self._context, {}).items():
            logits[token] -= self._penalty * count
        run = _LAST_MARKS.search(self._context)
        if run and (excess := len(run[0].replace(" ", "")) + 1 - _USUAL_MARKS) > 0:
            logits[self._marks] -= self._penalty * excess
        if self._context.endswith("\n\n") and self._opener is not None:
            logits[self._opener] -= 2 * self._penalty
        return logits

    def record(self, token: int, piece: str) -> None:
        if self._context.endswith("\n\n") and piece.strip():
            self._opener = token
        self._followers[self._context][token] += 1
        self._history.append((self._context, token))
        if len(self._history) > _REMEMBERED_TOKENS:
            context, old = self._history.popleft()
            self._followers[context] -= Counter([old])
            if not self._followers[context]:
                del self._followers[context]
        self._context = (self._context + piece)[-_CONTEXT_CHARACTERS:]
