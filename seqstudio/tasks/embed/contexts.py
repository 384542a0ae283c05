"""How well word2vec tells a word's real neighbours from random words.

gensim has no held-out loss, and its running one stops growing once float32 cannot hold the sum.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

_MOST_EXAMPLES = 2000


class Contexts:
    """Fixed examples from some sentences, drawn as training draws them."""

    def __init__(self, model: Any, sentences: Sequence[Sequence[str]], seed: int) -> None:
        self._model, random, index = model, np.random.default_rng(seed), model.wv.key_to_index
        kept_share = model.wv.expandos["sample_int"] / (2**32 - 1)
        examples: list[tuple[int, list[int]]] = []
        for sentence in sentences:
            known = np.array([index[word] for word in sentence if word in index], int)
            words = known[random.random(len(known)) < kept_share[known]].tolist()
            for place, word in enumerate(words if len(words) > 1 else ()):
                reach = int(random.integers(model.window)) + 1
                near = words[max(place - reach, 0) : place] + words[place + 1 : place + 1 + reach]
                examples.append((word, [near[random.integers(len(near))]] if model.sg else near))
            if len(examples) >= _MOST_EXAMPLES:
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
