"""Word documents, translated in place: only paragraphs with sentences are written anew."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import count
from pathlib import Path

from lxml import etree

from seqstudio.data.documents.document import Piece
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
from seqstudio.data.documents.word_language import Element, WordLanguage, name_of, sibling_tag
from seqstudio.data.files import require_memory
from seqstudio.data.text import has_letter
from seqstudio.data.word import EMBEDDED, related_parts, word_package

_AFTER_THE_BODY = ("footnotes", "endnotes", "footer", "comments")
_BYTES_AN_XML_BYTE = 30
_WRAPPERS = {"hyperlink": "a", "ins": "ins", "moveTo": "ins"} | dict.fromkeys(
    ("sdt", "smartTag", "customXml", "dir", "bdo"), "span"
)
# Word fills such a content control itself.
_BOUND = ("date", "dropDownList", "checkbox", "citation", "picture")
# Word works these out again, and they would not fit the new words.
_DROPPED = ("proofErr", "lastRenderedPageBreak", "softHyphen")
_OBJECTS = {
    **dict.fromkeys(("tab", "ptab"), (Kind.BREAK, "\t", "")),
    **dict.fromkeys(("br", "cr"), (Kind.BREAK, "\n", "")),
    **dict.fromkeys(("fldChar", "instrText"), (Kind.BREAK, "", "")),
    **dict.fromkeys(("footnoteReference", "endnoteReference"), (Kind.POINT, "", "note")),
    **dict.fromkeys(("drawing", "pict", "object", "AlternateContent"), (Kind.POINT, "", "img")),
    "sym": (Kind.POINT, "", "sym"),
    "commentRangeStart": (Kind.OPENING, "", ""),
    **dict.fromkeys(("commentRangeEnd", "commentReference"), (Kind.CLOSING, "", "")),
}
_MARKS = {"b": "b", "i": "i", "u": "u", "strike": "s", "highlight": "mark", "rStyle": "span"}
# Properties that a reader does not see, and that split a word into several runs.
_UNSEEN = (
    "lang",
    "noProof",
    "kern",
    "spacing",
    "w",
    "bCs",
    "iCs",
    "szCs",
    "rtl",
    "cs",
    "rPrChange",
)
_CODE_STYLE = re.compile(
    r"(?i:^code(?:char|block)?$)|SourceCode|HTMLCode|Verbatim|Preformatted|Tok$"
)
_NOT_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class WordDocument(RunDocument):
    """The headers, body, text boxes, notes, footers and comments of a .docx file."""

    suffix = ".docx"

    def __init__(self, path: Path, repairs: list[str]) -> None:
        with word_package(path) as package:
            body = related_parts(package, "")["officeDocument"][0]
            related = related_parts(package, body)
            after = [part for kind in _AFTER_THE_BODY for part in related.get(kind, [])]
            self._parts = list(dict.fromkeys([*related.get("header", []), body, *after]))
            self._styles = related.get("styles", [])
            size = sum(package.getinfo(part).file_size for part in self._parts + self._styles)
            require_memory(path.name, _BYTES_AN_XML_BYTE * size + 3 * path.stat().st_size)
            if package.testzip():
                raise ValueError("a part is damaged")
            roots = {part: _parsed(package, part) for part in self._parts + self._styles}
            if name_of(roots[body]) != "document":
                raise ValueError("the package is another kind of file")
            found = [each for part in self._parts for each in _paragraphs(roots[part])]
        super().__init__([paragraph for _, paragraph in found])
        self._content = path.read_bytes()
        kept = [title for kind, title in EMBEDDED.items() if kind in related]
        if roots[body].find(".//{*}delText") is not None:
            kept.append("tracked deletions")
        if kept:
            repairs.append(f"The {' and '.join(kept)} in {path.name} are kept, untranslated.")

    def render(self, pieces: Sequence[Piece], translations: Sequence[str], language: str) -> bytes:
        written, proofing = io.BytesIO(), WordLanguage(language)
        with (
            zipfile.ZipFile(io.BytesIO(self._content)) as old,
            zipfile.ZipFile(written, "w") as new,
        ):
            # Parsed afresh, as writing changes the trees.
            roots = {part: _parsed(old, part) for part in self._parts + self._styles}
            found = [each for part in self._parts for each in _paragraphs(roots[part])]
            changes = translated_runs([paragraph for _, paragraph in found], pieces, translations)
            ids = count(1 + max((i for root in roots.values() for i in _ids(root)), default=0))
            for number, runs in changes.items():
                _write(found[number][0], runs, proofing, ids)
            for root in roots.values():
                proofing.set_in_part(root)
                _copy_text_boxes(root)
            for member in old.infolist():
                content = old.read(member)
                if (root := roots.get(member.filename)) is not None:
                    content = etree.tostring(root.getroottree(), encoding="UTF-8", standalone=True)
                new.writestr(member, content)
        return written.getvalue()


def new_word_file(text: str, language: str) -> bytes:
    """A Word document with a paragraph for each line of a text."""
    import docx

    document, written, proofing = docx.Document(), io.BytesIO(), WordLanguage(language)
    document.core_properties.author = document.core_properties.comments = ""
    document.styles["Normal"].paragraph_format.space_after = 0
    # Adding before a last paragraph takes the same time however many there are.
    last = document.add_paragraph()
    for line in text.splitlines():
        runs = [Run(line, is_translated=True)]
        _write(last.insert_paragraph_before()._p, runs, proofing, count())
    document.element.body.remove(last._p)
    for root in (document.element, document.styles.element):
        proofing.set_in_part(root)
    document.save(written)
    return written.getvalue()


def _parsed(package: zipfile.ZipFile, part: str) -> Element:
    root = etree.fromstring(package.read(part), etree.XMLParser(resolve_entities=False))
    if root.getroottree().docinfo.doctype:
        raise ValueError("Word declares no entities")
    return root


def _ids(root: Element) -> Iterator[int]:
    values = (each.get(sibling_tag(each, "id"), "") for each in root.iter(sibling_tag(root, "*")))
    return map(int, filter(str.isdecimal, values))


def _text_box_copies(root: Element) -> Iterator[tuple[Element, Element]]:
    """Each text box with its copy, which is there for old versions of Word."""
    for alternatives in root.iter("{*}AlternateContent"):
        sides = (f"{{*}}{side}//{{*}}txbxContent" for side in ("Choice", "Fallback"))
        boxes, copies = map(alternatives.findall, sides)
        if len(boxes) == len(copies):
            yield from zip(boxes, copies, strict=True)


def _copy_text_boxes(root: Element) -> None:
    for box, copy in reversed(list(_text_box_copies(root))):
        copy[:] = map(deepcopy, box)


def _paragraphs(root: Element) -> Iterator[tuple[Element, Paragraph]]:
    """A part's paragraphs in reading order. Outside the body, those without words are not shown."""
    tag = sibling_tag(root, "p")
    copied = {each for _, copy in _text_box_copies(root) for each in copy.iter(tag)}
    for element in root.iter(tag):
        runs = [] if element in copied else with_soft_breaks(list(_runs(element, ())))
        style = element.find("{*}pPr/{*}pStyle")
        if style is not None and _CODE_STYLE.search(_value(style)):
            runs = [replace(run, kind=Kind.BREAK) for run in runs]
        cell = element.getparent()
        ends_cell = name_of(cell) == "tc" and element.getnext() is None
        paragraph = Paragraph(runs, "\t" if ends_cell and cell.getnext() is not None else "\n")
        if has_letter(paragraph.text) or (name_of(root) == "document" and element not in copied):
            yield element, paragraph


