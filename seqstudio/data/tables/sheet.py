"""A table as named columns of text, and as rows of data whose times and numbers have been read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from unicodedata import normalize

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted, listed
from seqstudio.data.tables.calendars import sorted_distinct
from seqstudio.data.tables.cells import Column, is_missing
from seqstudio.data.tables.numbers import decimal_marks, implied_mark, is_number, parse_numbers

ROWS_TO_COMPARE = 20_000
_MOST_COLUMNS_FOR_DECIMAL_MARK = 100


@dataclass(frozen=True)
class Sheet:
    """Columns by name, the line that each row came from, and what was done to the file so far."""

    columns: dict[str, Column]
    lines: np.ndarray
    repairs: list[str] = field(default_factory=list)
    delimiter: str = ""
    sheets: tuple[str, ...] = ()
    is_grid: bool = False
    """Whether it was unpivoted, so that it can have rows for dates such as 30 February."""
    row_headings: tuple[str, ...] = ()
    """If it had a series in each row, the headings of the labels beside them."""
    row_labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Those labels, for each column that was a row."""
    had_total: bool = False
    """Whether one of those rows added up others."""
    row_groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each such column, the subtotals that its row was in, the widest first."""
    left_out: tuple[str, ...] = ()
    """A sample of the numbers in totals that were left out. They may show the decimal mark."""

    def only(self, rows: np.ndarray) -> "Sheet":
        if len(rows) == len(self.lines):
            return self
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def numbers_in(self, rows: np.ndarray, but: Sequence[str] = ()) -> tuple[str, ...]:
        """A sample of these rows' cells in the columns of numbers, `but` for those named."""
        names = [name for name in self.numeric() if name not in but] if len(rows) else []
        return tuple(cell for name in names for cell in self.columns[name].take(rows).sample)

    def numeric(self) -> list[str]:
        """The columns that mostly hold numbers."""
        return [name for name, column in self.columns.items() if column.is_mostly(is_number)]

    def find_all(self, wanted: str) -> list[str]:
        """Columns named with commas between them. A name may itself hold a comma."""
        found, pieces = [], wanted.strip(", ").split(",")
        known = {name.casefold() for name in self.columns}
        while pieces:
            lengths = range(len(pieces), 0, -1)
            count = next(
                (n for n in lengths if ",".join(pieces[:n]).strip().casefold() in known), 1
            )
            found.append(self.find(",".join(pieces[:count])))
            del pieces[:count]
        return list(dict.fromkeys(found))

    def find(self, wanted: str) -> str:
        """A column by its name in any case, or by its name without a unit."""
        wanted = wanted.strip()
        for fold in (str, str.casefold):
            for name in self.columns:
                if fold(name) == fold(wanted):
                    return name
        if len(close := [name for name in self.columns if name.rpartition(" ")[0] == wanted]) == 1:
            return close[0]
        raise UserError(
            f"There is no column “{wanted}”. The columns are: {listed(self.columns, most=20)}."
        )


def unnamed(index: int) -> str:
    """What a column with no heading is called."""
    return f"Column {index + 1}"


def is_unnamed(name: str) -> bool:
    """Whether a column's name was made by `unnamed`."""
    return bool(re.fullmatch(r"Column \d+", name))


def folded(label: str) -> str:
    """A label without the case and spacing in which its spellings differ."""
    return re.sub(r"\.?( /|$)|\s", "", normalize("NFKC", label).casefold())


