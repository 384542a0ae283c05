"""gettext catalogues, read and written by polib. A msgid never changes.

The source is the msgstr if the catalogue is in the source language, and otherwise the msgid.
"""

import gettext
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from seqstudio.core.errors import UserError
from seqstudio.data.documents.document import Piece
from seqstudio.data.documents.runs import (
    Kind,
    Paragraph,
    Run,
    RunDocument,
    split_paragraph,
    translated_runs,
)
from seqstudio.data.languages import detect_language, known_code, language_tag

_PLURAL_FORMS = re.compile(r"nplurals *= *([1-9]) *; *plural *= *([^;]+)")
# The letter that opens a menu item from the keyboard.
_SHORTCUT = re.compile(r"(?<![^\W\d_]{12})&(?!\w+;)(?=[^\W\d_])|(?<!\w)_(?=[^\W\d_]+\b)")
_KEY = re.compile(r"\w+(?:[._]\w+)+")
_SHORTCUT_WORDS = 6


class _Message(NamedTuple):
    """Which text of which entry a paragraph shows."""

    entry: int
    is_msgstr: bool
    is_plural: bool


class PoDocument(RunDocument):
    """A catalogue's messages, each followed by the translation that it has."""

    suffix = ".po"

    def __init__(self, source: str, name: str) -> None:
        try:
            # With a line break in it, polib cannot take the text for the name of a file.
            self._catalogue = polib.pofile(source + "\n")
        except (OSError, ValueError, IndexError) as error:
            raise UserError(
                f"{name} is not a gettext catalogue, or it is damaged: {error}"
            ) from None
        self._source = source
        self._one = _form_for_one(self._catalogue.metadata.get("Plural-Forms", ""))
        self._texts = {
            message: text
            for index, entry in enumerate(self._catalogue)
            for message, text in self._messages(index, entry)
            if text and not entry.obsolete
        }
        super().__init__(list(map(_paragraph, self._texts.values())))

    def pieces(self, language: str, target: str = "") -> Iterator[Piece]:
        from_msgstr = self._reads_msgstr(language, target)
        keeps = not from_msgstr and self._is_in(target)
        for message, paragraph in zip(self._texts, self.paragraphs, strict=True):
            is_translated = message._replace(is_msgstr=True) in self._texts
            if message.is_msgstr:
                is_source = from_msgstr
            elif is_translated:
                is_source = not (from_msgstr or keeps)
            else:
                is_source = not from_msgstr or language == self._msgid_language
            yield from (
                split_paragraph(paragraph, language) if is_source else [Piece(paragraph.text)]
            )

    def render(self, pieces: Sequence[Piece], translations: Sequence[str], language: str) -> bytes:
        catalogue, messages = deepcopy(self._catalogue), list(self._texts)
        new: dict[tuple[int, bool], str] = {}
        for number, runs in translated_runs(self.paragraphs, pieces, translations).items():
            message, text = messages[number], Paragraph(runs, "").text
            new[message.entry, message.is_plural] = _like(self._texts[message], text)
        keeps = self._is_in(language)
        _set_header(catalogue, language, keeps)
        rule = catalogue.metadata.get("Plural-Forms", "")
        for index, entry in enumerate(catalogue):
            if not entry.obsolete:
                _fill(entry, (new.get((index, False)), new.get((index, True))), rule, keeps)
        return self._encoded(self._written(catalogue))

    def _messages(self, index: int, entry: polib.POEntry) -> Iterator[tuple[_Message, str]]:
        forms = entry.msgstr_plural
        many = [forms[number] for number in sorted(forms) if number != self._one or len(forms) == 1]
        yield _Message(index, False, False), entry.msgid
        yield _Message(index, False, True), entry.msgid_plural
        yield _Message(index, True, False), entry.msgstr or forms.get(self._one, "")
        yield _Message(index, True, True), many[-1] if many else ""

    def _side(self, is_msgstr: bool) -> list[str]:
        return [text for message, text in self._texts.items() if message.is_msgstr == is_msgstr]

    @cached_property
    def _msgid_language(self) -> str:
        """Nothing, if the msgids are keys such as menu.open. By custom they are English."""
        texts = self._side(False)
        if 2 * sum(bool(_KEY.fullmatch(text)) for text in texts) > len(texts):
            return ""
        code, is_sure = detect_language("\n".join(texts))
        return code if is_sure else "en"

    @cached_property
    def _msgstr_language(self) -> tuple[str, bool]:
        """The language of the translations that it has, and whether that is sure."""
        if named := known_code(self._catalogue.metadata.get("Language", "").partition("@")[0]):
            return named, True
        code, is_sure = (
            detect_language("\n".join(self._side(True))) if self._side(True) else ("", 0)
        )
        return code, bool(is_sure)

    def _is_in(self, language: str) -> bool:
        return bool(language) and self._msgstr_language[0] == language

    def _reads_msgstr(self, source: str, target: str) -> bool:
        if not self._side(True):
            return False
        if not source:
            is_complete = len(self._side(True)) >= len(self._side(False))
            return self._msgid_language in ("", target) or (is_complete and not target)
        language, is_sure = self._msgstr_language
        return source == language or (not is_sure and source != self._msgid_language)

    def _written(self, catalogue: polib.POFile) -> str:
        """The catalogue, in which an entry that has not changed is as it was written."""
        blocks = re.split(r"\n(?:[ \t]*\n)+", self._source.strip("\n"))
        header, blocks = blocks[: -len(catalogue)], blocks[-len(catalogue) :]
        is_same = header and catalogue.metadata == self._catalogue.metadata
        is_aligned = len(blocks) == len(catalogue) and all(
            _entries(block) == [str(old)]
            for block, old in zip(blocks, self._catalogue, strict=True)
        )
        written = header if is_same and is_aligned else str(catalogue).split("\n\n")[:1]
        for index, (old, new) in enumerate(zip(self._catalogue, catalogue, strict=True)):
            written.append(blocks[index] if is_aligned and str(old) == str(new) else str(new))
        return "\n\n".join(block.rstrip("\n") for block in written) + "\n"