def _runs(parent: Element, wrappers: tuple[Style, ...]) -> Iterator[Run]:
    """The runs in a paragraph or a wrapper. The source of an object is its elements."""
    runs = [run for child in parent for run in _runs_of(child, wrappers)]
    done, begun = 0, list[int]()
    for index, run in enumerate(runs):
        kind = _field_character(run)
        if kind == "begin":
            begun.append(index)
        elif kind == "end" and begun:
            first = begun.pop()
            # A field that runs over several paragraphs, such as the contents, stays as breaks.
            if len(run.wrappers) == len(runs[first].wrappers) and not begun:
                yield from runs[done:first]
                yield from _field(runs[first : index + 1], wrappers)
                done = index + 1
    yield from runs[done:]


def _runs_of(element: Element, wrappers: tuple[Style, ...]) -> Iterator[Run]:
    name = name_of(element)
    content = element.find("{*}sdtContent") if name == "sdt" else element
    if name == "r" and element.tag == sibling_tag(element.getparent(), "r"):
        yield from _parts_of_run(element, wrappers)
    elif name in _WRAPPERS and not _is_bound(element) and content is not None and _text_in(content):
        yield from _runs(content, (*wrappers, Style(_WRAPPERS[name], element, element)))
    elif name not in _DROPPED and not name.endswith("Pr"):
        text = "" if name == "moveFrom" else _text_in(element)
        kind = Kind.WORD if text else _OBJECTS.get(name, (Kind.HIDDEN,))[0]
        yield Run(text, wrappers, None, kind, [element], "img" if kind is Kind.POINT else "")


