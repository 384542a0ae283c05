"""The layout of plain text, Markdown and subtitles: taking sentences out and putting them back.

A sentence that runs over several lines is joined, and its translation is broken alike.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import sentencex

from seqstudio.data.text import has_letter

VERBATIM = (
    r"(?:https?://|www\.)[^\s<>]*[^\s.,;:!?)\]\"'”“»<>*_]|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
    r"|\b(?:[a-z\d-]{2,40}\.){1,4}(?:com|org|net|io|edu|gov|info|eu|de|fr|uk)\b(?:/[^\s<>]*\w/?)?"
    r"|`[^`]+`|</?[A-Za-z][^<>]{0,200}>|\[\^\w+\]|(?<!\w)[@#][^\W\d]\w+"
    r"|\[![A-Z]+\]|!?\[\[[^\[\]]{1,200}\]\]|<!--.{0,300}?-->|&#?\w{2,8};|<\d[\d:.]{4,12}>"
    r"|\{+[^{}]{1,60}\}+|%\(\w+\)[sd]|(?<!\w)%[sd]\b|\b[^\W_]{1,40}(?:_[^\W_]+)+"
)
"""Addresses, code, tags, footnote marks, handles, placeholders and names with underscores."""

_LINE = re.compile(r"[^\n\r\u2028\u2029]+")
_TAGS = r"(?:</?[A-Za-z][^<>]{0,200}>|\{\\[^{}]{0,60}\}|\s)*+"
_OPENING = re.compile(
    r"[\s>]*(?P<item>(?:(?:[-*+•◦▪–—]|#{1,6}|"
    r"\d{1,3}[.)]|[a-z]\)|[ivx]{2,4}[.)]|\[[ xX]\]|\[\^\w+\]:)\s+)*)"
)
_TAGGED = re.compile(rf"{_TAGS}(?P<dash>[-–] ?)?(?P<words>[^<>{{}}]*+){_TAGS}")
_ANY, _INDENT = r"(?s:.{0,99999}?)", r"(?: {4}|\t)"
# Verse and quotations are indented too, so a block is code only if a line looks it.
_CODE = r"(?:.*(?:\w\(|[={}]|\$ \w| --\w)|(?:pip3?|npm|cd|git|sudo|apt|python3?|docker|curl) )"
_KEPT_BLOCKS = {
    "front matter": rf"\A(?P<rule>---|\+\+\+)[ \t]*\n(?=(?:#.*\n)*[\w-]+ ?[:=])"
    rf"{_ANY}\n(?P=rule)[ \t]*$",
    "fenced code": r"^[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(?P<ticks>```+)[^`\n]*\n"
    rf"{_ANY}^[ \t>]*(?P=ticks)`*[ \t]*$",
    # Straight under a line of text, bare tildes underline it.
    "code in tildes": rf"(?:(?<![^\n]\n)^ *~~~.*|^ *~~~+[^~\n].*)\n{_ANY}^ *~~~+[ \t]*$",
    "indented code": rf"(?<=\n\n)(?=(?:{_INDENT}.*\n){{0,20}}?{_INDENT}{_CODE})"
    rf"(?:{_INDENT}.*\n?)+",
    "script": rf"^[ \t]*<(?P<tag>script|style|pre)\b{_ANY}</(?P=tag)>",
    "comment": rf"^[ \t]*<!--{_ANY}-->",
    "formula": rf"^\$\${_ANY}\$\$",
    "link definition": r"^ *\[[^\]^\n]+\]: +\S.*",
}
_NO_PROSE = re.compile("|".join(_KEPT_BLOCKS.values()), re.MULTILINE)
# WebVTT's header, comments and styles, and a cue's name and times.
_NO_SPEECH = re.compile(
    r"(?:\A|^[ \t]*\n)"
    r"(?:(?:WEBVTT|NOTE|STYLE|REGION)\b.*(?:\n(?![ \t]*$|.*-->).*)*|.*\n.*\d *-->.*)"
    r"|^.*\d *-->.*",
    re.MULTILINE,
)
_TABLE_RULE = re.compile(r"^[ :|]*-{3,}[ :]*\|", re.MULTILINE)
_CELL, _TABLE_CELL = re.compile(r"[^\t]+"), re.compile(r"(?:\\\||`[^`]*`|[^|\t])+")
_VERBATIM = re.compile(VERBATIM)
_TIMING = re.compile(r"^\s*[\d:]{5,}[.,]\d+\s*-->", re.MULTILINE)
_EDGE = re.compile(r"[\s\u2190-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]*")

_SENTENCE_END = re.compile(r"[.!?…:。！？♪][\"'”“’»«)\]*_]*$")
_NEXT_LINE = re.compile(r"[^\n]*\n[^\n]*")
_NEXT_CUE = re.compile(r"[^\n]*\n\s*\n(?:[^\n]*\n)?[^\n]*-->[^\n]*\n[^\n]*")
# Editors wrap text at about these widths. Shorter lines are verse or lists, and stand alone.
_MIN_WRAP, _MAX_WRAP = 50, 120
_FULL_SHARE = 0.85
_MAX_LINES = 200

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


@dataclass(frozen=True, slots=True)
class Piece:
    """A part of the source. Joined in order, pieces give it back."""

    text: str
    sentence: str = ""
    """What there is to translate, on one line. Empty for layout, which stays as it is."""
    breaks: tuple[tuple[float, str], ...] = ()
    """The line breaks inside the sentence: how far along each comes, and its text."""


class Segment(NamedTuple):
    """A piece of the source with its translation."""

    piece: Piece
    translation: str
    """Of the piece's sentence, on one line."""
    text: str
    """What takes the piece's place."""
    problem: str = ""
    """Why the sentence, or a part of it, was left untranslated."""


