"""Numbers as any locale writes them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa

from seqstudio.core.errors import Question, UserError
from seqstudio.data.tables.cells import Column, shape_of
from seqstudio.data.tables.keywords import currency_codes

DECIMAL_MARKS = {"auto": "", "point": ".", "comma": ","}
"""By the value of the “decimal” setting."""

_CURRENCY_WORD = re.compile(r"[A-Z]{0,2}¤|kr\.?|zł|Kč|Rs\.?|Ft|Fr\.|руб\.?|[円元원]")
_UNIT = re.compile(r"[%％]|°[CF]?|kg|[kM]Wh?|km|mm")
# Statistics offices and weather services flag provisional and estimated values.
_FLAG = re.compile(r"(?<=[\d%])(?:\s*[*#†¹²³]+| [bdeprsu]{1,3}| ?\([a-zA-Z]\))$")
_SIDE = re.compile(r"(?:(?<=\d)| )((?i:cr|dr)|(?<=,\d\d )[SH])\.?$")  # Credit or debit.
_GROUP_MARK = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|^'")
_DIGITS = r"\d{1,3}(?:,\d{2,3})*,\d{3}(?:\.\d*)?|\d{1,3}(?:\.\d{3})+(?:,\d*)?|\d+[.,]?\d*|[.,]\d+"
_NUMBER = re.compile(
    rf"(?P<sign>[-+(]?)\s*(?P<before>[^\d\s()+,.-]*\.??)\s*(?P<later_sign>[-(]?)\s*"
    rf"(?P<digits>(?:{_DIGITS})(?:[eE][-+]?\d+)?)(?P<multiple>[kKMB](?![A-Za-zč]))?\s*"
    r"(?P<after>[^\d\s()-]*)\s*(?P<close>[-)]?)",
    re.ASCII,
)
_ACCOUNTANTS_ZERO = re.compile(r"¤\s*-|-\s*¤")
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_OTHER_MARK = {".": ",", ",": "."}
_LONGEST = 60


class _Numeral(NamedTuple):
    factor: float
    digits: str
    """With their marks."""
    is_money: bool


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with or without a currency, a unit or a flag."""
    return _parse_numeral(shape_of(cell)) is not None


def is_money(cell: str) -> bool:
    """Whether a cell holds a number with a currency, or marked as a credit or a debit."""
    numeral = _parse_numeral(shape_of(cell))
    return numeral is not None and numeral.is_money


