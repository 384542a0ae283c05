"""Cells by shape. A million cells have few shapes, so each is understood once for them all."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

_LONE_ZERO = re.compile(r"0(?<!\d0)(?=[.,])")
_DIGITS_AS_ONES = bytes.maketrans(b"023456789\1", b"1111111110")
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))


class Shapes:
    """In a shape each digit is 1, so “€27,50” is “€11,11”. The 0 of 0.125 stays: it says much."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._text = unicodedata.normalize("NFKC", "\0".join(cells)).replace("\1", " ")
        marked = "0." in self._text or "0," in self._text
        masked = _LONE_ZERO.sub("\1", self._text) if marked else self._text
        masked = masked.encode().translate(_DIGITS_AS_ONES).decode()
        # In most columns of times, all cells have one shape.
        opening = masked[: masked.find("\0") + 1]
        if opening and masked + "\0" == opening * len(cells):
            self.of_cell, self.distinct = np.zeros(len(cells), int), [opening[:-1]]
        else:
            self.of_cell, self.distinct = pd.factorize(np.array(masked.split("\0"), dtype=object))

    def filled(self, templates: dict[int, str]) -> np.ndarray:
        """Each cell's digits, put in order into the digit places of its shape's template."""
        digits = np.frombuffer(self._text.encode().translate(None, _NOT_DIGITS), np.uint8)
        counts = np.array([shape.count("0") + shape.count("1") for shape in self.distinct])
        starts = np.cumsum(counts[self.of_cell]) - counts[self.of_cell]
        numbers = np.full(len(self.of_cell), np.nan)
        rows_of = pd.Series(self.of_cell).groupby(self.of_cell).indices
        for shape, template in templates.items():
            rows = rows_of[shape]
            letters = np.tile(np.frombuffer(template.encode(), np.uint8), (len(rows), 1))
            for order, place in enumerate(re.finditer(r"\d", template)):
                letters[:, place.start()] = digits[starts[rows] + order]
            numbers[rows] = letters.view(f"S{len(template)}")[:, 0].astype(np.float64)
        return numbers
