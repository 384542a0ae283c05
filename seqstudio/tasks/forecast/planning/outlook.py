"""What a report says of one series or total: its headline, its table and its chart's points."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from seqstudio.core.wording import figure
from seqstudio.data.tables.calendars import Steps
from seqstudio.data.tables.keys import WHOLE
from seqstudio.data.tables.series import Series
from seqstudio.tasks.forecast.planning.figures import Figures, PlanForecast
from seqstudio.tasks.forecast.planning.periods import (
    Periods,
    periods_between,
    possible_periods,
)
from seqstudio.tasks.forecast.planning.plan import Node, Per
from seqstudio.tasks.forecast.planning.rows import unique_name
from seqstudio.tasks.forecast.results import HI80, LO80, POINT, Anomaly, Forecast
from seqstudio.tasks.forecast.wording import span_title, step_noun

COVERING_RANGE = (
    "The range covers both the model’s own range and that range moved to the figures set by hand."
)

# Headings that read well after a number: "61,200 units".
_COUNTED = frozenset(
    [
        "bookings",
        "calls",
        "cases",
        "customers",
        "downloads",
        "guests",
        "items",
        "orders",
        "passengers",
        "pieces",
        "sessions",
        "tickets",
        "trips",
        "units",
        "users",
        "visitors",
        "visits",
    ]
)
_VERBS = {"amount": "total", "reading": "average", "stock": "stand at", "running total": "reach"}
_MOST_AHEAD, _LEAST_PAST, _MOST_PAST = 400, 36, 500
_AXIS_CHARACTERS, _MOST_LABELS = 90, 8
_VISIBLE_SHARE, _MOST_DECIMALS = 0.05, 9
_NAMED_BY = "step", "day", "month"
_CYCLES = {"day": 7, "week": 52, "month": 12, "quarter": 4, "year": 1}


class Share(float):
    """A fraction, shown in percent."""


class Change(Share):
    """A relative difference, shown in percent with its sign."""


class Percent(float):
    """A value of a series that is in percent."""

    @property
    def text(self) -> str:
        return f"{self:z.{row_decimals([float(self)], 1)}f}%"


class Points(Percent):
    """A difference between two shares, in percentage points."""

    @property
    def text(self) -> str:
        return f"{self:+.1f} points" if round(self, 1) else "0.0 points"


class Time(NamedTuple):
    """A period: a date in a workbook, and a title on a page."""

    label: str
    title: str


Value = str | float | Time | None


def change(value: float, before: float) -> Change | None:
    """The relative difference, where that means something."""
    return Change(value / before - 1) if before > 0 and value >= 0 else None


def percent_change(share: float) -> str:
    """An override's percentage, as it would be typed: "+10%", "-2.5%"."""
    return f"{100 * share:+z,.1f}".removesuffix(".0") + "%"


def anomaly_means(anomaly: Anomaly) -> tuple[float, float]:
    """The mean of an unusual run's values, or NaN if it has none, and of those expected."""
    known = ~np.isnan(anomaly.values)
    if not known.any():
        return np.nan, float(anomaly.expected.mean())
    return float(anomaly.values[known].mean()), float(anomaly.expected[known].mean())


def in_percent(series: Series) -> bool:
    """Whether a series is a share that runs up to 100."""
    return series.kind == "reading" and series.bounds[1] == 100


def measured(series: Series, value: float) -> float:
    """A figure of a series, as a cell that keeps a share's % sign."""
    return Percent(value) if in_percent(series) else value


def change_in(series: Series, value: float, before: float) -> Change | Points | None:
    """The change in a series' figure: in points for a share, and otherwise relative."""
    if series.kind == "reading" and math.isfinite(top := series.bounds[1]):
        return None if math.isnan(before) else Points(100 * (value - before) / top)
    return change(value, before)


