"""Numbers as any locale writes them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from seqstudio.core.errors import Question, UserError

MISSING = frozenset(
    {"", "-", "--", "–", "—", ".", "..", "?", "na", "n/a", "n.a.", "nan", "null", "none", "nil"}
    | {"missing", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!"}
)

_UNITS = r"[$€£¥₹₽₩%]|[A-Z]{1,2}\$|USD|EUR|GBP|CHF|JPY|SEK|NOK|DKK|PLN|INR|CAD|AUD|kr\.?|zł|Kč"
_DECORATION = re.compile(rf"{_UNITS}|(?<=\d)[\s'’](?=\d{{3}}(?!\d))|^'")
_DIGITS = r"\d{1,3}(?:,\d{2,3})*,\d{3}(?:\.\d*)?|\d{1,3}(?:\.\d{3})+(?:,\d*)?|\d+[.,]?\d*|[.,]\d+"
_NUMBER = re.compile(rf"([-+(]?)\s*((?:{_DIGITS})(?:[eE][-+]?\d+)?)\s*([-)]?)")
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?")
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
    distinct = dict.fromkeys(cells)
    parts = {cell: split for cell in distinct if (split := _split(cell))}
    digits = [digits for _, digits in parts.values()]
    proven = set(map(_proof, digits)) - {""}
    mark = told or (next(iter(proven)) if len(proven) == 1 else "")
    if not mark and (open_case := next(filter(_EITHER_WAY.fullmatch, digits), None)):
        mark = ("" if proven else likely or _mark_by_size(digits, open_case)) or _ask(
            name, open_case
        )

    def value(sign: float, digits: str) -> float:
        decimal = _proof(digits) or mark or "."
        return sign * float(digits.replace(_OTHER[decimal], "").replace(decimal, "."))

    values = {cell: value(*split) for cell, split in parts.items()}
    numbers = np.array([values.get(cell, np.nan) for cell in cells], np.float64)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _split(cell: str) -> tuple[float, str] | None:
    """The sign, and the digits with their marks."""
    if _PLAIN.fullmatch(cell):
        return (-1.0, cell[1:]) if cell[0] == "-" else (1.0, cell)
    plain = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    found = _NUMBER.fullmatch(_DECORATION.sub("", plain).strip())
    if not found or (found[1] == "(") != (found[3] == ")"):
        return None
    return (-1.0 if found[1] in ("-", "(") or found[3] else 1.0), found[2]


def _proof(digits: str) -> str:
    last = max(digits.rfind("."), digits.rfind(","))
    if last < 0 or _EITHER_WAY.fullmatch(digits):
        return ""
    mark = digits[last]
    return _OTHER[mark] if digits.count(mark) > 1 else mark


def _mark_by_size(digits: Sequence[str], example: str) -> str:
    """Beside 987, 1.012 is a thousand and twelve. Beside 1, it could be either."""
    bare = [int(each) for each in digits if each.isdigit()]
    marked = [int(each[:-4]) for each in digits if _EITHER_WAY.fullmatch(each)]
    return _OTHER[example[-4]] if bare and 10 * min(marked) < max(bare) < 1000 else ""


def _ask(name: str, example: str) -> str:
    thousands, decimal = (
        f"{example[:-4]}{example[-3:]}",
        f"about {float(example.replace(',', '.')):.1f}",
    )
    point, comma = (decimal, thousands) if "." in example else (thousands, decimal)
    raise UserError(
        f"In “{name}”, {example} could be {thousands} or {decimal}. Say which the decimal mark is.",
        Question("decimal", {"point": f"Point: {point}", "comma": f"Comma: {comma}"}),
    )
