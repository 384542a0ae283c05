"""A plan's track record: its earlier forecasts and overrides, against what then happened."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from seqstudio.core.wording import counted, figure, listed
from seqstudio.data.export import Row
from seqstudio.data.tables.calendars import Calendar
from seqstudio.data.tables.series import Kind, Table
from seqstudio.tasks.forecast.planning.edits import Layout
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy, node_of
from seqstudio.tasks.forecast.planning.issues import Issue, period_key
from seqstudio.tasks.forecast.planning.periods import periods_between, possible_periods
from seqstudio.tasks.forecast.planning.plan import Move, Node, Per
from seqstudio.tasks.forecast.wording import span_title

IN_BAND = {True: "Yes", False: "No", None: "–"}
BEFORE_OVERRIDE = "Without it"
_ROUNDING = 1e-9
_MOST_SERIES_IN_A_SUMMARY = 3


@dataclass(frozen=True)
class Outcome:
    """What one earlier forecast expected of a period, and what happened."""

    series: str
    issued: str
    """The last period of the data that the forecast was made with."""
    period: str
    position: int
    """That of the period's first step."""
    model: float
    plan: float
    """With the scenario and the overrides, like the band."""
    lo80: float
    """NaN if the band of this period was not kept."""
    hi80: float
    actual: float
    scenario: str = ""
    """The one that the plan used."""
    scenario_change: float = 0
    """What that added to the model's figure."""

    @property
    def miss(self) -> float:
        """Above zero if the plan was too high."""
        return self.plan - self.actual

    @property
    def in_band(self) -> bool | None:
        if np.isnan(self.lo80):
            return None
        slack = _ROUNDING * abs(self.actual)
        return self.lo80 - slack <= self.actual <= self.hi80 + slack


@dataclass(frozen=True)
class OverrideOutcome:
    """An override of a period that has passed, beside the figure that it replaced."""

    series: str
    period: str
    note: str
    before: float
    override: float
    actual: float

    @property
    def gain(self) -> float:
        """How much nearer to what happened it was than the figure that it replaced."""
        return abs(self.before - self.actual) - abs(self.override - self.actual)

    @property
    def verdict(self) -> str:
        return "Helped" if self.gain > 0 else "Hurt" if self.gain < 0 else "No difference"


@dataclass(frozen=True)
class TrackRecord:
    """Earlier forecasts and overrides against what happened. False if it has neither."""

    outcomes: Sequence[Outcome] = ()
    overrides: Sequence[OverrideOutcome] = ()
    unscored: int = 0
    """How many past overrides are of series that the table no longer has."""

    def __bool__(self) -> bool:
        return bool(self.outcomes or self.overrides)

    def summary(self) -> str:
        """How it went, in a few plain sentences. Empty if there is nothing to tell."""
        names = list(dict.fromkeys(each.series for each in self.outcomes))
        sentences = [
            (f"{name}: " if len(names) > 1 else "")
            + _describe_misses([each for each in self.outcomes if each.series == name])
            for name in names[:_MOST_SERIES_IN_A_SUMMARY]
        ]
        sentences += _describe_scenarios(self.outcomes)
        sentences.append(_describe_overrides(self.overrides))
        if self.unscored:
            which = counted(self.unscored, "override is", "overrides are")
            sentences.append(f"{which} left out, as the table no longer has the series.")
        return " ".join(filter(None, sentences))

    def rows(self) -> Iterator[Row]:
        """Headings for people, and a row for each outcome."""
        headings = "Model", "Plan", "Actual", "Miss", "In 80% band"
        yield "Series", "Period", "Data up to", *headings, "Scenario"
        for each in self.outcomes:
            numbers = each.model, each.plan, each.actual, each.miss
            yield (
                each.series,
                each.period,
                each.issued,
                *numbers,
                IN_BAND[each.in_band],
                each.scenario,
            )

    def override_rows(self) -> Iterator[Row]:
        """Headings for people, and a row for each override."""
        yield "Series", "Period", BEFORE_OVERRIDE, "Override", "Actual", "Result", "Note"
        for each in self.overrides:
            numbers = each.before, each.override, each.actual
            yield each.series, each.period, *numbers, each.verdict, each.note


