"""Keeping a model out of loops, without discouraging the words that any text repeats."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

import numpy as np

_CONTEXT_CHARACTERS, _REMEMBERED_TOKENS = 24, 800
_NATS_FOR_EACH_REPEAT = 2.0
_REUSABLE = re.compile(r"(?:\s|\b[A-Z]{2,}:?|[\w,] [A-Z]\w+)\Z")
_MARK, _LAST_MARKS = re.compile(r"[^\w\s]|_"), re.compile(r"(?:[^\w\n]|_)*\Z")
_USUAL_MARKS = 3


class RepeatGuard:
    """A token is less likely for each time it has lately followed the same characters.

    So is punctuation, for each mark past the usual few in a row, and so is opening a paragraph
    as the last one opened, which in a play is one speaker talking on alone.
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

    def discourage(self, logits: np.ndarray) -> np.ndarray:
        for token, count in self._followers.get(self._context, {}).items():
            logits[token] -= self._penalty * count
        run = _LAST_MARKS.search(self._context)
        if run and (excess := len(run[0].replace(" ", "")) + 1 - _USUAL_MARKS) > 0:
            logits[self._marks] -= self._penalty * excess
        if self._context.endswith("\n\n") and self._opener is not None:
            logits[self._opener] -= 2 * self._penalty
        return logits

    def note(self, token: int, piece: str) -> None:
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