def table_decimals(rows: Iterable[Iterable[Value]]) -> int:
    """The decimals that show three digits of a table's largest number."""
    cells = (cell for row in rows for cell in row if not isinstance(cell, Share | Percent))
    sizes = (abs(cell) for cell in cells if isinstance(cell, int | float) and math.isfinite(cell))
    size = max(sizes, default=0)
    return min(max(2 - math.floor(math.log10(size)), 0), _MOST_DECIMALS) if size else 0


def row_decimals(row: Iterable[Value], usual: int) -> int:
    """The table's usual decimals, or more where those would leave this row under two digits."""
    return max(usual, table_decimals([row]) - 1)


def shared_decimals(rows: Iterable[Sequence[float]]) -> int:
    """The decimals for rows that must all have the same.

    They show three digits of the largest row and two of a typical one. A row under 1 gets one.
    """
    needed = sorted(table_decimals([row]) for row in rows if any(row)) or [0]
    typical = needed[len(needed) // 2]
    return max(needed[0], typical - 1, min(needed[-1] - 2, 1))


def tick_decimals(step: float) -> int:
    """The decimals of an axis with round values this far apart."""
    return max(-math.floor(math.log10(step) + 1e-9), 0)


def compared(difference: float) -> str:
    """A relative difference, or one in points, in words to go before what it is compared with."""
    if isinstance(difference, Points):
        way = "more" if difference > 0 else "less"
        size = f"{abs(difference):.1f} points"
        return f"{size} {way} than" if round(difference, 1) else "about the same as"
    if abs(difference) < 0.005:
        return "about the same as"
    return f"{abs(difference):,.0%} {'more' if difference > 0 else 'less'} than"


@dataclass(frozen=True, eq=False)
class Curves:
    """A chart's points, with an entry for each period in every field. NaN where there is none."""

    times: list[Time]
    actual: np.ndarray
    plan: np.ndarray
    low: np.ndarray
    high: np.ndarray
    model: np.ndarray
    """Only where the plan differs from it somewhere."""
    set_aside: np.ndarray
    """What happened, in periods with values that the forecast did not learn from."""
    cycle: int
    """How many periods make a day, a week or a year."""

    @property
    def first_ahead(self) -> int:
        return int(np.argmax(~np.isnan(self.plan)))

    @property
    def stride(self) -> int:
        """The periods between two labels of the time axis: a part or a multiple of the cycle."""
        most = min(_AXIS_CHARACTERS // len(self.times[0].title), _MOST_LABELS)
        rough = math.ceil(len(self.times) / most)
        parts = (each for each in range(rough, self.cycle) if self.cycle % each == 0)
        return next(parts, self.cycle * math.ceil(rough / self.cycle))

    def joined(self, values: np.ndarray) -> np.ndarray:
        """A curve of the forecast, starting from the last that happened."""
        values, first = values.copy(), self.first_ahead
        if first and not np.isnan(values[first]):
            values[first - 1] = self.actual[first - 1]
        return values

    def ticks(self) -> np.ndarray:
        """Round values for an axis that spans the curves, from zero if they come near it."""
        values = np.concatenate([self.actual, self.plan, self.low, self.high, self.model])
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if 0 <= low <= 0.6 * high or (low == high and low > 0):
            low = 0
        rough = (high - low or abs(high) or 1) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
        first = math.floor(low / step)
        return step * np.arange(first, max(math.ceil(high / step), first + 1) + 1)


@dataclass(frozen=True, eq=False)
class Outlook:
    """One series or total, over the whole horizon."""

    forecast: PlanForecast
    node: Node

    @property
    def name(self) -> str:
        return unique_name(self.forecast.hierarchy, self.node)

    @property
    def own(self) -> Forecast:
        """The model's forecast."""
        return self.forecast.forecasts[self.node]

    @cached_property
    def overall(self) -> Figures:
        return self.forecast.whole(self.node)

    @cached_property
    def expected(self) -> float:
        return measured(self.own.series, self.forecast.outline(self.node)[0])

    @property
    def likely(self) -> tuple[float, float]:
        """The 80% band."""
        low, high = self._cells(self.overall.plan[[LO80, HI80], 0])
        return low, high

    @property
    def growth(self) -> Change | Points | None:
        return change_in(self.own.series, self.expected, float(self.overall.last_year[0]))

    def headline(self) -> str:
        """What is expected, and how that compares with a year earlier."""
        kind, column = self.own.series.kind, self.node.column
        number, whole = self._rounded(self.expected), not any(self.node.keys)
        if kind == "amount" and whole and column.casefold() in _COUNTED:
            what = f"{number} {column.lower()}"
        elif kind == "amount" and whole and column == WHOLE:
            what = f"a total of {number}"
        else:
            keys = " / ".join(key for key in self.node.keys if key)
            subject = " for ".join(each for each in (column, keys) if each and each != WHOLE)
            what = f"{subject or self.name} to {_VERBS[kind]} {number}"
        growth = "" if self.growth is None else f", {compared(self.growth)} a year earlier"
        return f"We expect {what} {self._when()}{growth}."

    def doubt(self) -> str:
        """How sure the headline is, and how far the user's changes have moved it."""
        low, high = map(self._rounded, self.likely)
        sentences = []
        if low != high:
            sentences.append(f"It is likely, with 4 chances in 5, to be between {low} and {high}.")
        if low != high and not np.allclose(self.overall.plan[POINT], self.overall.before_overrides):
            sentences.append(COVERING_RANGE)
        if (start := self.forecast.span(self.node)[0]) < (first := int(self.own.positions[0])):
            when = span_title(self.own.calendar, start, first)
            sentences.append(f"It includes what has already happened, in {when}.")
        model = self._rounded(float(self.overall.model[POINT, 0]))
        if model != self._rounded(self.expected):
            sentences.append(f"Before the changes made in this plan, the model expected {model}.")
        return " ".join(sentences)

    def by_period(self, per: Per) -> tuple[list[str], list[list[Value]]]:
        """Headings, and a row for each period. Columns with nothing to say are left out."""
        figures = self.forecast.figures(self.node, per)
        plan, before = self._cells(figures.plan[POINT]), self._cells(figures.last_year)
        columns: dict[str, list[Value]] = {
            "Period": list(map(Time, figures.times, figures.titles)),
            "Expected": [*plan],
            "Likely from": [*self._cells(figures.plan[LO80])],
            "Likely to": [*self._cells(figures.plan[HI80])],
        }
        if figures.actual.any() and self.own.series.kind == "amount":
            columns["Of which so far"] = [each or None for each in figures.actual.tolist()]
        if _differ(figures):
            columns["Model"] = [*self._cells(figures.model[POINT])]
        if not np.isnan(before).all():
            columns["A year earlier"] = [*before]
            columns["Change"] = list(map(partial(change_in, self.own.series), plan, before))
        return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]

    def period_note(self, per: Per) -> str:
        """Why last year's figure for a period of weeks can differ from the chart's."""
        has_last_year = not np.isnan(self.forecast.figures(self.node, per).last_year).all()
        if step_noun(self.own.calendar) != "week" or per in ("step", "week") or not has_last_year:
            return ""
        return (
            f"A week counts towards the {per} with most of its days. “A year earlier” is the same "
            f"weeks a year before, so it can have a week more or less than that {per} in the chart."
        )

    def coarse_enough(self, per: Per, most: int) -> Per:
        """This period, or the shortest longer one of which the horizon has at most so many."""
        calendar, positions = self.own.calendar, self.own.positions
        possible = possible_periods(calendar)
        for each in possible[possible.index(per) if per in possible else 0 :]:
            periods = periods_between(calendar, int(positions[0]), int(positions[-1]) + 1, each)
            if len(periods.starts) <= most:
                return each
        return possible[-1]

    def curves(self, per: Per, most: int = _MOST_AHEAD) -> Curves:
        """Recent history and the forecast, by a period that gives at most so many points ahead."""
        per, own = self.coarse_enough(per, most), self.own
        figures = self.forecast.figures(self.node, per)
        past, happened = self.forecast.past(self.node, per)
        shown = min(max(3 * len(figures.times), _LEAST_PAST), _MOST_PAST, 3 * most)
        # From the same time for all series, so that their charts compare.
        first, stop = (
            min(each.first for each in self.forecast.table.series),
            int(own.positions[-1]) + 1,
        )
        starts = periods_between(own.calendar, first, stop, per).starts
        start = int(starts[-shown - len(figures.times) :][0])
        axis = periods_between(own.calendar, start, stop, per)
        count = len(axis.labels)
        # The sum of a period that the horizon cuts short would look like a fall.
        if axis.stops[-1] > stop and len(figures.times) > 1 and own.series.kind == "amount":
            count -= 1

        def along(labels: list[str], values: np.ndarray) -> np.ndarray:
            known = dict(zip(labels, values.tolist(), strict=True))
            return np.array([known.get(label, np.nan) for label in axis.labels[:count]])

        actual = along(past.labels, happened)
        plan, low, high = (along(figures.times, figures.plan[row]) for row in (POINT, LO80, HI80))
        # On a total, only where it shows: one of many series is always unusual.
        least = _VISIBLE_SHARE * np.abs(actual) if self.node.is_total else 0
        aside = self._set_aside(axis)[:count] > least
        return Curves(
            list(map(Time, axis.labels, axis.titles))[:count],
            actual,
            plan,
            low,
            high,
            along(
                figures.times, figures.model[POINT] if _differ(figures) else figures.actual * np.nan
            ),
            np.where(aside, actual, np.nan),
            _CYCLES.get(per, self.forecast.table.season),
        )

    def amount(self, value: float) -> str:
        """A difference between two of its figures, with the decimals that they would have."""
        return f"{value:,.{table_decimals([[float(self.expected)]])}f}"

    def _cells(self, values: np.ndarray) -> list[float]:
        return [measured(self.own.series, each) for each in values.tolist()]

    def _when(self) -> str:
        """The horizon in words, by months or days where it is made of whole ones."""
        calendar, (start, stop) = self.own.calendar, self.forecast.span(self.node)
        pers = (per for per in reversed(possible_periods(calendar)) if per in _NAMED_BY)
        periods = (periods_between(calendar, start, stop, per) for per in pers)
        titles = next(p.titles for p in periods if (p.starts[0], p.stops[-1]) == (start, stop))
        first, last = titles[0], titles[-1]
        if isinstance(calendar, Steps):
            first, last = f"step {first}", f"step {last}"
        if self.own.series.kind in ("stock", "running total"):
            return f"by {last}"
        if first == last:
            return f"for {first}"
        year = re.search(r" \d{4}$", last)
        return f"from {first.removesuffix(year[0]) if year else first} to {last}"

    def _set_aside(self, periods: Periods) -> np.ndarray:
        """For each period, how far the values that were set aside are from the expected ones."""
        hierarchy, distances = self.forecast.hierarchy, np.zeros(len(periods.starts))
        for index in hierarchy.members[self.node]:
            for run in self.forecast.forecasts[hierarchy.leaves[index]].anomalies:
                own = np.searchsorted(periods.starts, np.arange(run.start, run.stop), "right") - 1
                shown = (own >= 0) & ~np.isnan(run.values) & run.set_aside
                np.add.at(distances, own[shown], np.abs(run.values - run.expected)[shown])
        return distances

    def _rounded(self, value: float) -> str:
        """A number with three digits, or as many as tell the ends of the band apart."""
        if in_percent(self.own.series):
            return Percent(value).text
        low, high = self.likely
        if not (size := min(high - low, abs(self.expected) or math.inf)) > 1e-9 * abs(high):
            return figure(value)
        places = max(1 - math.floor(math.log10(size)), min(3 - len(f"{abs(value):.0f}"), 0))
        return f"{round(value, places) + 0.0:,.{max(places, 0)}f}"


def _differ(figures: Figures) -> bool:
    return not np.allclose(figures.plan[POINT], figures.model[POINT], rtol=1e-9, atol=0)
