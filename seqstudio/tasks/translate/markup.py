"""Emphasis and links inside a sentence, taken off it and put back on its translation."""

import re
from collections.abc import Sequence

from seqstudio.data.documents.document import VERBATIM

_SPAN = re.compile(
    r"!?\[(?P<link>[^\[\]]{1,300})\](?:\((?:[^()]|\([^()]*\)){0,2000}\)|\[[^\[\]]{0,60}\])"
    r"|<(?P<tag>\w+)(?:[\s.][^<>]{0,300})?>(?P<tagged>.{1,300}?)</(?P=tag)>"
    r"|(?<![\w*])(?P<stars>\*{1,3}|_{1,3}|~~)(?P<stressed>[^\s*_](?:.{0,300}?\S)??)(?P=stars)(?![\w*])"
    rf"|(?P<verbatim>{VERBATIM})"
)
# What is left of marks that open in one sentence and close in another.
_LOOSE = re.compile(
    r"((?:[*_]{1,3}(?=\S)|<\w[^<>]*>)*)(.*?)((?:(?<=\S)[*_]{1,3}|</\w+>)*)", re.DOTALL
)
_WORD = re.compile(r"[^\s.,;:!?\"“”„«»()]+(?:[.,:]\w+)*")


class InlineMarkup:
    """Emphasis and links inside a sentence, which a model would drop or scatter.

    The sentence is translated bare. Each marked phrase is also translated alone, and its marks go
    round the words of the sentence's translation that are most like it.
    """

    def __init__(self, sentence: str) -> None:
        self.phrases: list[str] = []
        self._marks: list[tuple[str, str, int]] = []
        self._removed = 0
        loose = _LOOSE.fullmatch(_SPAN.sub(self._strip, sentence))
        assert loose
        self._before, self.plain, self._after = loose.groups()

    def apply(self, translation: str, phrases: Sequence[Sequence[str]]) -> str:
        """Put the marks on `translation`, given some translations of each of `self.phrases`."""
        spans: list[tuple[int, int, str, str]] = []
        unplaced = ""
        for source, options, (before, after, offset) in zip(
            self.phrases, phrases, self._marks, strict=True
        ):
            whole = (0, len(translation)) if source == self.plain else None
            middle = (offset + len(source) / 2) / len(self.plain)
            found = (_best_match(translation, phrase, middle, spans) for phrase in options)
            if span := whole or max(found)[1]:
                spans.append((span[0], span[1], before, after))
            else:
                unplaced += f" {before}{options[0]}{after}"
        for start, end, before, after in sorted(spans, reverse=True):
            translation = (
                f"{translation[:start]}{before}{translation[start:end]}{after}{translation[end:]}"
            )
        return self._before + translation + unplaced + self._after

    def _strip(self, found: re.Match[str]) -> str:
        if found["verbatim"]:
            return found[0]
        start, end, inner = 0, len(found[0]), _SPAN.fullmatch(found[0])
        while inner and not inner["verbatim"]:
            start, end = inner.span(next(k for k in ("link", "tagged", "stressed") if inner[k]))
            inner = _SPAN.fullmatch(found[0], start, end)
        self.phrases.append(found[0][start:end])
        self._marks.append((found[0][:start], found[0][end:], found.start() - self._removed))
        self._removed += len(found[0]) - (end - start)
        return self.phrases[-1]


def _best_match(
    text: str, phrase: str, share: float, taken: Sequence[tuple[int, int, str, str]]
) -> tuple[float, tuple[int, ...]]:
    """The score and span of the free words most like `phrase`, near `share` of the way along."""
    words, size = [word.span() for word in _WORD.finditer(text)], len(phrase.split())
    spans = [found.span() for found in re.finditer(rf"(?<!\w){re.escape(phrase)}(?!\w)", text)]
    spans += [
        (first[0], last[1])
        for length in range(max(size - 1, 1), size + 2)
        for first, last in zip(words, words[length - 1 :], strict=False)
    ]
    wanted = _trigrams(phrase)

    def similarity(span: tuple[int, int]) -> float:
        own = _trigrams(text[span[0] : span[1]])
        shared = 2 * len(own & wanted) / (len(own) + len(wanted))
        return shared - 0.3 * abs(sum(span) / 2 / len(text) - share)

    free = (s for s in spans if all(s[1] <= other[0] or other[1] <= s[0] for other in taken))
    return max(((similarity(span), span) for span in free), default=(-1.0, ()))


def _trigrams(text: str) -> set[str]:
    padded = f" {text.casefold()} "
    return {padded[start : start + 3] for start in range(len(text))}