class _Line(NamedTuple):
    """The span of the prose on one line."""

    start: int
    end: int
    width: int
    opens: bool
    closes: bool
    """A list item cannot continue the line before it, and a heading also ends with its line."""


def split_document(text: str, language: str) -> Iterator[Piece]:
    """The text as sentences and the layout between them."""
    done = 0
    subtitles = bool(_TIMING.search(text, 0, 5000))
    for lines in _passages(text, _lines(text, subtitles), subtitles):
        for start, end, piece in _sentences(text, lines, language):
            if start > done:
                yield Piece(text[done:start])
            yield piece
            done = end
    if done < len(text):
        yield Piece(text[done:])


def _lines(text: str, subtitles: bool) -> Iterator[_Line]:
    """The prose on each line, or in each cell of a table."""
    kept = (found.span() for found in (_NO_SPEECH if subtitles else _NO_PROSE).finditer(text))
    edges, has_table = [0, *chain.from_iterable(kept), len(text)], _TABLE_RULE.search(text)
    between = zip(edges[::2], edges[1::2], strict=True)
    for line in chain.from_iterable(_LINE.finditer(text, *span) for span in between):
        opening = _OPENING.match(text, line.start(), line.end())
        assert opening
        in_table = has_table or text.startswith("|", opening.end())
        cells = list((_TABLE_CELL if in_table else _CELL).finditer(text, opening.end(), line.end()))
        for each in cells:
            tagged = _TAGGED.fullmatch(text, each.start(), each.end())
            start, end = tagged.span("words") if tagged else each.span()
            end = start + len(text[start:end].rstrip())
            if has_letter(text[start:end]):
                alone = len(cells) > 1 or "#" in opening["item"]
                opens = alone or bool(opening["item"] or (tagged and tagged["dash"]))
                yield _Line(start, end, end - line.start(), opens, closes=alone)


def _sentences(
    text: str, lines: Sequence[_Line], language: str
) -> Iterator[tuple[int, int, Piece]]:
    origin = lines[0].start
    gaps = [(one.end, other.start) for one, other in pairwise(lines)]
    # Spaces of the same length stand in for the gaps, so that offsets stay the same.
    flat = "".join(
        text[line.start : line.end].ljust(following - line.start)
        for line, following in zip(lines, [end for _, end in gaps] + [0], strict=True)
    )
    for start, end in pairwise([0, *_sentence_ends(flat, language), len(flat)]):
        start += _edge_length(flat[start:end])
        end -= _edge_length(flat[start:end][::-1])
        if has_letter(sentence := " ".join(flat[start:end].split())):
            breaks = tuple(
                (
                    len(" ".join(flat[start : left - origin].split())) / len(sentence),
                    text[left:right],
                )
                for left, right in gaps
                if start < left - origin < end
            )
            start, end = origin + start, origin + end
            yield start, end, Piece(text[start:end], sentence, breaks)