def is_flagged(cell: str) -> bool:
    """Whether a cell holds a number with a footnote mark, such as 12.5p or 340*."""
    return bool(_FLAG.search(cell)) and is_number(cell)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these cells prove to be decimal marks."""
    # A zero before the mark is kept, since 0.125 says more than 1.125.
    shapes = {cell if cell.lstrip("-")[:2] in ("0.", "0,") else shape_of(cell) for cell in cells}
    return {_proven_mark(numeral.digits) for numeral in map(_parse_numeral, shapes) if numeral} - {
        ""
    }


def implied_mark(cells: Sequence[str]) -> str:
    """The decimal mark of a column whose whole numbers run on into the thousands, if they do."""
    digits = [numeral.digits for numeral in map(_parse_numeral, cells) if numeral]
    ambiguous = list(filter(_AMBIGUOUS.fullmatch, digits))
    largest_bare = max((int(each) for each in digits if each.isdigit()), default=0)
    if ambiguous and _runs_into_thousands(largest_bare, min(int(each[:-4]) for each in ambiguous)):
        return _OTHER_MARK[ambiguous[0][-4]]
    return ""


def parse_numbers(name: str, cells: Column | Sequence[str], given: str, likely: str) -> np.ndarray:
    """Read a column, with NaN for all that is not a number.

    The decimal mark is `given` if there is one, then what the column proves, then `likely`.
    """
    column = cells if isinstance(cells, Column) else Column(cells)
    numbers, ambiguous, proven, largest_bare = np.full(len(column), np.nan), [], set(), 0.0
    for shape, rows, digits in column.by_shape(_parse_numeral):
        numeral = _parse_numeral(shape)
        assert numeral
        if _AMBIGUOUS.fullmatch(numeral.digits):
            ambiguous.append((numeral, rows, digits))
            proven.add("" if digits[:, 0].all() else numeral.digits[-4])
            continue
        proven.add(mark := _proven_mark(numeral.digits))
        numbers[rows] = _values(numeral, digits, mark or ".")
        if numeral.digits.isdigit():
            largest_bare = max(largest_bare, np.abs(numbers[rows]).max())
    proven.discard("")
    marks = proven or {likely}
    mark = given or (next(iter(marks)) if len(marks) == 1 else "")
    if ambiguous and not mark:
        numeral, _, digits = ambiguous[0]
        written = numeral.digits[-4]
        least = min(np.abs(_values(own, each, written)).min() for own, _, each in ambiguous)
        if proven or not _runs_into_thousands(largest_bare, least):
            _ask_for_mark(name, "".join(map(str, digits[0])), written)
        mark = _OTHER_MARK[written]
    for numeral, rows, digits in ambiguous:
        numbers[rows] = _values(numeral, digits, mark if digits[:, 0].all() else numeral.digits[-4])
    # On a card statement only the credits are marked, and they go against the rest.
    credit = column.where(lambda shape: shape.lower().endswith("cr"))
    if credit.any() and credit.mean() < 0.5 and not (numbers < 0).any():
        numbers[credit] *= -1
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def _runs_into_thousands(largest_bare: float, least_marked: float) -> bool:
    """Beside 987, 1.012 is a thousand and twelve. Beside 1, it could be either."""
    return 10 * int(least_marked) < largest_bare < 1000


def _values(numeral: _Numeral, digits: np.ndarray, mark: str) -> np.ndarray:
    """Put each row of digits into the numeral, written plainly, and let Arrow read that."""
    plain = numeral.digits.replace(_OTHER_MARK[mark], "").replace(mark, ".") or "0"
    letters = np.tile(np.frombuffer(plain.encode(), np.uint8), (len(digits), 1))
    letters[:, [at for at, letter in enumerate(plain) if letter == "1"]] = digits + ord("0")
    texts = pa.Array.from_buffers(pa.binary(len(plain)), len(digits), [None, pa.py_buffer(letters)])
    return numeral.factor * texts.cast(pa.binary()).cast(pa.float64()).to_numpy()


@lru_cache(maxsize=10_000)
def _parse_numeral(cell: str) -> _Numeral | None:
    if len(cell) > _LONGEST:
        return None
    text = "".join("¤" if unicodedata.category(each) == "Sc" else each for each in cell)
    text = _GROUP_MARK.sub("", _FLAG.sub("", re.sub("[−–▲△]", "-", " ".join(text.split()))))
    if (side := _SIDE.search(text)) and (amount := _parse_numeral(text[: side.start()])):
        factor = -amount.factor if side[1].lower() in ("dr", "s") else amount.factor
        return _Numeral(factor, amount.digits, True)
    if _ACCOUNTANTS_ZERO.fullmatch(text):
        return _Numeral(0, "", True)
    if not (found := _NUMBER.fullmatch(text)):
        return None
    signs = found["sign"] + found["later_sign"] + found["close"]
    words = [word for word in (found["before"], found["after"]) if word]
    money = [word for word in words if word in currency_codes() or _CURRENCY_WORD.fullmatch(word)]
    words_fit = all(word in money or _UNIT.fullmatch(word) for word in words)
    if signs not in ("", "+", "-", "()") or not words_fit:
        return None
    sign = 1 if signs in ("", "+") else -1
    return _Numeral(sign * _MULTIPLES.get(found["multiple"], 1), found["digits"], bool(money))


def _proven_mark(digits: str) -> str:
    last = max(digits.rfind("."), digits.rfind(","))
    if last < 0 or _AMBIGUOUS.fullmatch(digits):
        return ""
    mark = digits[last]
    return _OTHER_MARK[mark] if digits.count(mark) > 1 else mark


def _ask_for_mark(name: str, thousands: str, mark: str) -> NoReturn:
    decimal = f"about {int(thousands) / 1000:.1f}"
    point, comma = (decimal, thousands) if mark == "." else (thousands, decimal)
    raise UserError(
        f"In “{name}”, {thousands[:-3]}{mark}{thousands[-3:]} could be {thousands} or {decimal}. "
        "Say which the decimal mark is.",
        Question("decimal", {"point": f"Point: {point}", "comma": f"Comma: {comma}"}),
    )
