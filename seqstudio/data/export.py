"""Writing CSV and workbooks in which text stays text."""

import csv
import io
import math
import re
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic
from seqstudio.core.wording import counted, listed

Cell = str | float | int | None
Row = Sequence[Cell]
WORKBOOK_ROWS, WORKBOOK_COLUMNS = 1_048_576, 16_384

_FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")
_NEGATIVE = re.compile(r"-[0-9]+([.,][0-9]+)*")
# A workbook's dates start in 1900, and have no UTC offset.
_WORKBOOK_DATE = re.compile(r"(19\d[1-9]|19[1-9]0|[2-9]\d{3})-\d\d-\d\d(T[\d:]{8})?")
_CELL_CHARACTERS = 32_767
_ROWS_BETWEEN_CHECKS = 5000


def to_csv(rows: Iterable[Iterable[Cell]]) -> str:
    """Rows as CSV text, with no cell that a spreadsheet would run as a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def csv_blocks(rows: Iterable[Iterable[Cell]]) -> Iterator[str]:
    """CSV text a piece at a time, so that a large table is never held whole."""
    rest = iter(rows)
    while block := to_csv(islice(rest, _ROWS_BETWEEN_CHECKS)):
        yield block


def write_rows(file: Path, rows: Iterable[Row], monitor: Monitor, *, new: bool = False) -> None:
    """Write a workbook if `file` ends in .xlsx, and otherwise CSV. The first row is the header.

    `new` is as for `atomic`.
    """

    def checked() -> Iterator[Row]:
        for number, row in enumerate(rows):
            if not number % _ROWS_BETWEEN_CHECKS:
                monitor.check()
            yield row

    with atomic(file, new=new) as scratch:
        if file.suffix.lower() == ".xlsx":
            if cut := _write_workbook(scratch, checked()):
                monitor.notice(
                    f"{counted(len(cut), 'cell was', 'cells were')} cut to a workbook's limit of "
                    f"{_CELL_CHARACTERS:,} characters: {listed(cut)}. CSV has no limit."
                )
        else:
            # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
            with scratch.open("w", encoding="utf-8-sig") as opened:
                opened.writelines(csv_blocks(checked()))


def _write_workbook(file: Path, rows: Iterator[Row]) -> list[str]:
    """Write the rows, and return the references, such as B7, of the cells that had to be cut."""
    from xlsxwriter.utility import xl_rowcol_to_cell

    header, cut = next(rows), []
    if len(header) > WORKBOOK_COLUMNS:
        raise UserError(f"A workbook holds {WORKBOOK_COLUMNS:,} columns at most. Save as CSV.")
    with new_workbook(file) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        day, moment = (
            book.add_format({"num_format": layout})
            for layout in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )
        sheet.set_column(0, len(header) - 1, 19)
        sheet.freeze_panes(1, 0)
        for line, row in enumerate(chain([header], rows)):
            if line >= WORKBOOK_ROWS:
                raise UserError(f"A workbook holds {WORKBOOK_ROWS:,} rows at most. Save as CSV.")
            style = None if line else bold
            for column, cell in enumerate(row):
                if isinstance(cell, float) and not math.isfinite(cell):
                    sheet.write_string(line, column, str(cell))
                elif not isinstance(cell, str):
                    sheet.write(line, column, cell, style)
                elif header[column] == "time" and (date := workbook_date(cell)):
                    sheet.write_datetime(line, column, date, moment if "T" in cell else day)
                else:
                    if write_text_cell(sheet, line, column, cell, style) != cell:
                        cut.append(xl_rowcol_to_cell(line, column))
    return cut


@contextmanager
def new_workbook(file: Path) -> Iterator[Any]:
    """An XlsxWriter workbook, saved when the block ends. Write each sheet's rows in order."""
    import xlsxwriter

    zipped = io.BytesIO()
    try:
        with xlsxwriter.Workbook(zipped, {"constant_memory": True}) as book:
            yield book
    except xlsxwriter.exceptions.FileCreateError as error:
        [cause] = error.args  # An OSError, such as a full disk.
        traceback.clear_frames(cause.__traceback__)  # Closes the zip file that it left open.
        raise cause from None
    file.write_bytes(zipped.getbuffer())


def write_text_cell(sheet: Any, line: int, column: int, text: str, style: Any) -> str:
    """Write text that is never a formula or a link, and return as much of it as the cell holds."""
    text = _truncated(text)
    # XlsxWriter takes such text for its own markup, and would write it unescaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(line, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(line, column, text, style)
    return text


def workbook_date(text: str) -> datetime | None:
    """The time in an ISO 8601 text, if a workbook can hold it."""
    try:
        return datetime.fromisoformat(text) if _WORKBOOK_DATE.fullmatch(text) else None
    except ValueError:
        return None


def _truncated(text: str) -> str:
    """As much as a workbook's cell holds. Excel counts in UTF-16, where an emoji takes two."""
    units = text.encode("utf-16-le", "replace")
    if len(units) <= 2 * _CELL_CHARACTERS:
        return text
    return units[: 2 * (_CELL_CHARACTERS - 1)].decode("utf-16-le", "ignore") + "…"


def _csv_cell(value: Cell) -> Cell:
    if isinstance(value, float):
        return f"{value:.10g}" if abs(value) < 1e7 else f"{value:.15g}"
    if isinstance(value, str):
        # The apostrophe stops a spreadsheet from running the cell as a formula.
        runs = value.startswith(_FORMULA_OPENINGS) and not _NEGATIVE.fullmatch(value)
        quoted = "'" + value if runs else value
        return quoted.replace("\r", "\n")
    return value
