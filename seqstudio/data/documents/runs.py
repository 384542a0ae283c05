"""Paragraphs of styled runs, as in Word and HTML: their sentences, and their translated runs.

A sentence shows only the styles that differ within it, as short marks: <b>…</b> round words,
<note/> between them, and {3} or `code` for what stands for a word and is kept.
"""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import accumulate, groupby, pairwise, takewhile
from typing import Any

from seqstudio.data.documents.document import (
    Document,
    Piece,
    needs_translating,
    sentence_spans,
    without_verbatim,
)

_LONGEST_LABEL = 40


class Kind(Enum):
    """What a run is to the sentence round it."""

    TEXT = auto()
    WORD = auto()
    """It stands for a word, and is kept: a field, a formula, code."""
    POINT = auto()
    """It lies between words: a footnote's mark, a picture."""
    BREAK = auto()
    """No sentence goes past it."""
    HIDDEN = auto()
    """It is not shown, and stays as far along: a bookmark, a tracked deletion."""
    OPENING = auto()
    CLOSING = auto()
    """Hidden ends of a range, such as a comment's, which widens to the sentence."""


@dataclass(frozen=True, slots=True)
class Style:
    """An element round some runs, or a run's own font. `name` is that of its mark."""

    name: str
    key: Hashable
    source: Any = field(default=None, compare=False)
    is_plain: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Run:
    """Text in one style, or something else that lies in a paragraph."""

    text: str
    wrappers: tuple[Style, ...] = ()
    font: Style | None = None
    kind: Kind = Kind.TEXT
    source: Any = None
    """What it was read from. Text that is new, or was cut, has none."""
    name: str = ""
    is_translated: bool = False


@dataclass(frozen=True)
class Paragraph:
    """Runs, and the layout that is shown after them."""

    runs: Sequence[Run]
    after: str = "\n"

    @property
    def text(self) -> str:
        return "".join(run.text for run in self.runs) + self.after


class RunDocument(Document):
    """A document whose `text` is only a view of its paragraphs."""

    editable = False

    def __init__(self, paragraphs: Sequence[Paragraph]) -> None:
        self.paragraphs = paragraphs
        self.text = "".join(paragraph.text for paragraph in paragraphs)
        runs = [run for paragraph in paragraphs for run in paragraph.runs]
        names = {style.name for run in runs for style in (*run.wrappers, run.font) if style}
        names |= {run.name for run in runs if run.kind is Kind.POINT}
        self.marks = re.compile(rf"</?(?:{'|'.join(sorted(names))})\d*/?>") if names else None

    def pieces(self, language: str, target: str = "") -> Iterator[Piece]:
        for paragraph in self.paragraphs:
            yield from split_paragraph(paragraph, language)

    def plain(self, pieces: Sequence[Piece], translations: Sequence[str]) -> str:
        new = translated_runs(self.paragraphs, pieces, translations)
        return "".join(
            replace(each, runs=new.get(index, each.runs)).text
            for index, each in enumerate(self.paragraphs)
        )


def split_paragraph(paragraph: Paragraph, language: str) -> Iterator[Piece]:
    """A paragraph's sentences and the layout between them."""
    text, done = paragraph.text, 0
    spans = list(_sentence_spans(paragraph.runs, language))
    starts, parts = {start for start, _ in spans}, _cut(paragraph.runs, spans)
    for (start, end), runs in zip(spans, parts[1::2], strict=True):
        if start > done:
            yield Piece(text[done:start])
        yield Piece(text[start:end], _Sentence(runs).marked, unspaced=end in starts)
        done = end
    if done < len(text):
        yield Piece(text[done:])


def translated_runs(
    paragraphs: Sequence[Paragraph], pieces: Sequence[Piece], translations: Sequence[str]
) -> dict[int, list[Run]]:
    """The new runs of each paragraph that changes, by its number."""
    origins = [0, *accumulate(len(paragraph.text) for paragraph in paragraphs)]
    changes: dict[int, dict[tuple[int, int], str]] = {}
    offset = 0
    for piece, translation in zip(pieces, translations, strict=True):
        if piece.sentence:
            index = bisect_right(origins, offset) - 1
            span = offset - origins[index], offset - origins[index] + len(piece.text)
            changes.setdefault(index, {})[span] = translation + piece.space_after(translation)
        offset += len(piece.text)
    new = {}
    for index, texts in changes.items():
        parts = _cut(paragraphs[index].runs, list(texts))
        for place, translation in zip(range(1, len(parts), 2), texts.values(), strict=True):
            parts[place] = _Sentence(parts[place]).runs_of(translation)
        new[index] = [run for part in parts for run in part]
    return new


