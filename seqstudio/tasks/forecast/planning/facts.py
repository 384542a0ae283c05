"""What a plan's reports say. The page and the workbook only lay it out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np

from seqstudio.core.wording import counted, figure, listed
from seqstudio.data.tables.calendars import Steps
from seqstudio.tasks.forecast.planning.absorption import describe_absorption
from seqstudio.tasks.forecast.planning.edits import node_name
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.outlook import (
    COVERING_RANGE,
    Outlook,
    Share,
    Time,
    Value,
    anomaly_means,
    change,
    change_in,
    measured,
    percent_change,
)
from seqstudio.tasks.forecast.planning.periods import step_titles
from seqstudio.tasks.forecast.planning.plan import Node, Override, Per, Plan
from seqstudio.tasks.forecast.planning.rows import unique_name
from seqstudio.tasks.forecast.planning.scenarios import driver_effects, driver_sentences
from seqstudio.tasks.forecast.planning.tracking import BEFORE_OVERRIDE, TrackRecord, period_title
from seqstudio.tasks.forecast.results import POINT, Anomaly, Forecast, describe_fallbacks
from seqstudio.tasks.forecast.wording import rule_title, step_noun

_MOST_HEADLINES, _MOST_BREAKDOWNS, _MOST_SENTENCES = 4, 4, 5
_ROWS_ON_A_PAGE, _OVERRIDES_ON_A_PAGE, _DRIVERS_ACROSS = 10, 50, 3
_NOUNS: dict[str, tuple[str, ...]] = {
    "marked": ("span marked by hand", "spans marked by hand"),
    "change of level": ("change of level", "changes of level"),
}
_AS_PLANNED = "As in the table"


@dataclass(frozen=True)
class Section:
    """One topic: a few sentences, and a table with its most important rows first."""

    title: str
    sheet: str
    """The short name of the table."""
    sentences: Sequence[str]
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[Value]] = ()
    rows_on_a_page: int = _ROWS_ON_A_PAGE

    def trimmed(self, series_column: bool = True) -> "Section":
        """The same without its empty columns, and perhaps without the one that names series."""
        kept = [
            index
            for index, heading in enumerate(self.headings)
            if any(row[index] not in (None, "") for row in self.rows)
            and (series_column or heading != "Series")
        ]
        headings = [self.headings[index] for index in kept]
        rows = [[row[index] for index in kept] for row in self.rows]
        return replace(self, headings=headings, rows=rows)


@dataclass(frozen=True)
class Breakdown:
    """The parts of a total by one key, or series that have no total. The largest come first."""

    title: str
    key: str
    whole: Outlook | None
    parts: Sequence[tuple[str, Outlook]]


@dataclass(frozen=True, eq=False)
class Facts:
    """All that is to be reported of a plan."""

    forecast: PlanForecast
    plan: Plan
    per: Per
    track_record: TrackRecord | None = None

    @cached_property
    def roots(self) -> list[Outlook]:
        return [Outlook(self.forecast, node) for node in self.forecast.hierarchy.roots()]

    @cached_property
    def headlines(self) -> list[Outlook]:
        """What gets a headline and a chart: the grand totals, or the largest of many series."""
        if len(self.roots) <= _MOST_HEADLINES:
            return self.roots
        totals = [each for each in self.roots if each.node.is_total]
        return totals[:_MOST_HEADLINES] or [max(self.roots, key=lambda each: abs(each.expected))]

    def byline(self) -> str:
        """When it was made, and from what."""
        table, today = self.forecast.table, date.today()
        facts = [f"Made on {today.day} {today:%b %Y}"]
        if not isinstance(table.calendar, Steps):
            end = max(each.end for each in table.series)
            facts.append(f"history up to {self._time(end - 1).title}")
        if len(table.series) > 1:
            facts.append(counted(len(table.series), "series", "series"))
        facts.append(f"method “{self.plan.model}”")
        if self.plan.scenario:
            facts.append(f"scenario “{self.plan.scenario}”")
        return " · ".join(facts)

    def caveat(self) -> str:
        """A warning if the headline covers only a part of the table."""
        if len(self.headlines) == len(self.roots) or self.headlines[0].node.is_total:
            return ""
        return f"The {len(self.roots):,} series are not added up. This is the largest of them."

    def reading_aid(self) -> str:
        """What the bands mean, and why they do not add up."""
        return (
            "What happens should lie in the likely range 4 times in 5. Expected figures add up, "
            "apart from rounding. Ranges do not, as errors partly cancel."
        )

    def breakdowns(self) -> list[Breakdown]:
        hierarchy, found = self.forecast.hierarchy, []
        for whole in (each for each in self.headlines if each.node.is_total):
            for index, key in enumerate(hierarchy.table.keys):
                nodes = hierarchy.children(whole.node, [key])
                parts = [(node.keys[index] or "", Outlook(self.forecast, node)) for node in nodes]
                title = f"{whole.node.column} by {key}" if len(self.roots) > 1 else f"By {key}"
                if len(parts) > 1:
                    found.append(Breakdown(title, key, whole, _largest_first(parts)))
        found = sorted(found, key=lambda each: len(each.parts))[:_MOST_BREAKDOWNS]
        if len(self.headlines) < len(self.roots):
            parts = _largest_first([(each.name, each) for each in self.roots])
            found.append(Breakdown("The series", "Series", None, parts))
        return found

    def sections(self) -> list[Section]:
        """The topics on which there is something to say."""
        several = len(self.forecast.hierarchy.nodes) > 1
        sections = (
            self._overrides(),
            self._unusual_values(),
            self._drivers(),
            self._scenarios(),
            self._past_errors(),
            *self._track_record(),
            self._notes(),
        )
        return [each.trimmed(several) for each in sections if each and each.sentences]

    def _overrides(self) -> Section | None:
        forecast = self.forecast
        ahead = [each for each in forecast.overrides if not forecast.is_past(each)]
        past = len(forecast.overrides) - len(ahead)
        which = counted(
            past, "earlier override is for a period", "earlier overrides are for periods"
        )
        earlier = [f"{which} now in the past."] if past else []
        title = "What was overridden"
        if not ahead:
            return Section(title, "Overrides", earlier)
        current = filter(forecast.is_current, ahead)
        differs = any(forecast.figure_before(e) != forecast.model_figure(e) for e in current)
        ahead.sort(key=self._largest_change)
        rows = [self._override_row(each, differs) for each in ahead]
        unused = sum(bool(row[-1]) for row in rows)
        sentences = [
            f"{counted(len(rows), 'figure was', 'figures were')} set by hand, in place of the "
            "model’s."
        ]
        if differs:
            sentences.append(
                f"“{BEFORE_OVERRIDE}” is the model’s figure with the scenario and any narrower "
                "overrides, and the change is from that."
            )
        if forecast.hierarchy.totals:
            sentences.append("The parts and totals follow, so that everything still adds up.")
        if unused < len(rows):
            sentences.append(COVERING_RANGE)
        if unused:
            sentences.append(f"{counted(unused, 'does', 'do')} not hold in this plan.")
        headings = (
            "Series",
            "Period",
            "Model",
            BEFORE_OVERRIDE,
            "Override",
            "Change",
            "Set as",
            "Why",
            "Does not hold",
        )
        return Section(
            title,
            "Overrides",
            [" ".join(sentences), *earlier],
            headings,
            rows,
            _OVERRIDES_ON_A_PAGE,
        )

    def _largest_change(self, override: Override) -> float:
        if not self.forecast.is_current(override):
            return np.inf
        return -abs(self.forecast.wanted(override) - self.forecast.figure_before(override))

    def _override_row(self, override: Override, with_before: bool) -> list[Value]:
        forecast, share = self.forecast, override.change
        numbers: list[Value] = [None, None, override.value if share is None else None, None]
        status = "No longer in the plan"
        if forecast.is_current(override):
            series = forecast.forecasts[override.node].series
            before, own = forecast.figure_before(override), forecast.wanted(override)
            numbers = [
                measured(series, forecast.model_figure(override)),
                measured(series, before) if with_before else None,
                measured(series, own),
                change_in(series, own, before),
            ]
            status = "There is no room for it" if override in forecast.unmet else ""
        span = period_title(forecast.table.calendar, override.first, override.last)
        how = None if share is None else percent_change(share)
        return [self._name(override.node), span, *numbers, how, override.note, status]

    def _unusual_values(self) -> Section:
        forecasts = {
            node: each for node, each in self.forecast.forecasts.items() if not node.is_total
        }
        found = [(node, run) for node, each in forecasts.items() for run in each.anomalies]
        found.sort(key=lambda each: -np.nansum(np.abs(each[1].values - each[1].expected)))
        sentences = []
        if aside := Counter(run.kind for _, run in found if run.set_aside):
            kinds = listed(
                counted(n, *_NOUNS.get(kind, (kind,))) for kind, n in aside.most_common()
            )
            sentences.append(
                f"Set aside as not typical: {kinds}. The forecast was made from the values that "
                "would have been expected then."
            )
        if kept := len(found) - aside.total():
            sentences.append(
                f"{counted(kept, 'unusual stretch was', 'unusual stretches were')} kept in the "
                "history."
            )
        if any(run.stop - run.start > 1 for _, run in found):
            noun = step_noun(self.forecast.table.calendar)
            sentences.append(f"The figures of a longer stretch are its averages per {noun}.")
        assumed = [
            (node, each.assumption.text) for node, each in forecasts.items() if each.assumption
        ]
        sentences += [self._about(node, text) for node, text in assumed[:_MOST_SENTENCES]]
        if (more := len(assumed) - _MOST_SENTENCES) > 0:
            sentences.append(f"The end of {more:,} more series could also be read either way.")
        headings = "Series", "From", "To", "What", "Actual", "Expected", "Treatment", "Note"
        rows = [self._unusual_row(node, run) for node, run in found]
        return Section("What was set aside or assumed", "Unusual values", sentences, headings, rows)

    def _unusual_row(self, node: Node, run: Anomaly) -> list[Value]:
        position, own = self.forecast.table.calendar.position, self.forecast.forecasts[node]
        notes = (
            mark.note
            for mark in self.plan.marks
            if mark.note and mark.node.holds(node)
            if position(mark.first) < run.stop and run.start <= position(mark.last)
        )
        actual, expected = (measured(own.series, each) for each in anomaly_means(run))
        return [
            self._name(node),
            self._time(run.start),
            self._time(run.stop - 1) if run.stop - run.start > 1 else None,
            run.kind.capitalize(),
            actual,
            expected,
            "Set aside" if run.set_aside else "Kept",
            "; ".join(notes),
        ]

    def _drivers(self) -> Section:
        effects, hierarchy = self.forecast.effects, self.forecast.hierarchy
        found = {node: driver_effects(hierarchy, effects, node) for node in self._broadest_first}
        sentences = []
        for node in (each.node for each in self.headlines):
            tried = self.forecast.drivers(node)
            for driver in found[node]:
                parts = driver_sentences(driver)
                if not np.allclose(tried[driver.name], driver.planned, equal_nan=True):
                    parts.append(f"The scenario “{self.plan.scenario}” changes its future values")
                sentences.append(self._about(node, f"{driver.name}: {'. '.join(parts)}."))
        texts = {node: {each.name: each.text for each in own} for node, own in found.items() if own}
        names = list(dict.fromkeys(name for own in texts.values() for name in own))
        if names:
            sentences.append("These are estimates from the history, with all else unchanged.")
        rows = [[self._name(node), *map(own.get, names)] for node, own in texts.items()]
        on_a_page = _ROWS_ON_A_PAGE if len(rows) > 1 and len(names) <= _DRIVERS_ACROSS else 0
        return Section("What moves it", "Drivers", sentences, ["Series", *names], rows, on_a_page)

    def _scenarios(self) -> Section | None:
        if not self.plan.scenarios:
            return None
        edits = [(_AS_PLANNED, ()), *((each.name, each.edits) for each in self.plan.scenarios)]
        tried = [self.forecast.adjusted(self.forecast.overrides, each) for _, each in edits]
        names = [each.name for each in self.plan.scenarios]
        in_use = names.index(self.plan.scenario) + 1 if self.plan.scenario in names else 0
        rows: list[list[Value]] = []
        absorbed = []
        for root in self.headlines:
            base = Outlook(tried[0], root.node).expected
            for index, forecast in enumerate(tried):
                own = Outlook(forecast, root.node)
                name = edits[index][0] + (" (in use)" if index == in_use else "")
                moved = change_in(own.own.series, own.expected, base) if index else None
                series = root.name if len(self.roots) > 1 else None
                rows.append([series, name, own.expected, *own.likely, moved])
                if text := describe_absorption(forecast, root.node, own.amount):
                    absorbed.append(self._about(root.node, f"“{edits[index][0]}”: {text}"))
        which = f"“{self.plan.scenario}”" if in_use else "the drivers as the table has them"
        sentences = [
            f"{counted(len(names), 'scenario was', 'scenarios were')} tried. The other figures "
            f"in this report use {which}.",
            *absorbed,
        ]
        headings = "Series", "Scenario", "Expected", "Likely from", "Likely to", "Change"
        return Section("Scenarios", "Scenarios", sentences, headings, rows, len(rows))

    def _past_errors(self) -> Section:
        table, forecasts = self.forecast.table, self.forecast.forecasts
        steps = f"{step_noun(table.calendar)}s"
        rule = rule_title("seasonal naive", table.calendar, table.season)
        tests = {node: test for node in self._broadest_first if (test := forecasts[node].backtest)}
        sentences = [
            self._about(each.node, _describe_errors(each.own, rule))
            for each in self.headlines
            if each.own.tested
        ]
        if tests:
            sentences.insert(0, f"We forecast past {steps} using only what was known before them.")
        leaves = [test for node, test in tests.items() if not node.is_total]
        if len(leaves) > 1:
            wins = sum(test.errors.mae < test.seasonal_naive.mae for test in leaves)
            sentences.append(
                f"The forecast did better than “{rule}” on {wins:,} of {len(leaves):,} series."
            )
        if tests and (self.forecast.overrides or self.forecast.edits):
            sentences.append("This tests the model alone, with no override or scenario.")
        headings = "Series", "Our error", rule.capitalize(), "Difference", "In the likely range"
        rows = [
            (
                self._name(node),
                test.errors.mae,
                test.seasonal_naive.mae,
                change(test.errors.mae, test.seasonal_naive.mae),
                Share(test.errors.coverage80),
            )
            for node, test in tests.items()
        ]
        title = f"How good it has been on past {steps}"
        return Section(title, "Past errors", sentences, headings, rows if len(rows) > 1 else ())

    def _track_record(self) -> Iterator[Section]:
        if not (record := self.track_record):
            return
        headings, *rows = record.rows()
        sentences = [record.summary()]
        yield Section("Track record", "Track record", sentences, list(map(str, headings)), rows)
        headings, *rows = record.override_rows()
        if rows:
            sentences = [
                "Each override is set beside the figure that it replaced, and what then happened."
            ]
            title = "Earlier overrides"
            yield Section(title, title, sentences, list(map(str, headings)), rows)

    def _notes(self) -> Section:
        table = self.forecast.table
        sentences = list(table.repairs)
        replaced = [each for each in self.forecast.forecasts.values() if each.replaced]
        if replaced:
            names = listed((each.series.name for each in replaced), 3)
            fallbacks = (each.replaced for each in replaced if each.replaced)
            sentences.append(f"{names}: {describe_fallbacks(fallbacks)}")
        return Section("About the data", "", sentences)

    @cached_property
    def _broadest_first(self) -> list[Node]:
        """The headlines, then the totals by one key, and so on; the largest first in each."""
        first, forecasts = {each.node for each in self.headlines}, self.forecast.forecasts

        def rank(node: Node) -> tuple[bool, int, float]:
            size = float(np.abs(forecasts[node].bands[POINT]).sum())
            return node not in first, -node.keys.count(None), -size

        return sorted(self.forecast.hierarchy.nodes, key=rank)

    def _name(self, node: Node) -> str:
        if node in self.forecast.hierarchy.index:
            return unique_name(self.forecast.hierarchy, node)
        return node_name(node)

    def _about(self, node: Node, text: str) -> str:
        """A sentence, after its subject's name unless that is the whole table."""
        is_whole = [node] == [each.node for each in self.roots]
        return text if is_whole else f"{self._name(node)}: {text}"

    def _time(self, position: int) -> Time:
        calendar, positions = self.forecast.table.calendar, np.array([position])
        return Time(calendar.labels(positions)[0], step_titles(calendar, positions)[0])


def _largest_first(parts: list[tuple[str, Outlook]]) -> list[tuple[str, Outlook]]:
    return sorted(parts, key=lambda part: -abs(part[1].expected))


def _describe_errors(forecast: Forecast, rule: str) -> str:
    if not forecast.backtest and forecast.untested_reason and not forecast.series.stopped:
        steps = f"{step_noun(forecast.calendar)}s"
        return f"This could not be tested on past {steps}: {forecast.untested_reason}."
    text = forecast.verdict()
    if not (test := forecast.backtest):
        return text
    if forecast.baseline_title != rule:
        text += f" “{rule.capitalize()}” was off by {figure(test.seasonal_naive.mae, 2)}."
    return f"{text} What happened lay in the likely range {test.errors.coverage80:.0%} of the time."
