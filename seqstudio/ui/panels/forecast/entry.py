"""Numbers as the user reads, types and pastes them: in their own locale, or as a change."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLocale

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted
from seqstudio.data.export import to_csv

_SIGNIFICANT_DIGITS, _MAX_DECIMALS = 3, 9
_LARGEST = 1e15
# A typed number within this factor of the figure that it replaces is of that figure's size.
_SAME_SIZE = 10
_CHANGE = re.compile(r"([-+−–])\s*(.*)", re.DOTALL)
_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_KEPT_AS_TEXT = re.compile(r"^'(?=[-+=@])")
_PERCENT = "%％٪"


def decimals_for(values: np.ndarray) -> int:
    """The decimals that a column of numbers shares: three digits of a typical one."""
    sizes = np.abs(values[np.isfinite(values)])
    if not sizes.any():
        return 0
    digits = math.floor(math.log10(sizes[sizes > 0].mean())) + 1
    return min(max(_SIGNIFICANT_DIGITS - digits, 0), _MAX_DECIMALS)


def written(value: float, decimals: int | None = None, grouped: bool = True) -> str:
    """A number in the user's locale, which is also how it is read back. A dash for NaN."""
    if not math.isfinite(value):
        return "–"
    if decimals is None:
        decimals = decimals_for(np.array([value]))
    locale, options = QLocale(), QLocale.NumberOption
    locale.setNumberOptions(options.DefaultNumberOptions if grouped else options.OmitGroupSeparator)
    if abs(value) >= _LARGEST:
        return locale.toString(float(value), "g", 4)
    return locale.toString(round(float(value), decimals) + 0.0, "f", decimals)  # Never "-0".


def typed_number(text: str, current: float, pasted: bool = False, is_share: bool = False) -> float:
    """The number that was typed over `current`: itself, or a change such as +10% or -200.

    "=-200" is a negative number. So is a `pasted` -200, as a spreadsheet means no change by it.
    """
    text = text.strip()
    is_percent = any(sign in text for sign in _PERCENT)
    change = _CHANGE.fullmatch(text)
    if not change or (pasted and change[1] != "+" and not is_percent):
        if is_percent and not is_share:
            bare = text.lstrip("=")
            raise UserError(f"“{_brief(text)}” could be more or less. Type +{bare} or -{bare}.")
        return _number(text.removeprefix("="), text, abs(current), pasted)
    if _CHANGE.match(change[2]):
        raise _not_a_number(text)
    if is_percent:
        size = _number(change[2], text, 1, pasted) * (abs(current) / 100)
    else:
        size = _number(change[2], text, abs(current), pasted)
    value = current + size if change[1] == "+" else current - size
    if value < 0 <= current:
        if not round(value, decimals_for(np.array([current]))):
            return 0.0  # Taking away the rounded figure that is on show leaves nothing.
        raise UserError(
            f"“{text}” would take {written(current)} below zero. "
            f"If you mean that, type ={written(value, grouped=False)}."
        )
    return value


def is_percent_change(text: str) -> bool:
    """Whether what was typed is a change such as +10%."""
    return bool(_CHANGE.fullmatch(text.strip())) and any(sign in text for sign in _PERCENT)


def signed(value: float, decimals: int) -> str:
    """A difference, with its sign unless it is too small to show."""
    sign = "" if not round(value, decimals) else "+" if value > 0 else "−"
    return sign + written(abs(value), decimals)


def _number(digits: str, typed: str, usual: float, pasted: bool) -> float:
    from seqstudio.data.tables.numbers import is_flagged, parse_numbers

    locale, bare = QLocale(), digits.strip(f"{_PERCENT} ")
    mark = "," if locale.decimalPoint() == "," else "."
    if unclear := _THOUSANDS_OR_DECIMALS.fullmatch(bare):
        return _thousands_or_decimals(bare, unclear[1], mark, usual, pasted)
    if re.fullmatch(rf"-?[0-9]{{1,14}}([{mark}][0-9]+)?", bare):  # Thousands may be pasted at once.
        return float(bare.replace(mark, "."))
    value = float(parse_numbers("", [bare], mark, mark)[0])
    if math.isnan(value):
        in_own_digits, is_read = locale.toDouble(bare)
        value = in_own_digits if is_read else math.nan
    # In a file "12e" is a number with a footnote. From a keyboard it is a slip.
    if math.isnan(value) or is_flagged(bare):
        raise _not_a_number(typed)
    if abs(value) >= _LARGEST:
        raise UserError(f"“{_brief(typed)}” is too large.")
    return value