def with_soft_breaks(runs: Sequence[Run]) -> list[Run]:
    """The runs, in which a line break in the middle of a sentence no longer ends that."""
    text, ends = Paragraph(runs).text, accumulate(len(run.text) for run in runs)
    return [
        replace(run, kind=Kind.POINT, name="br")
        if run.kind is Kind.BREAK
        and run.text == "\n"
        and text[max(end - 3, 0) : end - 1].rstrip()[-1:].isalnum()
        and re.match(r" ?[^\W\d]+(?:[ ,]|[.!?]\s)", text[end : end + 40])
        and text[end : end + 2].lstrip()[:1].islower()
        else run
        for run, end in zip(runs, ends, strict=True)
    ]


def shared_start(one: Sequence[Style], other: Sequence[Style]) -> int:
    """How many outer wrappers two runs have in common."""
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _sentence_spans(runs: Sequence[Run], language: str) -> Iterator[tuple[int, int]]:
    origin = 0
    for is_break, grouped in groupby(runs, lambda run: run.kind is Kind.BREAK):
        line = list(grouped)
        words = "".join(r.text if r.kind is Kind.TEXT else " " * len(r.text) for r in line)
        solid = "".join(
            "X" * len(run.text) if run.kind is Kind.WORD else run.text.replace("\n", " ")
            for run in line
        )
        for start, end in () if is_break else sentence_spans(solid, language):
            if needs_translating(without_verbatim(words[start:end])):
                yield origin + start, origin + end
        origin += len(solid)


def _cut(runs: Sequence[Run], spans: Sequence[tuple[int, int]]) -> list[list[Run]]:
    """The runs before each span, inside it, and after the last. Those on an edge stay outside."""
    edges = [edge for span in spans for edge in span]
    parts: list[list[Run]] = [[] for _ in range(len(edges) + 1)]
    offset = 0
    for run in runs:
        end = offset + len(run.text)
        place = bisect_right(edges, offset)
        if not run.text and place % 2 and edges[place - 1] == offset:
            place -= 1
        while run.kind is Kind.TEXT and place < len(edges) and edges[place] < end:
            head, tail = run.text[: edges[place] - offset], run.text[edges[place] - offset :]
            if head:
                parts[place].append(replace(run, text=head, source=None))
            run, offset, place = replace(run, text=tail, source=None), edges[place], place + 1
        parts[place].append(run)
        offset = end
    return parts


