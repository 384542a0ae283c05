"""A sheet's rows of data, with their times and numbers read."""

import re
from collections.abc import Sequence
from functools import cached_property
from unicodedata import normalize

import numpy as np
import pandas as pd

from seqstudio.core.wording import counted, listed
from seqstudio.data.tables.cells import is_missing
from seqstudio.data.tables.numbers import decimal_marks, parse_numbers
from seqstudio.data.tables.sheet import Sheet
from seqstudio.data.tables.spacing import sorted_distinct

_MOST_COLUMNS_FOR_PROOF = 100

ROWS_TO_COMPARE = 20_000


class Records:
    """What a schema is proposed from, and applied to."""

    def __init__(self, sheet: Sheet, decimal: str) -> None:
        self.sheet, self._decimal = sheet, decimal
        self.times: np.ndarray | None = None
        self.offsets: np.ndarray | None = None
        """From UTC, in minutes."""
        self.series = np.zeros(len(sheet.lines), np.int32)
        """The place of each row's series among `labels`."""
        self.labels = [""]
        self._numbers: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.sheet.lines)

    @property
    def timed(self) -> np.ndarray:
        """The times, once rows without any have been numbered."""
        assert self.times is not None
        return self.times

    def number_rows(self) -> None:
        """Give rows that have no times their number in their series, from 1."""
        self.times = pd.Series(self.series).groupby(self.series).cumcount().to_numpy() + 1.0

    def instants(self) -> np.ndarray:
        return self.timed if self.offsets is None else self.timed - self.offsets.astype("m8[m]")

    def keep(self, rows: np.ndarray) -> None:
        if len(rows) < len(self):
            self.sheet, self.series = self.sheet.only(rows), self.series[rows]
            self.times, self.offsets = (
                each if each is None else each[rows] for each in (self.times, self.offsets)
            )
            self._numbers = {name: numbers[rows] for name, numbers in self._numbers.items()}
            vars(self).pop("moments", None)

    def codes(self, keys: Sequence[str]) -> np.ndarray:
        """A number for each combination of the keys, in the order in which they first come."""
        codes = np.zeros(len(self), np.int32)
        for name in keys:
            own = self.sheet.columns[name].labels.codes
            codes = pd.factorize(codes * np.int64(own.max() + 1) + own)[0] if codes.any() else own
        return codes

    def group_by(self, keys: Sequence[str]) -> None:
        """Labels that differ only in case or spacing are one, unless they share a time."""
        if not keys:
            return
        codes = self.codes(keys)
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        parts = (self.sheet.columns[name].labels.take(firsts).head(len(firsts)) for name in keys)
        labels = np.array([" / ".join(each) or "(blank)" for each in zip(*parts, strict=True)])
        folded = [
            re.sub(r"\.?( /|$)|\s", "", normalize("NFKC", each).casefold()) for each in labels
        ]
        merged = pd.factorize(np.array(folded, object))[0]
        if merged.max() < codes.max() and self.repeats(merged[codes]) <= self.repeats(codes):
            copies = pd.Index(merged).duplicated()
            self.sheet.repairs.append(f"Taken for other spellings: {listed(labels[copies])}.")
            codes, labels = merged[codes], labels[~copies]
        self.series, self.labels = codes.astype(np.int32), labels.tolist()

    def repeats(self, series: np.ndarray) -> int:
        """How many rows have the time of an earlier row of their series."""
        if self.times is None:
            return 0
        places = series * np.int64(self.moments.max() + 1)
        places += self.moments
        places.sort()
        return int(np.count_nonzero(places[1:] == places[:-1]))

    @cached_property
    def moments(self) -> np.ndarray:
        """Each row's rank among the different instants."""
        return np.searchsorted(sorted_distinct(self.instants()), self.instants()).astype(np.int32)

    def measured(self, names: Sequence[str]) -> np.ndarray:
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

    def first_numbers(self, name: str) -> np.ndarray:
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
        names = self.sheet.numeric()[:_MOST_COLUMNS_FOR_PROOF]
        sample = [cell for name in names for cell in self.sheet.columns[name].sample]
        if len(proven := decimal_marks(sample)) == 1:
            return proven.pop()
        # Those who put the euro sign last write 4.346 € for over four thousand.
        euros = any(cell.endswith("€") for cell in sample)
        return "." if self.sheet.delimiter in ("", ",") and not euros else ""
