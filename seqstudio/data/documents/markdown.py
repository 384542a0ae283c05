"""Markdown, translated in place: markdown-it finds the prose, and all else stays as written."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from seqstudio.data.documents.document import Document, Piece
from seqstudio.data.documents.inline import Span, find_marks
from seqstudio.data.documents.lines import (
    MIN_WRAP,
    Line,
    ends_sentence,
    is_wrapped,
    split_lines,
    width,
)

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)[ \t]*\n(?=(?:[ \t]*(?:#.*)?\n)*[\w\"'-][\w\"' -]*[:=])"
    r"(?s:.*?)\n(?:\1|\.\.\.)[ \t]*$",
    re.MULTILINE,
)
# MkDocs' tabs are laid out as its admonitions are.
_TAB = re.compile(r'^( *)===(?= ")', re.MULTILINE)
_TITLES = {
    "admonition_open": re.compile(r'[^"]*"(.+)"'),
    "directive": re.compile(r'[^:]*:{3,} *(?:[\w-]++|\{[\w-]+\})[\[ ]+"?([^{\]"]+)'),
}
# A task's box, or the marker of an alert.
_MARKER = re.compile(r"\[[ xX]\] +|(?P<alert>\[![\w-]+\][+-]? *)")
_NOT_PROSE = re.compile(
    r"\[+_?(?i:toc)_?\]+$|import .* from ['\"]|import ['\"]|export (?:const|default) |--8<--"
    r"|\{[%{<:].*\}$"
)
_SHORT_LINK = re.compile(r"`[^`]*`|(?<![\]\\])\[([^\[\]]+)\](?:\[\]|(?![\[(]))")


class MarkdownDocument(Document):
    """CommonMark with tables, footnotes, definitions, maths, admonitions and front matter."""

    suffix = ".md"

    def __init__(self, text: str) -> None:
        self.text = text

    def pieces(self, language: str, target: str = "") -> Iterator[Piece]:
        blocks = Blocks(self.text)
        return split_lines(self.text, blocks.lines(), language, partial(_full_links, blocks.labels))


class Blocks:
    """A text's block tokens, and where they lie in it.

    In `plain` text, a fence must be closed to count, and tildes under a line underline it.
    """

    def __init__(self, text: str, plain: bool = False) -> None:
        self.text, self.tokens = text, list["Token"]()
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        front = _FRONT_MATTER.match(text)
        self.body = front.end() if front else 0
        """Where the front matter ends."""
        source = "\n" * text.count("\n", 0, self.body) + text[self.body :].replace("\r", " ")
        parser, found = _parser(plain), {"references": dict[str, object]()}
        parser.block.parse(_TAB.sub(r"\1!!!", source), parser, found, self.tokens)
        self.labels = set(found["references"])

    def span(self, token: "Token") -> Span:
        """The whole lines that a token takes. An admonition takes only its first."""
        first, last = token.map or (0, 0)
        last = first + 1 if token.type in _TITLES else max(last, first + 1)
        return self._starts[first], self._starts[min(last, len(self._starts) - 1)] - 1

    def lines(self) -> Iterator[Line]:
        """The prose of the blocks, in order."""
        done = 0
        for parent, token in pairwise([*self.tokens[:1], *self.tokens]):
            start, end = self.span(token)
            if token.type != "inline":
                found = self.inner_lines(token)
            elif parent.type in ("th_open", "td_open"):
                cell = token.content.replace("|", "\\|")
                at = self.text.find(cell, max(start, done), end)
                found = [Line(at, at + len(cell), escape=_in_a_cell)] if at >= 0 else []
            elif parent.type == "heading_open" and parent.markup.startswith("#"):
                at = self.text.rfind(token.content, start, end)
                found = [Line(at, at + len(token.content), escape=_on_one_line)]
            elif parent.type != "admonition_title_open":
                found = self._paragraph(token.content, start, end)
            else:
                found = []
            for line in found:
                if done <= line.start < line.end:
                    done = line.end
                    yield line

    def inner_lines(self, token: "Token") -> list[Line]:
        """The prose in a block that is otherwise kept: a title, or the text of raw HTML."""
        start, end = self.span(token)
        if token.type == "html_block":
            return html_lines(self.text, start, end)
        title = _TITLES[token.type].match(self.text, start, end) if token.type in _TITLES else None
        return [Line(*title.span(1), escape=_in_a_title)] if title else []

    def _paragraph(self, content: str, start: int, end: int) -> list[Line]:
        lines, closed = [], True
        sources = re.compile(r".*\S").finditer(self.text, start, end)
        for words in filter(None, map(str.strip, content.split("\n"))):
            # The parser gives each line without the markers before it.
            if not (source := next((s for s in sources if s[0].endswith(words)), None)):
                break
            if _NOT_PROSE.match(words):
                closed = True
                continue
            marker = _MARKER.match(words)
            first = source.end() - len(words) + (marker.end() if marker else 0)
            last = source.end() - words.endswith("\\")
            if first < last:
                lines.append(Line(first, last, not closed))
            is_broken = last < source.end() or self.text.startswith("  ", last)
            closed = is_broken or bool(marker and marker["alert"])
        return _joined(self.text, lines)


def html_lines(text: str, start: int, end: int) -> list[Line]:
    """The lines of prose in some raw HTML, with the tags that lie inside sentences."""
    from seqstudio.data.documents.html import prose_spans

    words = re.compile(r"[^\s>](?:.*\S)?")
    return [
        line
        for first, last in prose_spans(text[start:end])
        for line in _joined(
            text,
            [
                Line(*found.span(), continues=index > 0)
                for index, found in enumerate(words.finditer(text, start + first, start + last))
            ],
        )
    ]


def _joined(text: str, lines: list[Line]) -> list[Line]:
    """A paragraph's lines, of which those of an address or a verse do not run on."""
    if len(lines) < 2:
        return lines
    origin, widest = lines[0].start, max(MIN_WRAP, *(width(text, line) for line in lines))
    marked = {
        origin + at
        for mark in find_marks(text[origin : lines[-1].end].replace("\n", " "))
        for at in range(mark.opening[0], mark.closing[1] - 1)
    }

    def runs_on(one: Line, other: Line) -> bool:
        in_lower_case = text[other.start].islower() and not ends_sentence(text, one)
        wrapped = is_wrapped(text, one, other, min(widest, MIN_WRAP + 20))
        return one.end in marked or (other.continues and (in_lower_case or wrapped))

    return [lines[0], *(b._replace(continues=runs_on(a, b)) for a, b in pairwise(lines))]


