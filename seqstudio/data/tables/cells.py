"""Text cells in Arrow arrays: a file's rows, and one column of them."""

import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqstudio.core.errors import UserError
from seqstudio.data.grid import Row

SAMPLE_SIZE = 200

_BLOCK_ROWS = 50_000
_MISSING = {"na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing"} | {
    f"#{error}" for error in ("n/a", "nv", "div/0!", "value!", "ref!", "num!", "wert!", "n/d")
}
_DIGITS_AS_ONES = bytes.maketrans(b"023456789", b"111111111")
_WIDE_DIGITS = "０１２３４５６７８９"


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or says that it has no value: NA, ---, #N/A."""
    return not cell.strip("-–—.:?*") or cell.lower() in _MISSING


def shape_of(cell: str) -> str:
    """The cell with 1 for each digit: “€27,50” is “€11,11”. A million cells have few shapes."""
    if not cell.isascii() and any(digit in cell for digit in _WIDE_DIGITS):
        cell = unicodedata.normalize("NFKC", cell)
    return cell.encode().translate(_DIGITS_AS_ONES).decode()


def positions_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """For each code from 0 up, the positions that hold it."""
    order = np.argsort(codes, kind="stable").astype(np.int32)
    return np.split(order, np.cumsum(np.bincount(codes))[:-1])


@cache
def _use_system_allocator() -> None:
    """Replace Arrow's allocator, which reserves a gigabyte of addresses and keeps what is freed."""
    pa.set_memory_pool(pa.system_memory_pool())


