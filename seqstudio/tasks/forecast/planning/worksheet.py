"""A report's worksheets: cells with real dates and number formats, tables and paragraphs."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from seqstudio.core.jobs import Monitor
from seqstudio.data.export import WORKBOOK_COLUMNS, workbook_date, write_text_cell
from seqstudio.tasks.forecast.planning.outlook import (
    Change,
    Percent,
    Points,
    Share,
    Time,
    Value,
    row_decimals,
    table_decimals,
)

MUTED, RULE, ACCENT = "#5b6476", "#dfe3ea", "#3452cf"
PAGE_WIDTHS = (27, 14, 14, 14, 15, 15, 14, 14)
"""The columns of a sheet of paragraphs, in characters."""
ROWS_TO_MEASURE = 200

_HEADING = {"bold": True, "font_color": "#ffffff", "bg_color": ACCENT, "valign": "vcenter"}
# The indent keeps a heading clear of its filter's button.
_NUMBER = {"align": "right", "indent": 2}
_PERCENT_FORMATS: dict[type, str] = {
    Share: "0%",
    Change: "+0%;-0%;0%",
    Percent: '0.0#"%"',
    Points: '+0.0" points";-0.0" points";0.0" points"',
}
# LibreOffice drops the indent of a cell that differs from the one before only in its format.
_PADDING = "_0_0_)"
_A4, _WIDEST_COLUMN, _TALLEST_ROW, _LINE_HEIGHT, _FONT_SIZE = 9, 60, 409, 1.4, 11
# The titles of periods, and the formats that show a date in the same way.
_DATE_FORMATS = (
    (r"\d{4}", "yyyy"),
    (r"(Q\d) \d{4}", r'"\1" yyyy'),
    (r"\w{3} \d{4}", "mmm yyyy"),
    (r"\d+ \w{3} \d{4}", "d mmm yyyy"),
    (r"\w{3} \d+ \w{3} \d{4}", "ddd d mmm yyyy"),
    (r"\w{3} \d+ \w{3} \d{4} \d\d:\d\d", "ddd d mmm yyyy hh:mm"),
    (r"\w{3} \d+ \w{3} \d{4} [\d:]{8}", "ddd d mmm yyyy hh:mm:ss"),
)


class Worksheet:
    """An XlsxWriter sheet that is written a row at a time, and set up for printing."""

    def __init__(self, book: Any, name: str) -> None:
        self.book, self.sheet, self.line = book, book.add_worksheet(name), 0
        self.decimals = 0
        """The usual ones of the table that is being written."""
        self._styles: dict[Any, Any] = {}
        self.sheet.set_paper(_A4)
        self.sheet.set_footer("&L&A&RPage &P of &N")
        self.sheet.fit_to_pages(1, 0)

    def put(self, column: int, value: Value, places: int = 0, **style: Any) -> None:
        """Write a cell of the current row. Text is never a formula."""
        if isinstance(value, Time):
            if dated := date_and_format(value):
                own = self._style({"align": "left"} | style | {"num_format": dated[1]})
                self.sheet.write_datetime(self.line, column, dated[0], own)
                return
            value = value.title
        if isinstance(value, str) and value:
            write_text_cell(self.sheet, self.line, column, value, self._style(style))
        elif isinstance(value, int | float) and math.isfinite(value):
            own = self._style(_number_style(value, places) | style)
            self.sheet.write_number(self.line, column, value, own)
        elif style:
            self.sheet.write_blank(self.line, column, None, self._style(style))

    def add_row(self, row: Sequence[Value], **style: Any) -> None:
        places = row_decimals(row, self.decimals)
        for column, value in enumerate(row):
            is_long = isinstance(value, str) and len(value) > _WIDEST_COLUMN
            self.put(column, value, places, **style, **({"text_wrap": True} if is_long else {}))
        self.line += 1

    def add_headings(self, headings: Sequence[Value], sample: Sequence[Sequence[Value]]) -> None:
        """A row of headings, each aligned like the cells below it."""
        self.sheet.set_row(self.line, 21)
        self.decimals = table_decimals(sample)
        for column, heading in enumerate(headings):
            numbers = any(isinstance(row[column], int | float) for row in sample)
            self.put(column, heading, 0, **_HEADING, **(_NUMBER if numbers else {}))
        self.line += 1

    def start_table(
        self, headings: Sequence[Value], sample: Sequence[Sequence[Value]], frozen: int = 0
    ) -> None:
        """Headings that stay in view and on every page, over columns that fit these rows."""
        self.sheet.set_landscape()
        self.sheet.freeze_panes(1, frozen)
        self.sheet.repeat_rows(0)
        self.sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})  # Codes stay text.
        for column, heading in enumerate(headings):
            width = max(_width(heading) + 3, *(_width(row[column]) for row in sample))
            self.sheet.set_column(column, column, min(width + 2, _WIDEST_COLUMN))
        self.add_headings(headings, sample)

    def end_table(self, columns: int) -> None:
        self.sheet.autofilter(0, 0, self.line - 1, columns - 1)

    def add_table(
        self, headings: Sequence[str], rows: Iterable[Sequence[Value]], monitor: Monitor
    ) -> None:
        """Fill the sheet with one table."""
        rest = iter(rows)
        sample = list(islice(rest, ROWS_TO_MEASURE))
        self.start_table(headings, sample)
        for row in chain(sample, rest):
            monitor.check()
            self.add_row(row)
        self.end_table(len(headings))

    def start_page(self) -> None:
        """Make it a sheet of paragraphs."""
        self.sheet.hide_gridlines(2)
        for column, width in enumerate(PAGE_WIDTHS):
            self.sheet.set_column(column, column, width)

    def add_paragraph(self, text: str, size: int = _FONT_SIZE, **style: Any) -> None:
        """Text across the page. Excel does not fit a merged row's height by itself."""
        if not text:
            return
        per_line = sum(PAGE_WIDTHS) * _FONT_SIZE / size
        lines = sum(math.ceil(len(each) / per_line) for each in text.splitlines())
        self.sheet.set_row(self.line, min(lines * size * _LINE_HEIGHT + 2, _TALLEST_ROW))
        wrapped = self._style(style | {"font_size": size, "text_wrap": True})
        self.sheet.merge_range(self.line, 0, self.line, len(PAGE_WIDTHS) - 1, "", wrapped)
        write_text_cell(self.sheet, self.line, 0, text, wrapped)
        self.line += 1

    def add_link(self, sheet: str) -> None:
        style = self._style({"font_color": ACCENT, "underline": 1})
        self.sheet.write_url(self.line, 0, f"internal:'{sheet}'!A1", style, f"See “{sheet}”")
        self.line += 1

    def _style(self, properties: dict[str, Any]) -> Any:
        key = tuple(properties.items())
        if key not in self._styles:
            self._styles[key] = self.book.add_format({"valign": "top"} | properties)
        return self._styles[key]