def declared_encoding(opening: bytes) -> str:
    """The encoding that a catalogue's header names, if any."""
    found = re.search(rb"Content-Type:.*charset=([\w-]+)", opening)
    return found[1].decode() if found else ""


def _entries(block: str) -> list[str]:
    try:
        # After a header, so that an entry's own comment is not taken for the file's.
        return list(map(str, polib.pofile(f'msgid ""\nmsgstr ""\n\n{block}\n')))
    except OSError:
        return []


def _shortcut(text: str) -> re.Match[str] | None:
    found = list(_SHORTCUT.finditer(text))
    is_label = len(found) == 1 and len(text.split()) <= _SHORTCUT_WORDS
    return found[0] if is_label and not re.search(r"\b[A-Z]+&[A-Z]+\b", text) else None


def _paragraph(text: str) -> Paragraph:
    if shortcut := _shortcut(text):
        text = text[: shortcut.start()] + text[shortcut.end() :]
    parts = re.split(r"([\n\t\r])", text)
    return Paragraph(
        [Run(part, kind=Kind.BREAK if index % 2 else Kind.TEXT) for index, part in enumerate(parts)]
    )


def _like(source: str, text: str) -> str:
    """A translation with its source's shortcut, and with its line breaks at either end."""
    text = re.sub(r"[\0-\x08\x0b\x0c\x0e-\x1f\x85\u2028\u2029]", " ", text)
    if shortcut := _shortcut(source):
        letters = re.escape(source[shortcut.end()]), r"[^\W\d_]"
        found = (re.search(rf"(?<![%{{(\w]){letter}", text, re.IGNORECASE) for letter in letters)
        if letter := next(filter(None, found), None):
            text = text[: letter.start()] + shortcut[0] + text[letter.start() :]
    before, after = len(source) - len(source.lstrip("\n")), len(source) - len(source.rstrip("\n"))
    return "\n" * before + text.strip("\n") + "\n" * after


def _form_for_one(rule: str) -> int:
    """The number of the plural form that a count of 1 takes."""
    found = _PLURAL_FORMS.search(rule)
    try:
        return int(gettext.c2py(found[2])(1)) if found else 0
    except (ValueError, ArithmeticError):
        return 0


def _set_header(catalogue: polib.POFile, language: str, keeps_language: bool) -> None:
    header, locale = catalogue.metadata, language_tag(language).replace("-", "_")
    header["Content-Type"] = "text/plain; charset=UTF-8"
    if language and not (keeps_language and header.get("Language")):
        header["Language"] = locale
    if not (keeps_language and _PLURAL_FORMS.search(header.get("Plural-Forms", ""))):
        try:
            header["Plural-Forms"] = get_plural(locale.partition("_")[0]).plural_forms
        except (UnknownLocaleError, ValueError, TypeError):
            header["Plural-Forms"] = get_plural("en").plural_forms


def _fill(
    entry: polib.POEntry, texts: tuple[str | None, str | None], rule: str, keeps: bool
) -> None:
    """Give an entry its new singular and plural. What it had is kept, or else goes in a comment."""
    old = entry.msgstr_plural if entry.msgid_plural else {0: entry.msgstr}
    one, many = texts
    forms = {0: one}
    if entry.msgid_plural:
        count = int(found[1]) if (found := _PLURAL_FORMS.search(rule)) else 2
        singular = _form_for_one(rule) if count > 1 else -1
        forms = {n: (one if n == singular else many) or many or one for n in range(count)}
    if keeps:
        new = dict(old) | {n: old.get(n) or text or "" for n, text in forms.items()}
    elif one is None and many is None and set(old.values()) <= {entry.msgid, entry.msgid_plural}:
        new = {n: old.get(n, "") for n in forms}  # Such as “%s”, which is so in any language.
    else:
        new = {n: text or "" for n, text in forms.items()}
        earlier = [f"Was: {polib.escape(text)}" for text in old.values() if text]
        entry.tcomment = "\n".join(filter(None, [entry.tcomment, *earlier]))
    if any(text and text != old.get(n) for n, text in new.items()) and not entry.fuzzy:
        entry.flags.insert(0, "fuzzy")
    if entry.msgid_plural:
        entry.msgstr_plural = new
    else:
        entry.msgstr = new[0]
