"""A driver's future values as text, and what is typed or pasted over them as changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted
from seqstudio.data.tables import keywords
from seqstudio.tasks.forecast.effects import DriverEffect
from seqstudio.tasks.forecast.planning.scenario_edits import Change
from seqstudio.ui.panels.forecast.entry import clipboard_cells, decimals_for, typed_number, written


class Place(NamedTuple):
    """A cell of the grid of drivers."""

    row: int
    step: int


@dataclass(frozen=True, eq=False)
class DriverRow:
    """One driver of a series or a total, with its values in the scenario on show."""

    effect: DriverEffect
    values: np.ndarray
    is_total: bool
    """If so, the values are averages over its series."""

    @cached_property
    def changed(self) -> np.ndarray:
        return ~np.isclose(self.values, self.effect.planned, 1e-9, 1e-12, equal_nan=True)

    @property
    def is_price(self) -> bool:
        return not self.effect.is_flag and bool(keywords.PRICE.search(self.effect.name))

    @property
    def takes_percent(self) -> bool:
        return self.effect.editable and not self.effect.is_flag

    def text(self, step: int) -> str:
        return self._written(self.values[step])

    def base_text(self, step: int) -> str:
        return self._written(self.effect.planned[step])

    def exported(self, step: int) -> str:
        """As a spreadsheet takes it: a plain number, also for yes and no."""
        value = self.values[step]
        return written(value, 6 if self.effect.is_flag and value % 1 else self._decimals, False)

    def entered(self, step: int, time: str, text: str, pasted: bool) -> Change | None:
        """The change that a text asks for. With no text, the value goes back to the table's."""
        if not (text := text.strip()):
            return Change(self.effect.name, time, "reset")
        if self.effect.is_flag:
            return self.set_to(step, time, self._flag(text))
        current = float(self.values[step])
        in_percent = not self.is_price and bool(keywords.PERCENT.search(self.effect.name))
        is_signed = bool((self.effect.planned < 0).any())
        value = typed_number(text, current, pasted or is_signed, in_percent)
        if text.endswith("%") and text[0] in "+-−–" and current > 0:
            return self.scaled(time, value / current)
        return self.set_to(step, time, value)

    def set_to(self, step: int, time: str, value: float) -> Change | None:
        if self.is_price and value <= 0:
            raise UserError(f"“{self.effect.name}” must be more than zero.")
        current = self.values[step]
        if self.is_total and self.is_price and current > 0:
            # Products differ in price, so each moves in step with their average.
            return self.scaled(time, value / current)
        if not self.is_total and np.isclose(value, self.effect.planned[step], 1e-9, 1e-12):
            return Change(self.effect.name, time, "reset")
        return Change(self.effect.name, time, "set", float(value))

    def scaled(self, time: str, factor: float) -> Change | None:
        if self.is_price and factor <= 0:
            raise UserError(f"“{self.effect.name}” must be more than zero.")
        return None if factor == 1 else Change(self.effect.name, time, "scale", float(factor))

    @cached_property
    def _decimals(self) -> int:
        both = np.concatenate([self.values, self.effect.planned])
        if not (both % 1).any():
            return 0
        return max(decimals_for(both), 2 if self.is_price else 1)

    def _written(self, value: float) -> str:
        if not self.effect.is_flag:
            return written(value, self._decimals)
        return {0.0: "No", 1.0: "Yes"}.get(value, f"{value:.0%}")

    def _flag(self, text: str) -> float:
        """Yes or no, or for what share of the step or of the series it is on."""
        if text.casefold() in keywords.YES | keywords.NO:
            return float(text.casefold() in keywords.YES)
        advice = f"“{self.effect.name}” is on or off. Type yes or no, 1 or 0, or a share like 50%."
        try:
            share = typed_number(text, 0, pasted=True, is_share=True) / (100 if "%" in text else 1)
        except UserError as error:
            raise UserError(advice) from error
        if not 0 <= share <= 1:
            raise UserError(advice)
        return share


def pasted_cells(
    text: str, rows: Sequence[DriverRow], selected: Sequence[Place], steps: int
) -> dict[Place, str]:
    """Where pasted cells go. One fills the selection, and a block starts at its first cell.

    In most tables time runs down, so a block that only fits on its side is turned. Lines that
    start with a driver's name go to that driver. Empty cells leave theirs as they are.
    """
    cells, (top, left) = clipboard_cells(text), selected[0] if selected else Place(0, 0)
    if len(cells) == len(cells[0]) == 1:
        return dict.fromkeys(selected or [Place(top, left)], cells[0][0])
    width = max(map(len, cells))
    across = [[*line, *[""] * (width - len(line))] for line in cells]
    down = [list(line) for line in zip(*across, strict=True)]
    names = {row.effect.name.casefold(): at for at, row in enumerate(rows)}
    readings = [
        {names[line[0].casefold()]: line[1:] for line in lines if line[0].casefold() in names}
        for lines in (down, across)
    ]
    if not any(readings):
        readings = [dict(enumerate(lines, top)) for lines in (across, down)]
    for lines in filter(None, readings):
        if max(lines) < len(rows) and left + max(map(len, lines.values())) <= steps:
            return {
                Place(row, step): cell
                for row, line in lines.items()
                for step, cell in enumerate(line, left)
                if cell
            }
    raise UserError(
        f"The clipboard has {len(across):,} by {width:,} cells, and from here there is room for "
        f"{counted(len(rows) - top, 'driver')} by {counted(steps - left, 'step')}."
    )