class _Sentence:
    """The runs of one sentence as a line with marks, and any such line as runs."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._text = "".join(run.text for run in runs if run.kind is Kind.TEXT)
        shown = [run for run in runs if run.kind in (Kind.TEXT, Kind.WORD, Kind.POINT)]
        depth = min(shared_start(shown[0].wrappers, run.wrappers) for run in shown)
        self._outer, self._font = shown[0].wrappers[:depth], _main_font(shown, None)
        self._styles: dict[str, tuple[Style | None, Style | None]] = {}
        self._objects: list[tuple[str, Run]] = []
        self.marked = " ".join(self._marked(shown, depth, self._font).split())

    def runs_of(self, translation: str) -> list[Run]:
        """The runs of a translation. An object whose mark is missing goes at the end."""
        if translation == self.marked:
            return [replace(run, is_translated=True) for run in self._runs]
        translation = re.sub(r" ?(<br\d*/>) ?", r"\1", translation)
        waiting, opened, runs = list(self._objects), list[str](), list[Run]()
        labels = [f"</?{name}>" for name in self._styles] + [re.escape(m) for m, _ in waiting]
        for index, part in enumerate(re.split(f"({'|'.join(labels) or '(?!)'})", translation)):
            styles = [self._styles[name] for name in opened]
            wrappers = self._outer + tuple(wrapper for wrapper, _ in styles if wrapper)
            font, name = styles[-1][1] if styles else self._font, part.strip("</>")
            if not index % 2:
                runs += [Run(part, wrappers, font, is_translated=True)] if part else []
            elif name not in self._styles or part.endswith("/>"):
                if place := [at for at, (label, _) in enumerate(waiting) if label == part]:
                    runs.append(replace(waiting.pop(place[0])[1], wrappers=wrappers))
            elif name in opened:
                opened.remove(name)
            elif not part.startswith("</"):
                opened.append(name)
        for _, run in waiting:
            space = [Run(" ", self._outer, self._font)] if run.kind is Kind.WORD else []
            runs += [] if run.name == "br" else [*space, run]
        return self._with_hidden(runs)

    def _marked(self, runs: Sequence[Run], depth: int, font: Style | None) -> str:
        parts = []
        for outer, grouped in groupby(runs, lambda run: run.wrappers[depth : depth + 1]):
            group = list(grouped)
            if outer:
                own = _main_font(group, font)
                parts.append(self._wrapped(outer[0], own, self._marked(group, depth + 1, own)))
                continue
            fonts = _fonts(group, font)
            for own, same in groupby(zip(fonts, group, strict=True), lambda pair: pair[0]):
                text = "".join(self._shown(run) for _, run in same)
                parts.append(text if own == font else self._wrapped(None, own, text))
        return "".join(parts)

    def _wrapped(self, wrapper: Style | None, font: Style | None, text: str) -> str:
        style, words = wrapper or font, text.strip()
        if not (style and words):
            return text
        name = next((name for name, known in self._styles.items() if known == (wrapper, font)), "")
        name = name or self._free_name(style.name)
        self._styles[name] = wrapper, font
        return text.replace(words, f"<{name}>{words}</{name}>", 1)

    def _shown(self, run: Run) -> str:
        if run.kind is Kind.TEXT:
            return run.text
        if run.kind is Kind.POINT:
            label = f"<{self._free_name(run.name)}/>"
        else:
            words = " ".join(re.sub("[{}`]", "", run.text).split()) or "…"
            words = words if len(words) <= _LONGEST_LABEL else words[:_LONGEST_LABEL] + "…"
            label = f"`{words}`" if run.name == "code" else f"{{{words}}}"
            # The fields of “Page 1 of 1” can change places.
            if run.name != "code" and any(label == other for other, _ in self._objects):
                label = f"{{{words} #{len(self._objects) + 1}}}"
        self._objects.append((label, run))
        return f" {label}" if run.name == "br" else label

    def _free_name(self, stem: str) -> str:
        name, number, labels = stem, 1, {label for label, _ in self._objects}
        while (
            name in self._styles
            or f"<{name}/>" in labels
            or (f"<{name}" in self._text and (re.search(f"<{name}/?>", self._text)))
        ):
            number += 1
            name = f"{stem}{number}"
        return name

    def _with_hidden(self, runs: list[Run]) -> list[Run]:
        """The translated runs, with the hidden ones of the source among them."""
        length, done = sum(len(run.text) for run in self._runs), 0
        text = Paragraph(runs, "").text
        gaps = [0, *(gap.start() for gap in re.finditer(r"(?<= )|(?=[ .,:;!?])", text)), len(text)]
        starts = zip(runs, accumulate((len(run.text) for run in runs), initial=0), strict=False)
        wrapped = {run.wrappers: at for run, at in reversed(list(starts))}
        wrapped.pop(self._outer, None)
        hidden: dict[int, list[Run]] = {}
        earliest = 0
        for run, following in pairwise(self._runs):
            done += len(run.text)
            if run.kind is Kind.HIDDEN:
                # Text that was replaced stays before the insertion that replaced it.
                near = min(gaps, key=lambda gap: abs(gap - done / length * len(text)))
                earliest = max(earliest, wrapped.get(following.wrappers, near))
            place = {Kind.OPENING: 0, Kind.CLOSING: len(text), Kind.HIDDEN: earliest}.get(run.kind)
            if place is not None:
                hidden.setdefault(place, []).append(run)
        places, result = sorted(hidden), []
        parts = _cut(runs, [(place, place) for place in places])
        for index, place in enumerate(places):
            result += parts[2 * index] + parts[2 * index + 1]
            before = result[-1].wrappers if result else ()
            after = next((run.wrappers for part in parts[2 * index + 2 :] for run in part), ())
            wrappers = before[: shared_start(before, after)] or self._outer
            result += [replace(run, wrappers=wrappers) for run in hidden[place]]
        return result + parts[-1]


def _has_own_font(run: Run) -> bool:
    """Whether its font matters. That of a space or a comma is not worth a mark."""
    return run.kind is Kind.TEXT and any(unicodedata.category(c)[0] not in "PZC" for c in run.text)


def _fonts(runs: Sequence[Run], main: Style | None) -> list[Style | None]:
    """The font of each run. One with none of its own takes the one round it, or else `main`."""
    own = [index for index, run in enumerate(runs) if _has_own_font(run)]
    fonts = [main] * len(runs)
    for index, following in zip(own, [*own[1:], *own[-1:]], strict=True):
        fonts[index] = font = runs[index].font
        if runs[following].font == font:
            fonts[index:following] = [font] * (following - index)
    return fonts


def _main_font(runs: Sequence[Run], otherwise: Style | None) -> Style | None:
    """The font that goes without a mark: the commonest plain one, or else the commonest."""
    letters = Counter[Style]()
    for run in filter(_has_own_font, runs):
        if run.font:
            letters[run.font] += len(run.text)
    return max(letters, key=lambda font: (font.is_plain, letters[font]), default=otherwise)
