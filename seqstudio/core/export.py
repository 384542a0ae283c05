"""CSV and workbooks in which text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic

Cell = str | float | int | None
Row = Sequence[Cell]

_FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")
_NEGATIVE = re.compile(r"-[0-9]+([.,][0-9]+)*")
# A workbook's dates start in 1900, and have no UTC offset.
_WORKBOOK_DATE = re.compile(r"(19\d[1-9]|19[1-9]0|[2-9]\d{3})-\d\d-\d\d(T[\d:]{8})?")
_WORKBOOK_ROWS = 1_048_576
_ROWS_BETWEEN_CHECKS = 5000


def to_csv(rows: Iterable[Iterable[Cell]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def write_rows(file: Path, rows: Iterable[Row], monitor: Monitor, *, new: bool = False) -> None:
    """A workbook if `file` ends in .xlsx, and otherwise CSV. The first row is the header.

    `new` is as for `atomic`.
    """

    def checked() -> Iterator[Row]:
        for number, row in enumerate(rows):
            if not number % _ROWS_BETWEEN_CHECKS:
                monitor.check()
            yield row

    with atomic(file, new=new) as scratch:
        if file.suffix.lower() == ".xlsx":
            _write_workbook(scratch, checked())
        else:
            # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
            scratch.write_text(to_csv(checked()), "utf-8-sig")


def _write_workbook(file: Path, rows: Iterator[Row]) -> None:
    import xlsxwriter

    with file.open("wb") as opened, xlsxwriter.Workbook(opened, {"constant_memory": True}) as book:
        sheet, header = book.add_worksheet(), next(rows)
        day, moment = (
            book.add_format({"num_format": layout})
            for layout in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )
        sheet.set_column(0, len(header) - 1, 19)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, header, book.add_format({"bold": True}))
        for line, row in enumerate(rows, start=1):
            if line >= _WORKBOOK_ROWS:
                raise UserError(f"A workbook holds {_WORKBOOK_ROWS:,} rows at most. Save as CSV.")
            for column, cell in enumerate(row):
                if not isinstance(cell, str):
                    sheet.write(line, column, cell)
                elif header[column] == "time" and (date := _WORKBOOK_DATE.fullmatch(cell)):
                    layout = moment if date[2] else day
                    sheet.write_datetime(line, column, datetime.fromisoformat(cell), layout)
                else:
                    sheet.write_string(line, column, cell)


def _cell(value: Cell) -> Cell:
    if isinstance(value, float):
        return f"{value:.10g}" if abs(value) < 1e7 else f"{value:.15g}"
    if isinstance(value, str):
        # The apostrophe stops a spreadsheet from running the cell as a formula.
        runs = value.startswith(_FORMULA_OPENINGS) and not _NEGATIVE.fullmatch(value)
        quoted = "'" + value if runs else value
        return quoted.replace("\r", "\n")
    return value