def _sentence_ends(line: str, language: str) -> Iterator[int]:
    """Where the segmenter cuts. It is not trusted to keep every character."""
    # The marks inside an address or a piece of code end no sentence.
    searched, line = 0, _VERBATIM.sub(lambda found: "X" * len(found[0]), line)
    for sentence in sentencex.segment(language or "en", line.encode(errors="replace").decode()):
        if (found := line.find(sentence, searched)) >= 0:
            searched = found + len(sentence)
            yield searched


def _edge_length(text: str) -> int:
    found = _EDGE.match(text)
    return found.end() if found else 0


def _passages(text: str, lines: Iterable[_Line], subtitles: bool) -> Iterator[list[_Line]]:
    """The lines, grouped where a sentence runs on from one to the next."""
    for block in _blocks(text, lines, subtitles):
        joins = _subtitle_joins(text, block) if subtitles else _paragraph_joins(text, block)
        group = [block[0]]
        for line, joined in zip(block[1:], joins, strict=True):
            if not joined:
                yield group
                group = []
            group.append(line)
        yield group


def _blocks(text: str, lines: Iterable[_Line], subtitles: bool) -> Iterator[list[_Line]]:
    block: list[_Line] = []
    for line in lines:
        if block:
            gap = text[block[-1].end : line.start]
            near = _NEXT_LINE.fullmatch(gap) or (subtitles and _NEXT_CUE.fullmatch(gap))
            if not near or line.opens or block[-1].closes or len(block) >= _MAX_LINES:
                yield block
                block = []
        block.append(line)
    if block:
        yield block


def _ends_sentence(text: str, line: _Line) -> bool:
    return bool(_SENTENCE_END.search(text[max(line.start, line.end - 8) : line.end]))


def _subtitle_joins(text: str, block: list[_Line]) -> list[bool]:
    return [
        not _ends_sentence(text, one)
        and (
            "-->" not in text[one.end : other.start]
            or (text[other.start].islower() and _ends_sentence(text, other))
            or text[one.end - 1] == ","
        )
        for one, other in pairwise(block)
    ]


def _paragraph_joins(text: str, block: list[_Line]) -> list[bool]:
    """Which lines run on, as the next word did not fit. One line in lower case must prove it."""
    widest = max(line.width for line in block)
    joins = [
        not _ends_sentence(text, one)
        and one.width + 1 + len(text[other.start : other.end].split()[0]) > _FULL_SHARE * widest
        for one, other in pairwise(block)
    ]
    lower = [text[line.start].islower() for line in block]
    proven = not all(lower) and any(map(all, zip(joins, lower[1:], strict=True)))
    wrapped = proven and _MIN_WRAP <= widest <= _MAX_WRAP and _ends_sentence(text, block[-1])
    return joins if wrapped else [False] * len(joins)


def make_segment(piece: Piece, translation: str, problem: str = "") -> Segment:
    """A translated piece, with its line breaks as far along as they were in the source."""
    if not piece.sentence:
        return Segment(piece, "", piece.text)
    if not piece.breaks:
        return Segment(piece, translation, translation, problem)
    gaps = [gap.span() for gap in re.finditer(" ", translation)]
    if len(gaps) < len(piece.breaks):
        # Too few words, or a script without spaces. An empty line would end a subtitle.
        gaps = [(at, at + (translation[at] == " ")) for at in range(1, len(translation))]
    parts, done = [], 0
    for index, (share, text) in enumerate(piece.breaks):
        spare = len(piece.breaks) - index - 1
        ahead = [gap for gap in gaps if gap[0] > done]
        start, end = min(
            ahead[: max(len(ahead) - spare, 1)],
            key=lambda gap: _break_cost(translation, gap[0], share),
            default=(len(translation),) * 2,
        )
        parts += [translation[done:start], text]
        done = end
    return Segment(piece, translation, "".join(parts) + translation[done:], problem)


def _break_cost(text: str, offset: int, share: float) -> float:
    """How far a break is from `share` of the way along. One after a comma is worth a detour."""
    distance = abs(offset - share * len(text))
    return distance - 6 if text[offset - 1] in ",;" else distance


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
