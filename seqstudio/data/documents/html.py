"""Web pages, translated in place: Python's parser finds the text, and all else stays as written."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import accumulate, groupby

from seqstudio.core.errors import UserError
from seqstudio.data.documents.document import Piece
from seqstudio.data.documents.inline import Span
from seqstudio.data.documents.runs import (
    Kind,
    Paragraph,
    Run,
    RunDocument,
    Style,
    shared_start,
    translated_runs,
    with_soft_breaks,
)
from seqstudio.data.languages import is_right_to_left, language_tag


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_INLINE = _names(
    "a abbr acronym b bdi bdo big cite data del dfn em font i ins mark nobr q ruby s small span "
    "strike strong sub sup time u"
)
_CODE = _names("code kbd samp tt var")
_NOT_TEXT = _CODE | _names("math pre rp rt script style svg textarea")
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
# The open elements that a start tag ends, as their end tags may be left out.
_IMPLIED_ENDS = {
    "li": ("p", "li"),
    "option": ("option",),
    "body": ("head",),
    "tr": ("p", "td", "th", "tr"),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    **dict.fromkeys(("dt", "dd"), ("p", "dt", "dd")),
    **dict.fromkeys(("rt", "rp"), ("rt", "rp")),
    **dict.fromkeys(_names("p div ul ol dl table pre blockquote h1 h2 h3 h4 h5 h6"), ("p",)),
}
_SHOWN_ATTRIBUTES = ("title", "alt", "placeholder", "aria-label", "label")
_SHOWN_META = re.compile(r"(?:og:|twitter:)?(?:description|title|keywords)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""([^\s"'<>/=]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")
_TEXT_PART = re.compile(r"&#?\w+;?|[ \t\n\f]{2,}|[\t\n\f]|(?:[^& \t\n\f]| (?![ \t\n\f]))+|&")
_CHARSET = re.compile(
    r"""(<meta\b[^<>]*charset\s*=\s*["']?|<\?xml[^<>]*encoding=["'])([\w-]+)""", re.I
)
_NEXT_LABEL = re.compile(r"\w(?:</\w+>)+(?:<\w[^<>]*>)+[A-ZÀ-Þ]")
_MAX_DEPTH = 100


@dataclass(slots=True)
class _Token:
    """A tag, some text or anything else in a page. Each ends where the next starts."""

    kind: str
    start: int
    translates: bool
    is_seen: bool
    name: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    partner: int = -1
    """The number of the end tag of a start tag."""


class _Tokenizer(HTMLParser):
    """The tokens of a page, each with whether it is to be translated."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.source, self.tokens = source, list[_Token]()
        self._lines = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
        self._open: list[_Token] = []
        self._open_names = Counter[str]()
        try:
            self.feed(source)
            self.close()
        except AssertionError as error:  # Its way to refuse a malformed <![section.
            raise UserError(f"The HTML on line {self.getpos()[0]:,} is damaged.") from error
        self._add("other").start = len(source)
        self.tokens[0].start = 0

    def written(self, first: int, last: int) -> str:
        return self.source[self.tokens[first].start : self.tokens[last + 1].start]

    def is_text(self, index: int) -> bool:
        return self.tokens[index].kind == "text" and not self.written(index, index).isspace()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        while self._open and self._open[-1].name in _IMPLIED_ENDS.get(tag, ()):
            self._pop()
        self.handle_startendtag(tag, attrs)
        if tag not in _VOID:
            self._open.append(self.tokens[-1])
            self._open_names[tag] += 1

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        token = self._add("start", tag)
        token.attributes = {name: value or "" for name, value in attrs}
        asked = token.attributes.get("translate", "").lower()
        if tag in _NOT_TEXT or asked == "no" or "notranslate" in token.attributes.get("class", ""):
            token.translates = False
        if asked == "yes" and tag not in ("script", "style"):
            token.translates = True

    def handle_endtag(self, tag: str) -> None:
        self._add("end", tag)
        if self._open_names[tag]:
            while (opened := self._pop()).name != tag:
                pass
            opened.partner = len(self.tokens) - 1

    def handle_data(self, data: str) -> None:
        if not self.tokens or self.tokens[-1].kind != "text":
            self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _add(self, kind: str, name: str = "") -> _Token:
        line, column = self.getpos()
        translates = self._open[-1].translates if self._open else True
        is_seen = not any(self._open_names[each] for each in ("script", "style", "svg"))
        self.tokens.append(_Token(kind, self._lines[line - 1] + column, translates, is_seen, name))
        return self.tokens[-1]

    def _pop(self) -> _Token:
        self._open_names[self._open[-1].name] -= 1
        return self._open.pop()


class HtmlDocument(RunDocument):
    """A page's text, titles and descriptions of pictures, without its code."""

    suffix = ".html"

    def __init__(self, source: str) -> None:
        self._page = page = _Tokenizer(source)
        places: list[tuple[int, int | str, Paragraph]] = []
        blocks = list(_blocks(page))
        for first, text in _kept_text(page, blocks):
            places.append((first, first, Paragraph([Run(text, kind=Kind.BREAK)])))
        for first, last in blocks:
            runs = with_soft_breaks(list(_runs(page, first, last)))
            places.append((first, last, Paragraph(runs)))
        for index, token in enumerate(page.tokens):
            for name in _shown_attributes(token):
                text = " ".join(token.attributes[name].split())
                places.append((index, name, Paragraph([Run(text)])))
        places.sort(key=lambda place: place[0])
        self._places = [place[:2] for place in places]
        """For each paragraph, its first token, and its last or else the name of its attribute."""
        super().__init__([place[2] for place in places])

    def render(self, pieces: Sequence[Piece], translations: Sequence[str], language: str) -> bytes:
        page, new = self._page, translated_runs(self.paragraphs, pieces, translations)
        written = [page.written(index, index) for index in range(len(page.tokens) - 1)]
        self._declare(written, language)
        for number, runs in new.items():
            first, name = self._places[number]
            if isinstance(name, str):
                written[first] = _with_attribute(written[first], name, Paragraph(runs, "").text)
        for number, runs in new.items():
            first, last = self._places[number]
            if isinstance(last, int):
                written[first : last + 1] = [_html(runs, written, page), *[""] * (last - first)]
        return self._encoded("".join(written))

    def _declare(self, written: list[str], language: str) -> None:
        """Make the tags name the new language, its direction and the new encoding."""
        tokens = self._page.tokens[:-1]
        root = next((token for token in tokens if token.name == "html"), None)
        direction = "rtl" if is_right_to_left(language) else "ltr"
        has_charset = False
        for index, token in enumerate(tokens):
            own, tag = token.attributes, written[index]
            if (token.name == "meta" or tag.startswith("<?xml")) and (found := _CHARSET.match(tag)):
                has_charset = True
                tag = tag if found[2].lower() == "utf-8" else _CHARSET.sub(r"\1utf-8", tag, count=1)
            if token is root or (token.translates and token.name != "link"):
                for name in ("lang", "xml:lang"):
                    # Whatever is translated is in the new language, quotations too.
                    if language and (name in own or (token is root and name == "lang")):
                        tag = _with_attribute(tag, name, language_tag(language))
                was = own.get("dir", "ltr" if token is root else "").lower()
                is_page_wide = token is root or token.name == "body" or was == "rtl"
                if was in ("ltr", "rtl") and was != direction and is_page_wide:
                    tag = _with_attribute(tag, "dir", direction)
            written[index] = tag
        head = next((token for token in tokens if token.name == "head"), root)
        if head and not has_charset:
            written[tokens.index(head)] += '<meta charset="utf-8"/>'


def declared_encoding(opening: bytes) -> str:
    """The encoding that the start of a page names, if any."""
    found = _CHARSET.search(opening.decode("latin-1"))
    return found[2] if found else ""


def prose_spans(source: str) -> Iterator[Span]:
    """Where the paragraphs of some HTML lie, with the tags inside them."""
    page = _Tokenizer(source)
    for first, last in _blocks(page):
        yield page.tokens[first].start, page.tokens[last + 1].start


def _shown_attributes(token: _Token) -> list[str]:
    own, names = token.attributes, list(_SHOWN_ATTRIBUTES)
    if token.name == "meta" and _SHOWN_META.fullmatch(own.get("name") or own.get("property", "")):
        names.append("content")
    # The value of a button with a name is also sent to the server.
    if token.name == "input" and own.get("type") in ("submit", "button", "reset"):
        names += [] if "name" in own else ["value"]
    is_shown = token.name == "textarea" or (token.translates and token.name != "link")
    return [name for name in names if is_shown and own.get(name, "").strip()]


def _blocks(page: _Tokenizer) -> Iterator[Span]:
    """The first and last token of each paragraph: a stretch of text and inline elements."""
    start = 0
    while start < len(page.tokens) - 1:
        children, end = [], start
        while end < len(page.tokens) - 1 and (after := _after_inline(page, end, 0)):
            children.append((end, after - 1))
            end = after
        if children and not _is_menu(page, children):
            children = [(start, end - 1)]
        for first, last in children:
            if any(
                page.is_text(at) and page.tokens[at].translates for at in range(first, last + 1)
            ):
                yield first, last
        start = max(end, start + 1)


def _is_menu(page: _Tokenizer, children: Sequence[Span]) -> bool:
    """Whether these are links or labels side by side, which make no sentence."""
    if any(page.is_text(first) for first, _ in children):
        return False
    links = sum(page.tokens[first].name == "a" for first, _ in children)
    return links > 1 or bool(_NEXT_LABEL.search(page.written(children[0][0], children[-1][1])))


def _kept_text(page: _Tokenizer, blocks: Sequence[Span]) -> Iterator[tuple[int, str]]:
    """The first token and the text of each block that is seen and not translated."""
    inside = {at for first, last in blocks for at in range(first, last + 1)}
    outside = (at for at in range(len(page.tokens)) if at not in inside)
    for translates, grouped in groupby(outside, lambda at: page.tokens[at].translates):
        texts = [at for at in grouped if page.tokens[at].kind == "text" and page.tokens[at].is_seen]
        text = html.unescape("".join(page.written(at, at) for at in texts)).strip()
        if text and not translates:
            yield texts[0], text


def _after_inline(page: _Tokenizer, index: int, depth: int) -> int:
    """The token after this one and its content, if it can lie inside a sentence; or else 0."""
    token = page.tokens[index]
    if token.kind != "start":
        return index + 1 if token.kind != "end" and token.translates else 0
    if token.name in ("br", "img", "wbr"):
        return index + 1
    if token.partner < 0 or depth > _MAX_DEPTH:
        return 0
    if not token.translates:
        asks_again = any(each.translates for each in page.tokens[index : token.partner])
        is_inline = token.name in _INLINE | _CODE or token.name in ("math", "svg", "rt", "rp")
        return token.partner + 1 if is_inline and not asks_again else 0
    inside = index + 1 if token.name in _INLINE else 0
    while 0 < inside < token.partner:
        inside = _after_inline(page, inside, depth + 1)
    return inside and token.partner + 1


def _runs(page: _Tokenizer, first: int, last: int) -> Iterator[Run]:
    """The runs of some tokens. A source is text as it was written, or else a range of tokens."""
    wrappers, index, spaced = tuple[Style, ...](), first, True
    while index <= last:
        token, end = page.tokens[index], max(index, page.tokens[index].partner)
        inner = [at for at in range(index + 1, end) if page.tokens[at].kind == "text"]
        text = " ".join(html.unescape("".join(page.written(at, at) for at in inner)).split())
        if token.kind == "text":
            for part in _TEXT_PART.findall(page.written(index, index)):
                shown = html.unescape(part) if part.strip(" \t\n\f") else " "
                if spaced and shown.startswith(" "):
                    yield Run("", wrappers, source=part[:1] if shown != " " else part)
                    part = shown = shown[1:]
                if shown:
                    yield Run(shown, wrappers, source=part)
                    spaced = shown.endswith(" ")
        elif token.kind == "end":
            wrappers = wrappers[:-1]
        elif token.translates and text and not _is_note(page, index, end, text):
            wrappers += (Style(token.name, index, index),)
        else:
            kind, shown, name = _object(token, text)
            yield Run(shown, wrappers, None, kind, range(index, end + 1), name)
            index, spaced = end, shown == "\n" or (spaced and not shown)
        index += 1


def _is_note(page: _Tokenizer, first: int, last: int, text: str) -> bool:
    """Whether an element is a raised link to a footnote, or a link that is only a sign."""
    names = {token.name for token in page.tokens[first:last]}
    return "a" in names and len(text) <= 6 and ("sup" in names or not re.search(r"\w", text))


def _object(token: _Token, text: str) -> tuple[Kind, str, str]:
    """The kind, text and name of the run for an element that is kept whole."""
    if token.name == "br":
        return Kind.BREAK, "\n", ""
    if token.name in ("img", "svg"):
        return Kind.POINT, "", "img"
    if not text or token.name in ("rt", "rp"):
        return Kind.HIDDEN, "", ""
    if token.translates:
        return Kind.POINT, "", "note"
    return Kind.WORD, text, "code" if token.name in _CODE else ""


def _html(runs: Sequence[Run], written: Sequence[str], page: _Tokenizer) -> str:
    parts, opened = [], tuple[Style, ...]()
    for run in [*runs, Run("")]:
        shared = shared_start(opened, run.wrappers)
        closed = [page.tokens[style.source].partner for style in reversed(opened[shared:])]
        parts += [written[at] for at in (*closed, *(s.source for s in run.wrappers[shared:]))]
        opened = run.wrappers
        if run.source is None:
            parts.append(html.escape(run.text, quote=False).replace("\n", "<br/>"))
        else:
            parts += [run.source] if run.kind is Kind.TEXT else [written[at] for at in run.source]
    return "".join(parts)


def _with_attribute(tag: str, name: str, value: str) -> str:
    """A start tag with one attribute set, and the rest of it as it was."""
    written = f'{name}="{html.escape(value, quote=False).replace(chr(34), "&quot;")}"'
    found = list(_ATTRIBUTE.finditer(tag))
    for each in found[1:]:
        if each[1].lower() == name:
            return tag[: each.start()] + written + tag[each.end() :]
    return f"{tag[: found[-1].end()]} {written}{tag[found[-1].end() :]}"
