"""One sheet of an Excel or OpenDocument workbook, as rows of text."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.files import require_memory, require_unpacked_size

Row = tuple[str, ...]
"""Not a list: the garbage collector would keep walking a million of those."""

_MEMORY_FACTOR = 4  # Of the unpacked size.
_SMALL_AREA = 2_000_000
_FAR_ROWS, _FAR_COLUMNS, _MOST_STRAYS = 1000, 100, 10
_ROW_NUMBER = re.compile(rb'<(?:\w+:)?row [^>]*?\br="(\d+)"')
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d')


@dataclass(frozen=True)
class Worksheet:
    name: str
    size: int
    """In cells."""
    rows: Iterable[tuple[int, Row]]
    """Each with its number."""
    repairs: list[str] = field(default_factory=list)


def read_sheet(
    path: Path, wanted: str, limit_mb: int, monitor: Monitor
) -> tuple[Worksheet, tuple[str, ...]]:
    """The sheet that is wanted, or else the largest visible one; and the names of all."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    require_memory(path.name, _MEMORY_FACTOR * require_unpacked_size(path, limit_mb))
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            names = [each.name for each in sheets]
            visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            if wanted and wanted not in names:
                raise UserError(
                    f"{path.name} has no sheet “{wanted}”. It has: {listed(names, 30)}."
                )
            sparse = _has_sparse_sheet(path, monitor)
            best, filled = Worksheet("", 0, []), 0
            for name in [wanted] if wanted else visible:
                monitor.check()
                sheet = _read_sparse(path, name, monitor) if sparse else _read_dense(book, name)
                best, filled = (
                    max(best, sheet, key=lambda each: each.size),
                    filled + bool(sheet.size),
                )
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError) as error:
        raise UserError(
            f"{path.name} could not be read as a workbook ({error}). Save it again as CSV "
            "or, if it is text, give it a name that ends in .csv."
        ) from error
    if filled > 1:
        best.repairs.append(f"The largest sheet, “{best.name}”, was read. You can choose another.")
    if not wanted and (hidden := [name for name in names if name not in visible]):
        if not filled:
            raise UserError(f"{path.name} has only hidden data. Name a sheet: {listed(hidden)}.")
        best.repairs.append(f"Hidden sheets were not read: {listed(hidden)}.")
    return best, tuple(names)


def _read_dense(book: Any, name: str) -> Worksheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    size = sheet.height * sheet.width
    rows = (tuple(map(_cell_text, row)) for row in (sheet.iter_rows() if size else ()))
    return Worksheet(name, size, enumerate(rows, start=1))


def _has_sparse_sheet(path: Path, monitor: Monitor) -> bool:
    """Whether cells lie far apart. calamine would take memory for all the empty ones between."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as container:
        for member in container.infolist():
            if "worksheets/" not in member.filename:
                continue
            height, letters = 0, {b"Z"}
            with container.open(member) as xml:
                while block := xml.read(1 << 20):
                    monitor.check()
                    rows = _ROW_NUMBER.findall(block[-20_000:]) or _ROW_NUMBER.findall(block)
                    height = int(rows[-1]) if rows else height
                    letters.update(_FAR_COLUMN.findall(block))
            width = max(sum((c - 64) * 26**i for i, c in enumerate(s[::-1])) for s in letters)
            if height * width > max(_SMALL_AREA, member.file_size):
                return True
    return False


def _read_sparse(path: Path, name: str, monitor: Monitor) -> Worksheet:
    """Without the empty columns, and without the few cells that lie far beyond the rest."""
    from openpyxl.utils import get_column_letter

    cells = list(_filled_cells(path, name, monitor))
    last_row = _last_near([row for row, _, _ in cells], _FAR_ROWS)
    last_column = _last_near([column for _, column, _ in cells], _FAR_COLUMNS)
    rows: dict[int, dict[int, str]] = {}
    strays = []
    for row, column, text in cells:
        if row > last_row or column > last_column:
            strays.append(f"{get_column_letter(column)}{row}")
        else:
            rows.setdefault(row, {})[column] = text
    columns = sorted({column for row in rows.values() for column in row})
    require_memory(path.name, 8 * len(rows) * len(columns))
    texts = ((line, tuple(row.get(c, "") for c in columns)) for line, row in rows.items())
    note = f"Left out as far from the table: cell {listed(strays)}."
    return Worksheet(name, len(rows) * len(columns), texts, [note] if strays else [])


def _filled_cells(path: Path, name: str, monitor: Monitor) -> Iterator[tuple[int, int, str]]:
    import openpyxl

    with path.open("rb") as file:
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[name]
        sheet.reset_dimensions()  # Or each row is padded to the width of the widest.
        for row, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            if values:
                monitor.check()
                for column, value in enumerate(values, start=1):
                    if value is not None and (text := _cell_text(value)):
                        yield row, column, text


def _last_near(places: list[int], far: int) -> int:
    """The last row or column, leaving aside a few cells beyond a wide gap."""
    ends = sorted(places)[-_MOST_STRAYS - 1 :]
    return next((one for one, other in pairwise(ends) if other - one > far), max(ends, default=0))


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).replace("\0", "").strip()