def _is_bound(control: Element) -> bool:
    return any(name_of(each) in _BOUND for each in control.iterfind("{*}sdtPr/*"))


def _parts_of_run(run: Element, wrappers: tuple[Style, ...]) -> Iterator[Run]:
    font = _font(run.find("{*}rPr"))
    style = run.find("{*}rPr/{*}rStyle")
    is_code = style is not None and _CODE_STYLE.search(_value(style))
    for child in run:
        name = name_of(child)
        text = {"t": child.text or "", "noBreakHyphen": "-"}.get(name)
        if name == "ruby":  # Its phonetic guide would not fit the translation.
            text = "".join(map(_text_in, child.iterfind("{*}rubyBase")))
        if text and is_code:
            yield Run(text, wrappers, font, Kind.WORD, [child], "code")
        elif text:
            yield Run(text.replace("\n", " "), wrappers, font, source=[child])
        elif name not in ("rPr", "t", *_DROPPED):
            kind, text, label = _OBJECTS.get(name, (Kind.HIDDEN, "", ""))
            is_page_break = name == "br" and _value(child, "type") in ("page", "column")
            yield Run("" if is_page_break else text, wrappers, font, kind, [child], label)


def _field_character(run: Run) -> str:
    is_one = run.kind is Kind.BREAK and name_of(run.source[0]) == "fldChar"
    return _value(run.source[0], "fldCharType") if is_one else ""


def _field(runs: Sequence[Run], wrappers: tuple[Style, ...]) -> Iterator[Run]:
    """A whole field as a link round its text, or else as one word that Word fills in."""
    middle = next((at for at, run in enumerate(runs) if _field_character(run) == "separate"), 0)
    code = "".join(r.source[0].text or "" for r in runs[:middle] if r.kind is Kind.BREAK).split()
    result, text = runs[middle + 1 : -1], Paragraph(runs, "").text
    if code[:1] == ["HYPERLINK"] and text:
        link = Style("a", runs[0].source[0], (runs[: middle + 1], runs[-1:]))
        depth = len(wrappers)
        yield from (replace(r, wrappers=(*wrappers, link, *r.wrappers[depth:])) for r in result)
    elif code[:1] in (["TOC"], ["FORMTEXT"], ["IF"]):
        yield from runs
    else:
        yield Run(text, wrappers, None, Kind.WORD if text else Kind.HIDDEN, tuple(runs))


def _font(properties: Element | None) -> Style:
    seen = {
        name_of(each): tuple(sorted((k, v) for k, v in each.items() if not k.endswith("}hint")))
        for each in (() if properties is None else properties)
        if name_of(each) not in _UNSEEN
    }
    if not seen.get("rFonts"):
        seen.pop("rFonts", None)
    values = {name: "".join(value for _, value in items) for name, items in seen.items()}
    marks = [values.get("vertAlign", "")[:3].replace("bas", "")]
    marks += [m for key, m in _MARKS.items() if values.get(key, "0") not in ("0", "false", "none")]
    name = next(filter(None, marks), "")
    return Style(name or "span", tuple(sorted(seen.items())), properties, is_plain=not name)