def usable_issues(issues: Sequence[Issue], table: Table) -> list[Issue]:
    """Those that newer data has followed, oldest first. Of revised data, the last revision's."""
    layout, last = Layout.of(table), max(each.end for each in table.series) - 1
    own = {table.calendar.position(each.until): each for each in issues if each.layout == layout}
    return [own[position] for position in sorted(own) if position < last]


def track_record(
    issues: Sequence[Issue],
    forecast: PlanForecast,
    nodes: Sequence[Node],
    per: Per = "step",
    moves: Sequence[Move] = (),
) -> TrackRecord:
    """Each period of these nodes, as the latest of the issues to cover it saw it.

    With them come the overrides on the nodes, on their parts and on the totals that hold them.
    """
    issues = _moved(issues, forecast.hierarchy, moves)
    nodes = [node for node in nodes if node in forecast.forecasts]
    outcomes = [each for node in nodes for each in _outcomes(issues, forecast, node, per)]
    end = max(each.end for each in forecast.table.series)
    unscored = {
        (each.node, each.first, each.last)
        for issue in issues
        for each in issue.overrides
        if forecast.table.calendar.position(each.last) < end
        and any(node.holds(each.node) for node in nodes)
        and not forecast.hierarchy.held_by(each.node)
    }
    return TrackRecord(outcomes, list(_override_outcomes(issues, forecast, nodes)), len(unscored))


def gone_from_record(
    issues: Sequence[Issue], hierarchy: Hierarchy, moves: Sequence[Move]
) -> list[Node]:
    """The series and totals that have earlier forecasts, and that the table no longer has."""
    nodes = dict.fromkeys(
        node for each in _moved(issues, hierarchy, moves) for node in each.figures
    )
    return [node for node in nodes if not hierarchy.held_by(node)]


def _moved(issues: Sequence[Issue], hierarchy: Hierarchy, moves: Sequence[Move]) -> list[Issue]:
    usable = usable_issues(issues, hierarchy.table)
    return [each.moved(moves, hierarchy.index) for each in usable] if moves else usable


def happened(forecast: PlanForecast, node: Node) -> dict[int, float]:
    """A node's known values by calendar position. A period that is not over is not known yet."""
    periods, values = forecast.past(node)
    members = [forecast.forecasts.get(node_of(each)) for each in forecast.hierarchy.series(node)]
    runs = [run for each in members if each for run in each.anomalies if run.kind == "part period"]
    unfinished = Counter(position for run in runs for position in range(run.start, run.stop))
    known = ~np.isnan(values)
    actuals = dict(zip(periods.starts[known].tolist(), values[known].tolist(), strict=True))
    for position, count in unfinished.items():
        if 2 * count >= len(members):
            actuals.pop(position, None)
    return actuals


def period_title(calendar: Calendar, first: str, last: str) -> str:
    """The steps from `first` to `last` as people name them: "Q1 2027", "Jan 2027 to May 2027"."""
    start, stop = calendar.position(first), calendar.position(last) + 1
    for per in possible_periods(calendar) if stop > start + 1 else ():
        periods = periods_between(calendar, start, start + 1, per)
        if (periods.starts[0], periods.stops[0]) == (start, stop):
            return periods.titles[0]
    return span_title(calendar, start, stop)


def by_period(
    forecast: PlanForecast, node: Node, per: Per, values: Mapping[int, Any]
) -> Iterator[tuple[int, str, Any]]:
    """The start, the title and the figure of each period for whose every step there is a value."""
    if not values:
        return
    kind = forecast.hierarchy.series(node)[0].kind
    periods = periods_between(forecast.table.calendar, min(values), max(values) + 1, per)
    spans = map(range, periods.starts.tolist(), periods.stops.tolist())
    for span, title in zip(spans, periods.titles, strict=True):
        if all(at in values for at in span):
            yield span.start, title, _over_time(kind, [values[at] for at in span])


def _outcomes(
    issues: Sequence[Issue], forecast: PlanForecast, node: Node, per: Per
) -> list[Outcome]:
    calendar, name = forecast.table.calendar, forecast.hierarchy.name(node)
    actuals, latest = happened(forecast, node), {}
    for issue in filter(lambda each: node in each.figures, issues):
        issued = period_title(calendar, issue.until, issue.until)
        steps = enumerate(issue.figures[node].T.tolist(), calendar.position(issue.starts[node]))
        known = {at: [*numbers, actuals[at]] for at, numbers in steps if at in actuals}
        for at, title, (model, tried, plan, *band, actual) in by_period(forecast, node, per, known):
            key = period_key(per, calendar.labels(np.array([at]))[0])
            unknown = np.nan, np.nan
            low, high = (
                band if per == "step" else issue.period_bands.get(node, {}).get(key, unknown)
            )
            latest[at] = Outcome(
                name,
                issued,
                title,
                at,
                model,
                plan,
                low,
                high,
                actual,
                issue.scenario,
                tried - model,
            )
    return [latest[at] for at in sorted(latest)]


