"""Running text as sentences of words."""

import re
import sys
from collections.abc import Iterator

from seqstudio.core.jobs import Monitor

# Python does not count the marks of Indic scripts as letters. Chinese has no spaces to go by, so
# each character is taken for a word.
_HAN, _MARKS = "\u3400-\u9fff", "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
_RUN = rf"(?:[^\W_{_HAN}]+|[{_MARKS}])++"
WORD = rf"{_RUN}(?:['-]{_RUN})*|[{_HAN}]"
_ANY_WORD = re.compile(WORD)
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:['-][A-Za-z0-9]+)*")
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？]|\n\n")
_NOT_A_WORD = re.compile(r"\W+")
_PORTION = re.compile(r".{1,200000}\S{0,1000}", re.DOTALL)
# gensim ignores whatever follows the 10,000th word of a sentence.
_MOST_WORDS = 500


def words_in(text: str) -> list[str]:
    """The words of a text, without its punctuation."""
    text = text.replace("’", "'")
    return (_ASCII_WORD if text.isascii() else _ANY_WORD).findall(text)


def bare_letters(text: str) -> str:
    """A text's letters and digits in lower case, as a key that its copies share."""
    return _NOT_A_WORD.sub("", text).casefold()


def portion_spans(text: str) -> list[tuple[int, int]]:
    """Spans that cut a text between words, short enough to answer Stop between them."""
    return [found.span() for found in _PORTION.finditer(text)]


def sentences_in(text: str, lowercase: bool, monitor: Monitor) -> Iterator[tuple[str, ...]]:
    """A text's sentences as tuples of interned words, which take eight bytes a word."""
    for start, end in monitor.track(portion_spans(text), "Splitting the text into words"):
        portion = text[start:end].lower() if lowercase else text[start:end]
        for sentence in _SENTENCE_END.split(portion):
            words = tuple(map(sys.intern, words_in(sentence)))
            for first in range(0, len(words), _MOST_WORDS):
                yield words[first : first + _MOST_WORDS]
