"""A plan: all that the user chose and typed. Times are labels, so that it outlasts a refresh."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

ALL = "All"
Per = Literal["step", "day", "week", "month", "quarter", "year"]
PERIODS: tuple[Per, ...] = get_args(Per)


class Node(NamedTuple):
    """A series or a total: a column of values, and each key's value, or None if summed over."""

    column: str
    keys: tuple[str | None, ...] = ()

    @property
    def is_total(self) -> bool:
        return None in self.keys

    def holds(self, other: "Node") -> bool:
        """Whether `other` is this, or a part of it."""
        if self.column != other.column or len(self.keys) != len(other.keys):
            return False
        return all(own in (None, key) for own, key in zip(self.keys, other.keys, strict=True))


@dataclass(frozen=True)
class Mark:
    """History from `first` to `last` that is not typical or, against the model's view, is."""

    node: Node
    """On a total, it holds for each of its series."""
    first: str
    last: str
    typical: bool = False
    note: str = ""


@dataclass(frozen=True)
class Override:
    """The user's own figure for the steps from `first` to `last` together."""

    node: Node
    first: str
    last: str
    value: float
    note: str = ""
    change: float | None = None
    """If it was typed as a percentage, the share that it adds to the steps still to come, as the
    scenario and narrower overrides leave them. `value` is then only what it once came to."""


@dataclass(frozen=True)
class DriverEdit:
    """A driver's value at one future step. On a total, it holds for each of its series."""

    node: Node
    driver: str
    time: str
    value: float
    relative: bool = False
    """Whether `value` multiplies each series' own: 1.1 raises every price by a tenth."""


@dataclass(frozen=True)
class Scenario:
    """A named set of changes to the drivers. Of two edits to one value, the later holds."""

    name: str
    edits: tuple[DriverEdit, ...] = ()


class Move(NamedTuple):
    """A series or total that has another name now. Its earlier forecasts count as the new one's."""

    old: Node
    new: Node


@dataclass(frozen=True)
class Plan:
    """The document. Each edit makes a new one, so undo is going back to the one before."""

    name: str
    sources: tuple[str, ...] = ()
    """The paths of its files."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """How they are read, and the horizon."""
    model: str = "auto"
    totals: bool = True
    marks: tuple[Mark, ...] = ()
    overrides: tuple[Override, ...] = ()
    """They hold in every scenario."""
    scenarios: tuple[Scenario, ...] = ()
    scenario: str = ""
    """The name of the one in use. Empty for the drivers as the table has them."""
    confirmed: tuple[Mark, ...] = ()
    """The assumed endings that the user found right. Unlike `marks`, they change no figure."""
    moves: tuple[Move, ...] = ()
    """In the order that they were made."""

    @property
    def edits(self) -> tuple[DriverEdit, ...]:
        """Those of the scenario in use."""
        return self.edits_of(self.scenario)

    def edits_of(self, scenario: str) -> tuple[DriverEdit, ...]:
        return next((each.edits for each in self.scenarios if each.name == scenario), ())