def number_format(places: int) -> str:
    """Excel's format for thousands separators and so many decimals."""
    return "#,##0" + ("." + "0" * places if places else "")


def _number_style(value: float, places: int) -> dict[str, Any]:
    if not (layout := _PERCENT_FORMATS.get(type(value))):
        return _NUMBER | {"num_format": number_format(places)}
    padded = ";".join(part + _PADDING for part in layout.split(";"))
    return {"align": "right", "num_format": padded}


def titled(time: Time) -> Value:
    """A period as a date, unless its title says more, as that of one cut short does."""
    return time if _date_format(time.title) else time.title


@lru_cache(WORKBOOK_COLUMNS)
def date_and_format(time: Time) -> tuple[datetime, str] | None:
    """A period's time on the clock, with no UTC offset, and its format. None for a step number."""
    date = workbook_date(time.label[: len("2000-01-01T00:00:00")])
    return (date, _date_format(time.title) or "d mmm yyyy") if date else None


def _date_format(title: str) -> str | None:
    matches = ((re.fullmatch(pattern, title), layout) for pattern, layout in _DATE_FORMATS)
    return next((match.expand(layout) for match, layout in matches if match), None)


def _width(value: Value) -> int:
    """About how many characters a cell shows."""
    if isinstance(value, Time):
        return len(value.title) + 1
    if isinstance(value, int | float):
        return max(len(f"{value:,.0f}"), 5) + 4
    return len(value or "")