def _text_in(element: Element) -> str:
    return "".join(each.text or "" for each in element.iter("{*}t"))


def _value(element: Element, attribute: str = "val") -> str:
    return str(element.get(sibling_tag(element, attribute), ""))


def _write(
    paragraph: Element, runs: Sequence[Run], proofing: WordLanguage, ids: Iterator[int]
) -> None:
    """Put these runs in the place of a paragraph's own."""
    paragraph[:] = paragraph.findall("{*}pPr")
    _Writer(paragraph, proofing, ids).add(runs, 0)
    # Word would fill a cover page's title with the old one, from the file's properties.
    for control in [*paragraph.iterancestors("{*}sdt"), *paragraph.iter("{*}sdt")]:
        for binding in () if _is_bound(control) else control.findall("{*}sdtPr/{*}dataBinding"):
            binding.getparent().remove(binding)


class _Writer:
    """Adds runs to a paragraph, inside new copies of their wrappers."""

    def __init__(self, paragraph: Element, proofing: WordLanguage, ids: Iterator[int]) -> None:
        self._parents, self._proofing, self._ids = [paragraph], proofing, ids
        self._used: set[Style] = set()

    def add(self, runs: Sequence[Run], depth: int) -> None:
        """Add runs, whose first `depth` wrappers are open already."""
        opened = tuple[Style, ...]()
        for run in [*runs, Run("")]:
            wrappers = run.wrappers[depth:]
            shared = shared_start(opened, wrappers)
            for style in reversed(opened[shared:]):
                self._close(style)
            for style in wrappers[shared:]:
                self._open(style)
            opened = wrappers
            self._add_run(run)

    def _add_run(self, run: Run) -> None:
        if run.kind is Kind.TEXT and (run.is_translated or not run.source):
            for text, is_own_script in self._proofing.by_script(_NOT_XML.sub("", run.text)):
                element = self._new_run(run)
                self._add_text(element, text)
                if run.is_translated:
                    self._proofing.set_in_run(element, is_own_script)
        elif isinstance(run.source, tuple):
            self.add(run.source, len(run.source[0].wrappers))
        else:
            parent = self._new_run(run) if run.font else self._parents[-1]
            parent.extend(run.source)

    def _new_run(self, run: Run) -> Element:
        element = etree.SubElement(self._parents[-1], sibling_tag(self._parents[0], "r"))
        if run.font and run.font.source is not None:
            element.append(deepcopy(run.font.source))
            for change in element.iter("{*}rPrChange"):
                change.set(sibling_tag(change, "id"), str(next(self._ids)))
        return element

    def _add_text(self, run: Element, text: str) -> None:
        for part in filter(None, re.split(r"([\t\n])", text)):
            name = {"\t": "tab", "\n": "br"}.get(part, "t")
            child = etree.SubElement(run, sibling_tag(run, name))
            if name == "t":
                child.text = part
                child.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")

    def _open(self, style: Style) -> None:
        if isinstance(style.source, tuple):
            self._add_field_part(style.source[0])
            return
        old = style.source
        new = etree.SubElement(self._parents[-1], old.tag, dict(old.attrib))
        new.extend(deepcopy(child) for child in old if name_of(child).endswith("Pr"))
        if style in self._used and _value(new, "id"):
            new.set(sibling_tag(new, "id"), str(next(self._ids)))
        self._used.add(style)
        is_control = name_of(new) == "sdt"
        self._parents.append(
            etree.SubElement(new, sibling_tag(new, "sdtContent")) if is_control else new
        )

    def _close(self, style: Style) -> None:
        if isinstance(style.source, tuple):
            self._add_field_part(style.source[1])
        else:
            self._parents.pop()

    def _add_field_part(self, runs: Sequence[Run]) -> None:
        """Add copies, as a link can be split in two by the new order of its words."""
        for run in runs:
            self._add_run(replace(run, source=deepcopy(run.source)))