class Column:
    """A column of text cells."""

    def __init__(self, cells: "pa.Array | Sequence[str]") -> None:
        _use_system_allocator()
        self.cells = cells if isinstance(cells, pa.Array) else pa.array(cells, pa.string())
        self._shares: dict[Callable[[str], object], float] = {}

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, row: int) -> str:
        return self.cells[row].as_py()

    @staticmethod
    def joined(columns: Sequence["Column"]) -> "Column":
        return Column(pa.concat_arrays([column.cells for column in columns]))

    def take(self, rows: np.ndarray) -> "Column":
        return Column(self.cells.take(rows))

    def head(self, count: int) -> list[str]:
        return self.cells[:count].to_pylist()

    @property
    def empty(self) -> np.ndarray:
        return pc.binary_length(self.cells).to_numpy() == 0

    @cached_property
    def sample(self) -> list[str]:
        """Cells that are not missing, from all along the column."""
        rows = np.linspace(0, len(self) - 1, min(len(self), SAMPLE_SIZE)).astype(int)
        if 2 * self.empty[rows].sum() > len(rows):
            filled = np.flatnonzero(~self.empty)
            rows = filled[:: 1 + len(filled) // SAMPLE_SIZE]
        return [cell for cell in self.cells.take(rows).to_pylist() if not is_missing(cell)]

    def share(self, test: Callable[[str], object]) -> float:
        """How much of the sample passes a test."""
        if test not in self._shares:
            passing = sum(count for cell, count in Counter(self.sample).items() if test(cell))
            self._shares[test] = passing / max(len(self.sample), 1)
        return self._shares[test]

    def is_mostly(self, test: Callable[[str], object]) -> bool:
        return self.share(test) > 0.6

    @cached_property
    def codes(self) -> np.ndarray:
        """A number for each different text, in the order in which they first come."""
        return self.cells.dictionary_encode().indices.to_numpy()

    def distinct(self) -> list[str]:
        """The text of each code."""
        return self.cells.unique().to_pylist()

    def filled_down(self) -> "Column":
        """The column with each empty cell given the text above it, as for merged cells."""
        if not (empty := self.empty).any():
            return self
        return self.take(np.maximum.accumulate(np.where(empty, 0, np.arange(len(self)))))

    @cached_property
    def labels(self) -> "Column":
        """The column, filled down if its cells look merged: no text comes twice running."""
        repeated = (np.diff(self.codes) == 0) & ~self.empty[1:]
        return self if repeated.any() else self.filled_down()

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        """Which cells pass a test of their shape."""
        codes, shapes = self._shapes
        return np.array([bool(test(shape)) for shape in shapes], bool)[codes]

    @property
    def shapes(self) -> list[str]:
        return self._shapes[1]

    def by_shape(
        self, test: Callable[[str], object]
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each shape that passes a test, its rows, and a matrix of their digits."""
        codes, shapes = self._shapes
        starts, data = _buffers(self._narrow)
        for shape, rows in zip(shapes, positions_by_code(codes), strict=False):
            if test(shape):
                offsets = [at for at, byte in enumerate(shape.encode()) if byte == ord("1")]
                row_starts, digits = starts[rows], np.empty((len(offsets), len(rows)), np.uint8)
                for digit, offset in zip(digits, offsets, strict=True):
                    data[offset:].take(row_starts, out=digit)
                digits -= ord("0")
                yield shape, rows, digits.T

    @cached_property
    def _narrow(self) -> pa.Array:
        """The cells, with full-width digits as ordinary ones."""
        # In UTF-8 those start with this byte, which is quicker to look for.
        if _buffers(self.cells)[1].max(initial=0) >= 0xEF:
            wide = pc.match_substring_regex(self.cells, f"[{_WIDE_DIGITS}]")
            return pc.if_else(wide, pc.utf8_normalize(self.cells, "NFKC"), self.cells)
        return self.cells

    @cached_property
    def _shapes(self) -> tuple[np.ndarray, list[str]]:
        codes, known = np.empty(len(self), np.int32), dict[str, int]()
        for row in range(0, len(self), _BLOCK_ROWS):  # So that the column is not copied whole.
            starts, data = _buffers(self._narrow[row : row + _BLOCK_ROWS])
            masked = data[starts[0] : starts[-1]].tobytes().translate(_DIGITS_AS_ONES)
            buffers = map(pa.py_buffer, (starts - starts[0], masked))
            block = pa.StringArray.from_buffers(len(starts) - 1, *buffers).dictionary_encode()
            block_codes = [
                known.setdefault(shape, len(known)) for shape in block.dictionary.to_pylist()
            ]
            codes[row : row + _BLOCK_ROWS] = np.take(block_codes, block.indices)
        return codes.astype(np.min_scalar_type(len(known))), list(known)


def _buffers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each cell starts, and the bytes of them all."""
    _, starts, data = cells.buffers()
    return (
        np.frombuffer(starts, np.int32, len(cells) + 1, 4 * cells.offset),
        np.frombuffer(data or b"", np.uint8),
    )


class Rows:
    """A file's rows, of any widths, with all their cells in one array."""

    def __init__(self) -> None:
        _use_system_allocator()
        self._data, self._widths = bytearray(), array("i")
        self._offsets = array("i", [0, 0])  # An empty cell comes first, for short rows.

    def extend(self, rows: list[Row]) -> None:
        joined = "\0".join(chain.from_iterable([*rows, [""]])).encode()
        if len(self._data) + len(joined) >= 2**31:  # A workbook can use one text many times.
            raise UserError("The cells hold more than 2 GB of text. Use a part of the table.")
        ends = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
        offsets = ends - np.arange(len(ends)) + len(self._data)
        self._offsets.frombytes(offsets.astype(np.int32).tobytes())
        self._data += joined.replace(b"\0", b"")
        self._widths.extend(map(len, rows))

    def __len__(self) -> int:
        return len(self._widths)

    def __getitem__(self, row: int) -> Row:
        return tuple(self._cells.slice(self._starts[row], self._widths[row]).to_pylist())

    @property
    def widths(self) -> np.ndarray:
        return np.frombuffer(self._widths, np.int32)

    def column(self, index: int, rows: np.ndarray) -> Column:
        indices = self._starts[rows] + index
        indices[self.widths[rows] <= index] = 0  # The empty cell.
        return Column(self._cells.take(indices))

    @cached_property
    def _cells(self) -> pa.Array:
        buffers = map(pa.py_buffer, (self._offsets, self._data))
        return pa.StringArray.from_buffers(len(self._offsets) - 1, *buffers)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum(self.widths, dtype=np.int32) - self.widths + 1
