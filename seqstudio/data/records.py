"""What data tools leave in a table: JSON records, lists in a cell, and numbers for headings."""

import ast
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor


def json_lines(text: str, name: str, monitor: Monitor) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Rows with their line numbers, under a header of the records' keys at 0."""

    def records() -> Iterator[tuple[int, dict[str, str]]]:
        for number, line in enumerate(monitor.track(lines, "Reading the records"), start=1):
            try:
                if line.strip():
                    yield number, dict(_fields(json.loads(line)))
            except (ValueError, AttributeError, RecursionError) as error:
                raise UserError(
                    f"Line {number:,} of {name} is not a JSON object. Correct it or delete it."
                ) from error

    lines = text.split("\n")
    # Parsed twice, since all the records at once would take twenty times the file's size.
    keys = tuple(dict.fromkeys(key for _, record in records() for key in record))
    yield 0, keys
    for number, record in records():
        yield number, tuple(record.get(key, "") for key in keys)


def _fields(record: Any) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value)
        else:
            text = "" if value is None else str(value).strip().replace("\0", "")
            yield (
                key.replace("\0", "").encode(errors="replace").decode(),
                text.encode(errors="replace").decode(),
            )


def items_in(cell: str) -> list[str] | None:
    """The items in a cell such as ['cat', 'dog']. None if it is no list."""
    if cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            items = ast.literal_eval(cell)
            if isinstance(items, list) and all(isinstance(each, str | int) for each in items):
                return [str(each).strip() for each in items]
    return None


def numbers_its_columns(row: Sequence[str]) -> bool:
    """Whether a row is 0, 1, 2 and so on, as pandas heads columns that have no names."""
    headings = list(row if row[0] else row[1:])
    return len(row) > 1 and headings == list(map(str, range(len(headings))))
