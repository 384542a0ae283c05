"""The marks inside a line: Markdown's emphasis and links, tags, and subtitles' overrides."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from seqstudio.data.documents.document import EMOJI_CODE, VERBATIM

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.parser_inline import RuleFuncInlineType
    from markdown_it.rules_inline import StateInline

Span = tuple[int, int]

_MAY_BE_MARKED = re.compile(r"[*_~\[<{]|:\S")
_MAY_BE_MARKDOWN = re.compile(r"[*_]|~~|\][(\[]")
_OVERRIDE = r"\{\\[^{}]*\}"
_TOKEN = re.compile(f"{_OVERRIDE}|{VERBATIM}")
_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[A-Za-z][\w-]*)(?:[\s.][^<>]*|/)?>")
_SWITCH = re.compile(r"\{(?P<name>\\[ibus])(?:1|(?P<closes>0))\}")
# Any other tag without a partner, such as <file>, is taken to stand for a word.
_LONE = re.compile(
    r"(?i:</[^<>]*|<[\w-]+ ?/|<(?:[abciuv]|br|em|font|img|p|span|strong|wbr)\b[^<>@:]*)>"
    r"|<\w+ [^<>]*=[^<>]*>"
    rf"|<!--.*-->|<\d[\d:.]+>|\[\^.*\]|{_OVERRIDE}|\{{[#:.][^{{}}]*\}}|{EMOJI_CODE}"
)


class Mark(NamedTuple):
    """Markup round some words or, with an empty `closing`, between two."""

    opening: Span
    closing: Span

    @property
    def is_pair(self) -> bool:
        return self.closing[0] < self.closing[1]


def find_marks(text: str) -> list[Mark]:
    """The marks in order of their starts. Code, maths and addresses hold none."""
    if not _MAY_BE_MARKED.search(text):
        return []
    tags, marks = list(_tags(text)), []
    if _MAY_BE_MARKDOWN.search(inert := _TOKEN.sub(_without_markdown, text)):
        marks = _markdown_marks(inert)
    taken = {at for mark in marks for span in mark for at in range(*span)}
    marks += [tag for tag in tags if all(taken.isdisjoint(range(*span)) for span in tag)]
    return sorted(marks)


def without_marks(text: str, marks: Sequence[Mark]) -> tuple[str, Sequence[int]]:
    """The bare text, and where each of its characters is in `text`. A <br> leaves a space."""
    if not marks:
        return text, range(len(text))
    letters = list(text)
    for start, end in (span for mark in marks for span in mark if span[0] < span[1]):
        letters[start:end] = [""] * (end - start)
        if text[start : start + 3].lower() == "<br":
            letters[start] = " "
    return "".join(letters), [at for at, letter in enumerate(letters) if letter]


def inside_marks(text: str) -> Span:
    """The span of a line without the spaces and the marks that go round all of it."""
    marks = find_marks(text)
    bare, places = without_marks(text, marks)
    if not bare.strip():
        return 0, 0
    span = places[len(bare) - len(bare.lstrip())], places[len(bare.rstrip()) - 1] + 1
    return with_partners([span], marks)[0]


def with_partners(spans: Sequence[Span], marks: Sequence[Mark]) -> list[Span]:
    """The spans, widened and joined so that none holds only half of a pair of marks."""
    joined = list(spans)
    # Inner pairs come first, as widening for one can take in half of an outer one.
    for opening, closing in reversed([mark for mark in marks if mark.is_pair]):
        if any(start <= at < end for start, end in joined for at in (opening[0], closing[0])):
            met = [span for span in joined if span[0] < closing[1] and opening[0] < span[1]]
            first = joined.index(met[0])
            widened = min(met[0][0], opening[0]), max(met[-1][1], closing[1])
            joined[first : first + len(met)] = [widened]
    return joined


def _tags(text: str) -> Iterator[Mark]:
    waiting: dict[str, list[Span]] = {}
    lone: list[Span] = []
    for token in _TOKEN.finditer(text):
        tag = _TAG.fullmatch(token[0]) or _SWITCH.fullmatch(token[0])
        name = tag["name"].lower() if tag else ""
        if tag and not tag["closes"]:
            waiting.setdefault(name, []).append(token.span())
        elif waiting.get(name):
            yield Mark(waiting[name].pop(), token.span())
        else:
            lone.append(token.span())
    for start, end in lone + [span for spans in waiting.values() for span in spans]:
        if _LONE.fullmatch(text[start:end]):
            yield Mark((start, end), (end, end))


def _without_markdown(token: re.Match[str]) -> str:
    """The token without the characters that Markdown would read. A link can end in an address."""
    return re.sub(r"[*_~]" if token[0][0].isalnum() else r"[*_~\[\]`]", "x", token[0])


class _AnyReference(dict[str, dict[str, str]]):
    """Stands for the definitions of links, which lie elsewhere in the document."""

    def get(self, *_label: object) -> dict[str, str]:
        return {"href": "", "title": ""}


def _markdown_marks(text: str) -> list[Mark]:
    marks: list[Mark] = []
    parser, opened = _parser(), []
    environment = {"references": _AnyReference(), "links": marks}
    for token in parser.inline.parse(text, parser, environment, []):
        if token.nesting and "start" in token.meta:
            # The parser makes one token of two stars: the inner one.
            start = token.meta["start"] - (token.type == "strong_open")
            span = start, start + len(token.markup)
            if token.nesting > 0:
                opened.append(span)
            else:
                marks.append(Mark(opened.pop(), span))
    return marks


@cache
def _parser() -> "MarkdownIt":
    """markdown-it's inline rules, made to record offsets, which its tokens lack."""
    from markdown_it import MarkdownIt, rules_inline

    parser = MarkdownIt("zero").enable(["escape", "emphasis", "strikethrough", "link", "image"])
    parser.inline.ruler2.disable("fragments_join")
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    rules = parser.inline.ruler
    rules.at("emphasis", _recording_delimiters(rules_inline.emphasis.tokenize))
    rules.at("strikethrough", _recording_delimiters(rules_inline.strikethrough.tokenize))
    rules.at("link", _recording_links(rules_inline.link, "["))
    rules.at("image", _recording_links(rules_inline.image, "!["))
    return parser


def _recording_delimiters(rule: "RuleFuncInlineType") -> "RuleFuncInlineType":
    def recording(state: "StateInline", silent: bool) -> bool:
        start = state.pos
        if not rule(state, silent):
            return False
        end = state.pos
        for token in reversed(state.tokens):
            if end <= start:
                break
            end = token.meta["start"] = end - len(token.content)
        return True

    return recording


def _recording_links(rule: "RuleFuncInlineType", opening: str) -> "RuleFuncInlineType":
    def recording(state: "StateInline", silent: bool) -> bool:
        start, inside = state.pos, state.pos + len(opening)
        if not state.src.startswith(opening, start) or not rule(state, True):
            return False
        end, state.pos = state.pos, start
        closing = state.md.helpers.parseLinkLabel(state, inside - 1)
        if state.src[closing:end] in ("]", "][]"):
            return False  # Words in brackets, unless the document defines them.
        if not silent:
            state.env["links"].append(Mark((start, inside), (closing, end)))
            if opening == "[":
                rule(state, False)  # For the marks inside it.
        state.pos = end
        return True

    return recording