def _full_links(labels: set[str], sentence: str) -> str:
    """The sentence with [label] as [label][label], so that the link outlives its translation."""
    from markdown_it.common.utils import normalizeReference

    def in_full(link: re.Match[str]) -> str:
        is_link = link[1] and normalizeReference(link[1]) in labels
        return f"[{link[1]}][{link[1]}]" if is_link else link[0]

    return _SHORT_LINK.sub(in_full, sentence)


def _on_one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _in_a_cell(text: str) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", _on_one_line(text))


def _in_a_title(text: str) -> str:
    return _on_one_line(text).replace('"', "'")


@cache
def _parser(plain: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins import admon, amsmath, deflist, dollarmath, footnote

    parser = MarkdownIt("commonmark", {"inline_definitions": True, "maxNesting": 60})
    parser.enable("table").use(admon.admon_plugin).use(deflist.deflist_plugin)
    parser.use(footnote.footnote_plugin).use(amsmath.amsmath_plugin)
    parser.use(dollarmath.dollarmath_plugin)
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "directive", _directive, {"alt": interrupts})
    parser.block.ruler.before("table", "display_math", _display_math, {"alt": interrupts})
    if plain:
        parser.block.ruler.at("fence", _closed_fence, {"alt": interrupts})
    return parser


def _line(state: "StateBlock", number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()


def _directive(state: "StateBlock", first: int, _end: int, silent: bool) -> bool:
    """A rule for the lines that open and close a :::tip. What they hold is ordinary Markdown."""
    if not _line(state, first).startswith(":::") or state.is_code_block(first):
        return False
    if not silent:
        state.push("directive", "", 0).map = [first, first + 1]
        state.line = first + 1
    return True


def _display_math(state: "StateBlock", first: int, end: int, silent: bool) -> bool:
    """A rule for maths between lines of $$ or of brackets, which may interrupt a paragraph."""
    if not (closing := {"$$": "$$", "\\[": "\\]"}.get(_line(state, first))):
        return False
    last = next((n for n in range(first + 1, end) if _line(state, n).endswith(closing)), 0)
    if last and not silent:
        state.push("math_block", "", 0).map = [first, last + 1]
        state.line = last + 1
    return bool(last)


def _closed_fence(state: "StateBlock", first: int, end: int, silent: bool) -> bool:
    from markdown_it.rules_block import fence

    opening = _line(state, first)
    underlines = not opening.strip("~") and first > 0 and not state.isEmpty(first - 1)
    if underlines or not fence(state, first, end, True):
        return False
    is_closed = any(_line(state, n).startswith(opening[:3]) for n in range(first + 1, end))
    return is_closed and fence(state, first, end, silent)
