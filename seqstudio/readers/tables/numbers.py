"""Numbers as any locale writes them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NoReturn

import numpy as np

from seqstudio.core.errors import Question, UserError
from seqstudio.readers.tables.shapes import Shapes

MISSING = frozenset(
    {
        "",
        "-",
        "--",
        "–",
        "—",
        ".",
        "..",
        ":",
        "?",
        "na",
        "n/a",
        "n.a.",
        "nan",
        "null",
        "none",
        "nil",
    }
    | {"missing", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#wert!", "#n/d"}
)

_UNITS = (
    r"[$€£¥₹₽₩₺₪฿₫₴₦₱円元%]|[A-Z]{1,2}\$|kr\.?|zł|Kč|Rs\.?|Ft|Fr\.|°[CF]?"
    r"|USD|EUR|GBP|CHF|JPY|SEK|NOK|DKK|PLN|INR|CAD|AUD|NZD|CNY|BRL|MXN|ZAR|CZK|HUF"
    r"|(?<=[\d ])(?:kg|[kM]Wh?|km|mm)$"
    r"|(?<=\d )[bdepu]{1,2}$"  # Statistics offices flag provisional and estimated values.
)
_DECORATION = re.compile(rf"{_UNITS}|(?<=\d)[\s'’](?=\d{{3}}(?!\d))|^'")
_DIGITS = r"\d{1,3}(?:,\d{2,3})*,\d{3}(?:\.\d*)?|\d{1,3}(?:\.\d{3})+(?:,\d*)?|\d+[.,]?\d*|[.,]\d+"
_NUMBER = re.compile(rf"([-+(]?)\s*((?:{_DIGITS})(?:[eE][-+]?\d+)?)([kKMB]?)\s*([-)]?)", re.ASCII)
_ACCOUNTANTS_ZERO = re.compile(r"[$€£¥]\s*-|-\s*[$€£¥]")
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_OTHER = {".": ",", ",": "."}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    return _split(cell) is not None


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells prove to be decimal marks."""
    return {mark for cell in cells if (parts := _split(cell)) and (mark := _proof(parts[1]))}


def parse_numbers(name: str, cells: Sequence[str], told: str, likely: str) -> np.ndarray:
    """Read a column, with NaN for all that is not a number.

    The decimal mark is `told` if there is one, then what the column proves, then `likely`.
    """
    numbers = None
    if (told or likely) == ".":
        with suppress(ValueError):  # Most large files are written by programs, in this one form.
            numbers = np.array([float(cell or "nan") for cell in cells])
    if numbers is None:
        numbers = _by_shape(name, cells, told, likely)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _by_shape(name: str, cells: Sequence[str], told: str, likely: str) -> np.ndarray:
    shapes = Shapes(cells)
    parts = {
        index: split for index, shape in enumerate(shapes.distinct) if (split := _split(shape))
    }

    factors = np.array([parts.get(i, (1.0, ""))[0] for i in range(len(shapes.distinct))])
    factors = factors[shapes.of_cell]

    def read(mark: str) -> np.ndarray:
        def plain(digits: str) -> str:
            decimal = _proof(digits) or mark
            return digits.replace(_OTHER[decimal], "").replace(decimal, ".")

        sizes = shapes.filled({i: plain(digits) for i, (_, digits) in parts.items() if digits})
        return np.where(factors == 0, 0, factors * sizes)

    def rows_like(test: Callable[[str], object]) -> np.ndarray:
        return np.isin(shapes.of_cell, [index for index in parts if test(parts[index][1])])

    proven = {_proof(digits) for _, digits in parts.values()} - {""}
    mark = told or (next(iter(proven)) if len(proven) == 1 else "" if proven else likely)
    if not mark and (unsure := rows_like(_EITHER_WAY.fullmatch)).any():
        _, example = _split(cells[int(unsure.argmax())]) or (1, "")
        # Beside 987, 1.012 is a thousand and twelve. Beside 1, it could be either.
        sizes = np.abs(read(example[-4]))
        largest_bare = sizes[rows_like(str.isdigit)].max(initial=0)
        if proven or not 10 * int(sizes[unsure].min()) < largest_bare < 1000:
            _ask(name, example)
        mark = _OTHER[example[-4]]
    return read(mark or ".")


def _split(cell: str) -> tuple[float, str] | None:
    """What to multiply by, and the digits with their marks."""
    if _PLAIN.fullmatch(cell):
        return (-1.0, cell[1:]) if cell[0] == "-" else (1.0, cell)
    plain = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    if _ACCOUNTANTS_ZERO.fullmatch(plain):
        return 0.0, ""
    found = _NUMBER.fullmatch(_DECORATION.sub("", plain).strip())
    if not found or (found[1] == "(") != (found[4] == ")"):
        return None
    sign = -1.0 if found[1] in ("-", "(") or found[4] else 1.0
    return sign * _MULTIPLES.get(found[3], 1), found[2]


def _proof(digits: str) -> str:
    last = max(digits.rfind("."), digits.rfind(","))
    if last < 0 or _EITHER_WAY.fullmatch(digits):
        return ""
    mark = digits[last]
    return _OTHER[mark] if digits.count(mark) > 1 else mark


def _ask(name: str, example: str) -> NoReturn:
    thousands, decimal = (
        f"{example[:-4]}{example[-3:]}",
        f"about {float(example.replace(',', '.')):.1f}",
    )
    point, comma = (decimal, thousands) if "." in example else (thousands, decimal)
    raise UserError(
        f"In “{name}”, {example} could be {thousands} or {decimal}. Say which the decimal mark is.",
        Question("decimal", {"point": f"Point: {point}", "comma": f"Comma: {comma}"}),
    )
