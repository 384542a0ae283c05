"""A plan's track record: its earlier forecasts and overrides, against what then happened."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from seqstudio.core.wording import counted
from seqstudio.data.export import Row


@dataclass(frozen=True)
class Outcome:
    """What one earlier forecast expected of a period, and what happened."""

    series: str
    issued: str
    """The last period of the data that the forecast was made with."""
    period: str
    model: float
    plan: float
    """With the scenario and the overrides, like the band."""
    lo80: float
    hi80: float
    actual: float

    @property
    def miss(self) -> float:
        """Above zero if the plan was too high."""
        return self.plan - self.actual

    @property
    def in_band(self) -> bool:
        return self.lo80 <= self.actual <= self.hi80


@dataclass(frozen=True)
class OverrideOutcome:
    """An override of a period that has passed, beside the model's figure that it replaced."""

    series: str
    period: str
    note: str
    model: float
    override: float
    actual: float

    @property
    def gain(self) -> float:
        """How much nearer to what happened it was than the model."""
        return abs(self.model - self.actual) - abs(self.override - self.actual)

    @property
    def verdict(self) -> str:
        return "Helped" if self.gain > 0 else "Hurt" if self.gain < 0 else "No difference"


@dataclass(frozen=True)
class TrackRecord:
    """Earlier forecasts and overrides against what happened. False if it has neither."""

    outcomes: Sequence[Outcome] = ()
    overrides: Sequence[OverrideOutcome] = ()

    def __bool__(self) -> bool:
        return bool(self.outcomes or self.overrides)

    def summary(self) -> str:
        """How it went, in a few plain sentences."""
        inside = sum(each.in_band for each in self.outcomes)
        return f"{inside:,} of {counted(len(self.outcomes), 'outcome')} lay in the 80% band."

    def rows(self) -> Iterator[Row]:
        """Headings for people, and a row for each outcome."""
        yield "Series", "Period", "Data up to", "Model", "Plan", "Actual", "Miss", "In 80% band"
        for each in self.outcomes:
            numbers = each.model, each.plan, each.actual, each.miss
            yield each.series, each.period, each.issued, *numbers, "Yes" if each.in_band else "No"

    def override_rows(self) -> Iterator[Row]:
        """Headings for people, and a row for each override."""
        yield "Series", "Period", "Model", "Override", "Actual", "Result", "Note"
        for each in self.overrides:
            numbers = each.model, each.override, each.actual
            yield each.series, each.period, *numbers, each.verdict, each.note
