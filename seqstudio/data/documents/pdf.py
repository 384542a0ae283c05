"""The text of a PDF, read by PDFium, with its lines joined into paragraphs again."""

import re
import threading
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as api

from seqstudio.core.errors import UserError
from seqstudio.core.wording import listed
from seqstudio.data.files import require_file, require_memory
from seqstudio.data.text import MAX_TEXT_MB, has_letter

_PDFIUM = threading.Lock()  # It serves one thread at a time.
_ITEM = re.compile(r"(?:[-*•◦▪●○■–]|\d{1,2}\)|[a-z]\))\s")
_SENTENCE_END = re.compile(r"[.!?:。！？][\"'”“’»«)]*$")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]")
# Ligatures, and the bullets of Word's symbol fonts.
_GLYPHS = str.maketrans(
    {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\uf0a7": "▪", "\uf0b7": "•"}
)
# PDFium's sign for a hyphen that ends a line.
_HYPHEN = "\x02"
_FEWEST_COLUMNS = 25
_MARGIN = 0.09


class _Line(NamedTuple):
    """A line of text and its box, in points from the bottom left of its page."""

    text: str
    page: int
    left: float
    right: float
    bottom: float
    height: float


def read_pdf(path: Path, repairs: list[str]) -> str:
    """A PDF's paragraphs, with a blank line between them."""
    require_file(path, MAX_TEXT_MB)
    require_memory(path.name, 3 * path.stat().st_size)
    try:
        with _PDFIUM, pdfium.PdfDocument(path.read_bytes()) as document:
            pages = [list(_lines(page, number)) for number, page in enumerate(document, start=1)]
            heights = [max(page.get_mediabox()[3], 1) for page in document]
            scanned = [
                number
                for number, (lines, page) in enumerate(zip(pages, document, strict=True), start=1)
                if not lines and any(page.get_objects([api.FPDF_PAGEOBJ_IMAGE]))
            ]
    except pdfium.PdfiumError as error:
        if error.err_code in (api.FPDF_ERR_PASSWORD, api.FPDF_ERR_SECURITY):
            raise UserError(
                f"{path.name} is locked with a password. Save a copy without one, and open that."
            ) from None
        raise UserError(f"{path.name} is not a PDF, or it is damaged.") from error
    if not any(has_letter(line.text) for lines in pages for line in lines):
        raise UserError(
            f"{path.name} holds no text: its pages may be scans or pictures. Put it through text "
            "recognition (OCR) first."
        )
    if scanned:
        repairs.append(
            f"Left out the pages of {path.name} that are only pictures: {listed(scanned)}."
        )
    body, running = _without_running_lines(pages, heights)
    repairs.append(f"Only the text of {path.name} is read, without its layout or pictures.")
    if running:
        repairs.append(
            "Its page numbers are left out, and its headers and footers come last, once."
        )
    return "\n\n".join(filter(has_letter, [_joined(body), *running])) + "\n"


def _lines(page: Any, number: int) -> Iterator[_Line]:
    """A page's lines, by the places of its words. PDFium's own line breaks miss some."""
    words: list[_Line] = []
    for word in _words(page, number):
        last = words[-1] if words else word
        if abs(word.bottom - last.bottom) > 0.7 * max(word.height, last.height):
            yield _line(words)
            words = []
        words.append(word)
    if words:
        yield _line(words)


def _words(page: Any, number: int) -> Iterator[_Line]:
    text_page = page.get_textpage()
    codes = (api.FPDFText_GetUnicode(text_page, at) for at in range(text_page.count_chars()))
    text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    for found in re.finditer(rf"[^\s\0-\x1f\ufffe]+{_HYPHEN}?", text):
        boxes = [text_page.get_charbox(at, loose=True) for at in (found.start(), found.end() - 1)]
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        word = found[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        height = max(tops[0] - bottoms[0], 1.0)
        yield _Line(word.translate(_GLYPHS), number, min(lefts), max(rights), bottoms[0], height)


def _line(words: Sequence[_Line]) -> _Line:
    """Words as one line, with a tab where they are as far apart as a table's cells."""
    gaps = ("\t" if b.left - a.right > 2 * a.height else " " for a, b in pairwise(words))
    return _Line(
        words[0].text + "".join(gap + word.text for gap, word in zip(gaps, words[1:], strict=True)),
        words[0].page,
        min(word.left for word in words),
        max(word.right for word in words),
        median_low(word.bottom for word in words),
        median_low(word.height for word in words),
    )


def _without_running_lines(
    pages: Sequence[Sequence[_Line]], heights: Sequence[float]
) -> tuple[list[_Line], list[str]]:
    """The lines of the body; and the headers and footers, which would split its sentences."""
    alike: dict[tuple[str, int, int], list[_Line]] = {}
    for lines, height in zip(pages, heights, strict=True):
        lowest = min((line.bottom for line in lines), default=0)
        for line in lines:
            in_margin = not _MARGIN < line.bottom / height < 1 - _MARGIN
            if in_margin or (line.bottom == lowest and line.text.strip("-– ").isdecimal()):
                for rest, offset in _readings(line):
                    alike.setdefault((rest, offset, round(line.bottom)), []).append(line)
    running = {key: lines for key, lines in alike.items() if lines[0].page != lines[-1].page}
    repeated = {line for lines in running.values() for line in lines}
    body = [line for lines in pages for line in lines if line not in repeated]
    return body, list(dict.fromkeys(lines[0].text for lines in running.values()))


def _readings(line: _Line) -> Iterator[tuple[str, int]]:
    """A line as it is; and without each number, with how far that is from its page's."""
    yield line.text, 0
    for number in re.finditer(r"\b\d{1,4}\b", line.text):
        yield line.text[: number.start()] + line.text[number.end() :], int(number[0]) - line.page


def _joined(lines: Sequence[_Line]) -> str:
    steps = [(a.bottom - b.bottom) / a.height for a, b in pairwise(lines) if a.bottom > b.bottom]
    spacing = min(sorted(steps)[len(steps) // 4], 2.2) if steps else 1.0
    words = {word.casefold() for line in lines for word in re.findall(r"\w+-\w+", line.text)}
    parts = []
    for index, (one, other) in enumerate(pairwise(lines)):
        if one.text.endswith(_HYPHEN):
            parts.append(one.text[:-1] + _hyphen(one.text[:-1], other.text, words))
        else:
            parts.append(one.text + _gap(one, other, lines[max(index - 8, 0) : index + 9], spacing))
    return "".join(parts + [line.text for line in lines[-1:]]).replace(_HYPHEN, "-")


def _hyphen(before: str, after: str, hyphenated: set[str]) -> str:
    """What is left of a hyphen at the end of a line: nothing, unless the word has it anyway."""
    word = re.split(r"\W", before)[-1] + "-" + re.split(r"\W", after)[0]
    return "" if after[0].islower() and word.casefold() not in hyphenated else "-"


def _gap(one: _Line, other: _Line, near: Sequence[_Line], spacing: float) -> str:
    """A space if `other` goes on with the paragraph, and otherwise a line break or two."""
    is_open = not _SENTENCE_END.search(one.text)
    step = (one.bottom - other.bottom) / one.height
    is_next_column = other.page != one.page or step < -1
    if abs(other.height / one.height - 1) > 0.15 or (step > 1.3 * spacing and not is_next_column):
        return "\n\n"
    column = [line for line in near if line.page == one.page and abs(line.left - one.left) < 60]
    margin = max(line.right for line in column)
    letter = (one.right - one.left) / len(one.text)
    next_word = 1 if _UNSPACED.match(other.text) else len(other.text.split(" ")[0])
    is_full = one.right + (next_word + 4) * letter * 1.2 > margin
    is_wide = one.right - one.left > _FEWEST_COLUMNS * one.height * 0.4
    runs_on = is_open and other.text[0].islower() and not one.text.endswith(",")
    is_indented = other.left - one.left > one.height and not is_open
    is_item = _ITEM.match(other.text) or (not is_open and re.match(r"\d+\.\s", other.text))
    is_row = "\t" in other.text or (not runs_on and re.search(r"[^\W\d].*\w\t", one.text))
    if is_item or is_indented or is_row or not (runs_on or (is_full and is_wide)):
        return "\n\n" if is_next_column else "\n"
    return "" if _UNSPACED.match(one.text[-1]) or re.search(r"\w-$", one.text) else " "
