"""Named columns of text cells: what the first step of reading a table gives."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.wording import listed
from seqstudio.data.tables.cells import Column
from seqstudio.data.tables.numbers import is_number

TOTAL = re.compile(
    r"(grand |sub-?|overall )?(totals?|totale|totaal|sum|summe|zwischensumme|gesamt\w*|insgesamt"
    r"|average|avg|mean|mittelwert)\b.*|.*\b(sub)?totals?:?|итого|всего|合計|合计|总计",
    re.IGNORECASE,
)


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

    def only(self, rows: np.ndarray) -> "Sheet":
        if len(rows) == len(self.lines):
            return self
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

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
    return bool(re.fullmatch(r"Column \d+", name))