class Records:
    """A sheet's rows of data, with the time and the series of each, and its columns as numbers."""

    def __init__(self, sheet: Sheet, decimal: str) -> None:
        self.sheet, self._decimal = sheet, decimal
        self.times: np.ndarray | None = None
        self.offsets: np.ndarray | None = None
        """From UTC, in minutes."""
        self.date_order = "auto"
        """How the table writes dates such as 01.06.2026."""
        self.series = np.zeros(len(sheet.lines), np.int32)
        """The index of each row's series in `labels`."""
        self.labels = [""]
        self.key_labels: dict[str, list[str]] = {}
        """For each key, its part of each label."""
        self._numbers: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.sheet.lines)

    @property
    def known_times(self) -> np.ndarray:
        """The times, once rows without any have been numbered."""
        assert self.times is not None
        return self.times

    def number_rows(self) -> None:
        """Give rows that have no times their number in their series, from 1."""
        self.times = pd.Series(self.series).groupby(self.series).cumcount().to_numpy() + 1.0

    def utc_times(self) -> np.ndarray:
        """The times in UTC, or as they are written if the file gives no offsets."""
        return (
            self.known_times
            if self.offsets is None
            else self.known_times - self.offsets.astype("m8[m]")
        )

    def keep(self, rows: np.ndarray) -> None:
        if len(rows) < len(self):
            self.sheet, self.series = self.sheet.only(rows), self.series[rows]
            self.times, self.offsets = (
                each if each is None else each[rows] for each in (self.times, self.offsets)
            )
            self._numbers = {name: numbers[rows] for name, numbers in self._numbers.items()}
            vars(self).pop("time_ranks", None)

    def codes(self, keys: Sequence[str]) -> np.ndarray:
        """A number for each combination of the keys, in the order in which they first come."""
        codes = np.zeros(len(self), np.int32)
        for name in keys:
            own = self.sheet.columns[name].labels.codes
            codes = pd.factorize(codes * np.int64(own.max() + 1) + own)[0] if codes.any() else own
        return codes

    def group_by(self, keys: Sequence[str]) -> None:
        """Assign the rows to series by their keys.

        Labels that differ only in case or spacing are one, unless they share a time.
        """
        if not keys:
            return
        codes = self.codes(keys)
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        parts = [self.sheet.columns[name].labels.take(firsts).head(len(firsts)) for name in keys]
        labels = np.array([" / ".join(each) or "(blank)" for each in zip(*parts, strict=True)])
        merged = pd.factorize(np.array([folded(each) for each in labels], object))[0]
        if merged.max() < codes.max() and self.count_repeats(merged[codes]) <= self.count_repeats(
            codes
        ):
            copies = pd.Index(merged).duplicated()
            self.sheet.repairs.append(f"Taken for other spellings: {listed(labels[copies])}.")
            codes, labels = merged[codes], labels[~copies]
            parts = [list(compress(each, ~copies)) for each in parts]
        self.key_labels = dict(zip(keys, parts, strict=True))
        self.series, self.labels = codes.astype(np.int32), labels.tolist()

    def count_repeats(self, series: np.ndarray) -> int:
        """How many rows have the time of an earlier row of their series."""
        if self.times is None:
            return 0
        slots = series * np.int64(self.time_ranks.max() + 1)
        slots += self.time_ranks
        slots.sort()
        return int(np.count_nonzero(slots[1:] == slots[:-1]))

    @cached_property
    def time_ranks(self) -> np.ndarray:
        """Each row's rank among the distinct times."""
        return np.searchsorted(sorted_distinct(self.utc_times()), self.utc_times()).astype(np.int32)

    def has_numbers(self, names: Sequence[str]) -> np.ndarray:
        """Which rows have a number in any of these columns. With none named, all do."""
        rows = np.full(len(self), not names)
        for name in names:
            rows |= ~np.isnan(self.numbers(name))
        return rows

    def numbers(self, name: str) -> np.ndarray:
        """A column's numbers, with NaN for its other cells."""
        if name not in self._numbers:
            column = self.sheet.columns[name]
            self._numbers[name] = parse_numbers(name, column, self._decimal, self._likely_mark)
        return self._numbers[name]

    def leading_numbers(self, name: str) -> np.ndarray:
        """Enough of a column to compare it with others, with 0 for cells that hold no number."""
        return np.nan_to_num(self.numbers(name)[:ROWS_TO_COMPARE])

    def present(self, name: str) -> np.ndarray:
        numbers = self.numbers(name)
        return numbers[~np.isnan(numbers)]

    def report_words(self, name: str) -> None:
        """Say which cells of a column of numbers held something else."""
        column = self.sheet.columns[name]
        odd = np.flatnonzero(np.isnan(self.numbers(name)) & ~column.where(is_missing))
        if len(odd):
            words = listed((f"“{word}”" for word in column.take(odd).distinct()), 3)
            self.sheet.repairs.append(
                f"In “{name}”, {counted(len(odd), 'cell')} held no number: {words} "
                f"(from line {self.sheet.lines[odd[0]]})."
            )

    @cached_property
    def _likely_mark(self) -> str:
        """The decimal mark that the table as a whole suggests, if any."""
        names = self.sheet.numeric()[:_MOST_COLUMNS_FOR_DECIMAL_MARK]
        sample = [cell for name in names for cell in self.sheet.columns[name].sample]
        if len(proven := decimal_marks(sample)) == 1:
            return proven.pop()
        # Those who put the euro sign last write 4.346 € for over four thousand.
        euros = any(cell.endswith("€") for cell in sample)
        if self.sheet.delimiter in ("", ",") and not euros:
            return "."
        columns = [self.sheet.columns[name] for name in self.sheet.numeric()]
        shapes = {shape for column in columns for shape in column.shapes}
        marks = proven | decimal_marks([*shapes, *self.sheet.left_out])
        marks = marks or {implied_mark(each.sample) for each in columns} - {""}
        return marks.pop() if len(marks) == 1 else ""
