"""Keeping a model out of loops, without discouraging the words that any text repeats."""

import re
from collections import Counter, defaultdict, deque

import numpy as np

_CONTEXT_CHARACTERS, _REMEMBERED_TOKENS = 24, 800
_NATS_FOR_EACH_REPEAT = 2.0
_REUSABLE = re.compile(r"(?:\W|\b[A-Z]{2,}|[\w,] [A-Z]\w+)\Z")


class RepeatGuard:
    """A token is less likely for each time it has lately followed the same characters."""

    def __init__(self, strength: float) -> None:
        self._penalty, self._context = strength * _NATS_FOR_EACH_REPEAT, ""
        self._followers: dict[str, Counter[int]] = defaultdict(Counter)
        self._history: deque[tuple[str, int]] = deque()

    @property
    def may_recur(self) -> bool:
        """Whether the last token is spacing, punctuation or, by its capitals, part of a name."""
        return bool(_REUSABLE.search(self._context))

    def discourage(self, logits: np.ndarray) -> np.ndarray:
        for token, count in self._followers.get(self._context, {}).items():
            logits[token] -= self._penalty * count
        return logits

    def note(self, token: int, piece: str) -> None:
        self._followers[self._context][token] += 1
        self._history.append((self._context, token))
        if len(self._history) > _REMEMBERED_TOKENS:
            context, old = self._history.popleft()
            self._followers[context] -= Counter([old])
            if not self._followers[context]:
                del self._followers[context]
        self._context = (self._context + piece)[-_CONTEXT_CHARACTERS:]
