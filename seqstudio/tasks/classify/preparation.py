"""A text as the words that a model counts or reads."""

import html
import re
from collections.abc import Callable
from functools import lru_cache

from seqstudio.data.words import WORD
from seqstudio.tasks.classify.settings import ClassifySettings

_TAG = re.compile(r"</?[A-Za-z][^<>]{0,300}>")
# “Didn't” is “did” and “n't”, so that every negation looks alike.
_CLITIC = re.compile(r"(?<=\w)(n't|'s|'re|'ve|'ll|'d|'m)\b", re.IGNORECASE)
_WORDS, _WORDS_AND_MARKS = (
    re.compile(f"'(?:s|re|ve|ll|d|m)\\b|{WORD}{more}") for more in ("", r"|\S")
)
_NEGATIONS = ("no", "not", "nor", "never", "none", "nothing", "nobody", "cannot", "without", "but")


class Preparer:
    def __init__(self, settings: ClassifySettings) -> None:
        self._settings = settings
        self._pattern = _WORDS_AND_MARKS if settings.punctuation else _WORDS
        self._stop_words: frozenset[str] = frozenset()
        self._stem: Callable[[str], str] | None = None
        if settings.stop_words:
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

            self._stop_words = ENGLISH_STOP_WORDS.difference(_NEGATIONS)
        if settings.stemming != "none":
            from nltk.stem.snowball import SnowballStemmer

            self._stem = lru_cache(200_000)(SnowballStemmer(settings.stemming).stem)

    def cleaned(self, text: str) -> str:
        return html.unescape(_TAG.sub(" ", text)) if self._settings.strip_html else text

    def words(self, text: str) -> list[str]:
        text = self.cleaned(text).replace("’", "'")
        text = _CLITIC.sub(r" \1", text) if "'" in text else text
        words: list[str] = self._pattern.findall(text.lower() if self._settings.lowercase else text)
        if self._stop_words:
            words = [word for word in words if word.lower() not in self._stop_words]
        return list(map(self._stem, words)) if self._stem else words

    def terms(self, text: str) -> list[str]:
        """The words, and then the runs of them."""
        words = self.words(text)
        terms = list(words)
        for size in range(2, self._settings.ngrams + 1):
            terms += map(" ".join, zip(*(words[start:] for start in range(size)), strict=False))
        return terms


def least_count(settings: ClassifySettings, texts: int) -> int:
    return settings.min_count or (1 if texts < 1000 else 2)