def _override_outcomes(
    issues: Sequence[Issue], forecast: PlanForecast, nodes: Sequence[Node]
) -> Iterator[OverrideOutcome]:
    calendar, actuals_of = forecast.table.calendar, cache(partial(happened, forecast))
    latest = {
        (each.first, each.last, each.node): (each, before)
        for issue in issues
        for each, before in zip(issue.overrides, issue.figures_before, strict=True)
        if each.node in forecast.forecasts
        and any(node.holds(each.node) or each.node.holds(node) for node in nodes)
    }
    for override, before in sorted(
        latest.values(), key=lambda pair: calendar.position(pair[0].last)
    ):
        node, actuals = override.node, actuals_of(override.node)
        span = range(calendar.position(override.first), calendar.position(override.last) + 1)
        if any(at not in actuals for at in span):
            continue
        kind = forecast.hierarchy.series(node)[0].kind
        yield OverrideOutcome(
            forecast.hierarchy.name(node),
            period_title(calendar, override.first, override.last),
            override.note,
            before,
            override.value,
            _over_time(kind, [actuals[at] for at in span]),
        )


def _over_time(kind: Kind, steps: Sequence[Any]) -> Any:
    """A period's figure, or figures, from those of its steps."""
    if len(steps) == 1 or kind in ("stock", "running total"):
        return steps[-1]
    return (np.mean if kind == "reading" else np.sum)(steps, axis=0).tolist()


def _describe_misses(outcomes: Sequence[Outcome]) -> str:
    misses = np.array([each.miss for each in outcomes])
    size = np.mean([abs(each.actual) for each in outcomes])

    def amount(miss: float) -> str:
        return f"{figure(abs(miss), 2)} ({abs(miss) / size:.0%})" if size else figure(abs(miss), 2)

    side = "high" if misses.sum() > 0 else "low"
    checked = [each.in_band for each in outcomes if each.in_band is not None]
    inside, has_band = sum(checked), bool(checked)
    if len(outcomes) == 1:
        how = f"{amount(misses[0])} too {side}" if misses[0] else "exactly right"
        band = f" What happened was {'inside' if inside else 'outside'} its 80% band."
        return f"For {outcomes[0].period} the plan was {how}." + band * has_band
    # Misses in both directions cancel out, and say nothing of a bias.
    lean = f", mostly too {side}" if abs(misses.sum()) > np.abs(misses).sum() / 2 else ""
    band = f" What happened was inside its 80% band in {inside:,} of {len(checked):,} periods."
    return (
        f"From {outcomes[0].period} to {outcomes[-1].period} the plan missed by "
        f"{amount(np.abs(misses).mean())} on average{lean}.{band * has_band}"
    )


def _describe_scenarios(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for name in dict.fromkeys(each.scenario for each in outcomes if each.scenario):
        gain = sum(
            abs(each.model - each.actual) - abs(each.model + each.scenario_change - each.actual)
            for each in outcomes
            if each.scenario == name
        )
        verdict = "helped" if gain > 0 else "hurt" if gain < 0 else "made no difference"
        yield f"The plan used the scenario “{name}”, which by itself {verdict}."


def _describe_overrides(overrides: Sequence[OverrideOutcome]) -> str:
    words = {"Helped": "helped", "Hurt": "hurt", "No difference": "made no difference"}
    counts = Counter(each.verdict for each in overrides)
    if len(counts) <= 1:
        which = {1: "Your override", 2: "Both of your overrides"}.get(
            len(overrides), f"All {len(overrides):,} of your overrides"
        )
        return "".join(f"{which} {words[verdict]}." for verdict in counts)
    parts = (f"{counts[verdict]:,} {word}" for verdict, word in words.items() if counts[verdict])
    return f"Of your {counted(len(overrides), 'override')}, {listed(parts)}."