def _thousands_or_decimals(
    text: str, separator: str, decimal_mark: str, usual: float, pasted: bool
) -> float:
    """1.200 or 1,200, read by the `usual` size: a file's way of writing may not be the locale's."""
    whole = float(text.replace(separator, ""))
    decimal = float(text.replace(separator, "."))
    fits_whole, fits_decimal = (
        usual / _SAME_SIZE <= abs(each) <= usual * _SAME_SIZE for each in (whole, decimal)
    )
    if separator == QLocale().groupSeparator():
        if pasted or not fits_decimal:
            return whole
    elif fits_whole:
        return whole
    elif fits_decimal or (separator == decimal_mark and usual < abs(decimal) and (usual or pasted)):
        return decimal
    # With three decimals it would be asked about again.
    clear = f"{decimal:.4f}" if whole % 10 else f"{decimal:g}"
    raise UserError(
        f"“{text}” could be {whole:.0f} or {clear.replace('.', decimal_mark)}. Type one of those."
    )


def _not_a_number(text: str) -> UserError:
    return UserError(
        f"“{_brief(text)}” is not a number. Type one such as {written(1250)}, "
        "or a change such as +10% or -200."
    )


def _brief(text: str) -> str:
    return text if len(text) <= 30 else f"{text[:29]}…"


def to_clipboard_text(rows: Sequence[Sequence[str]]) -> str:
    """Cells as spreadsheets exchange them, with none that would be run as a formula."""
    text, safe = io.StringIO(), csv.reader(io.StringIO(to_csv(rows)))
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(safe)
    return text.getvalue().removesuffix("\n")


class Entry(NamedTuple):
    """What was typed or pasted for one row of the table. None leaves that cell as it is."""

    row: int
    figure: str | None = None
    note: str | None = None


class PasteTarget(NamedTuple):
    """The table that cells are pasted into. Its first row is the total."""

    headings: Sequence[str]
    figure_column: int
    note_column: int
    rows: Mapping[str, int]
    """By each name that a row goes by."""
    length: int


def pasted_entries(text: str, target: PasteTarget, rows: Sequence[int], column: int) -> list[Entry]:
    """Where pasted cells go, when these rows are selected from that column on.

    One cell fills the selection. Rows that start with a period's name go to that period. Others
    run down from the first selected row, as do numbers that were copied side by side.
    """
    cells = clipboard_cells(text)
    figure_at, note_at = _pasted_columns(cells, target, column)
    if target.headings[target.figure_column] in cells[0] and len(cells) > 1:
        cells = cells[1:]
    if len(cells) == 1 and figure_at == 0 and all(map(_looks_like_number, filter(None, cells[0]))):
        cells, note_at = [[each] for each in cells[0]], None
    if figure_at and all(own[0] in target.rows for own in cells):
        places = [target.rows[own[0]] for own in cells]
    elif len(cells) == 1:
        places = without_total(rows)
        cells *= len(places)
    else:
        first = rows[0] or int(len(cells) < target.length)
        places = list(range(first, first + len(cells)))
        if places[-1] >= target.length:
            room = counted(target.length - max(first, 1), "period")
            raise UserError(f"The clipboard has {len(cells):,} rows, for only {room} from here.")
    return [
        Entry(row, _cell(own, figure_at) or None, _cell(own, note_at))
        for row, own in zip(places, cells, strict=True)
    ]


def without_total(rows: Sequence[int]) -> list[int]:
    """The rows that one entry fills. The total counts only by itself, as it follows the rest."""
    return [row for row in rows if row] or list(rows)


def clipboard_cells(text: str) -> list[list[str]]:
    """The rows that a spreadsheet put on the clipboard."""
    try:
        lines = list(csv.reader(io.StringIO(text.rstrip("\r\n"), newline=None), delimiter="\t"))
    except csv.Error:
        lines = []
    cells = [[_KEPT_AS_TEXT.sub("", cell.strip()) for cell in line] or [""] for line in lines]
    if not any(map(any, cells)):
        raise UserError("The clipboard holds no cells. Copy some, then paste again.")
    return cells


def _pasted_columns(
    cells: list[list[str]], target: PasteTarget, column: int
) -> tuple[int | None, int | None]:
    """Which of the pasted columns hold the figures and the notes."""
    top, width = cells[0], max(map(len, cells))
    figure, note = (target.headings[at] for at in (target.figure_column, target.note_column))
    if figure in top and len(cells) > 1:
        return top.index(figure), top.index(note) if note in top else None
    if column == target.note_column:
        return None, 0
    is_named = width > 1 and top[0] in target.rows and (len(cells) > 1 or not top[0].isdigit())
    figure_at = int(is_named or (width > 1 and not column and not _looks_like_number(top[0])))
    last = [own[-1] for own in cells if len(own) == width and own[-1]]
    has_words = width == figure_at + 2 and not all(map(_looks_like_number, last))
    is_whole_row = width - figure_at == target.note_column - target.figure_column + 1
    return figure_at, width - 1 if has_words or is_whole_row else None


def _looks_like_number(cell: str) -> bool:
    from seqstudio.data.tables.numbers import is_number

    return is_number(cell.removeprefix("="))


def _cell(cells: Sequence[str], at: int | None) -> str | None:
    return cells[at] if at is not None and at < len(cells) else None
