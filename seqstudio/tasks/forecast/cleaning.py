"""The history that methods are given: unusual values set aside, and old levels brought up to date.

A forecast's cleaning depends only on the values before its origin, so a backtest is fair.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables import keywords
from seqstudio.data.tables.options import HOLIDAYS
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.anomalies import Detection, Detector, Run, pace_of, spans
from seqstudio.tasks.forecast.bounds import increments
from seqstudio.tasks.forecast.drivers import own_price
from seqstudio.tasks.forecast.effects import Effects, effects_at
from seqstudio.tasks.forecast.expected import cautious_level, quantile
from seqstudio.tasks.forecast.notices import describe_ending, describe_findings
from seqstudio.tasks.forecast.recurrence import step_days
from seqstudio.tasks.forecast.results import Anomaly, AnomalyKind, Case, Findings

RECENT_VALUES = 20_000
"""No method reads further back, so a million values take no longer to clean than this many."""
_SIBLINGS_ASKED, _SIBLINGS_AGREEING, _FALLEN = 24, 0.75, 0.85
# After a launch or the like, the old values are too small to say what the new level's would be.
_MAX_RESCALING = 4
# Fewer typical values than this cannot settle a trend and the effects of drivers by themselves.
_FEW_VALUES = 30


@dataclass(frozen=True, eq=False)
class Cleaning:
    """What was found before an origin, and the series to forecast from there."""

    findings: Findings
    cleaned: Series
    """For a running total, its increments. If nothing was changed, the series itself."""
    marked: Series
    """Likewise, with only the user's marks applied."""


class Cleaner:
    """Cleans the series of one table, and none twice for the same origin."""

    def __init__(self, table: Table, entries: dict[Any, Any]) -> None:
        self._table, self._entries = table, entries

    def clean(self, series: Series, origin: int | None = None) -> Cleaning:
        origin = len(series.values) if origin is None else origin
        if (key := (Cleaning, series, origin)) not in self._entries:
            self._entries[key] = self._examine(series, origin).cleaning()
        return self._entries[key]

    def outcome(self, case: Case) -> np.ndarray:
        """What happened after a case's origin, with NaN for each value that is not to be scored."""
        series, origin, _ = case
        outcome = case.outcome.copy()
        outcome[series.marked(origin, origin + len(outcome))[0]] = np.nan
        for each in self.clean(series).findings.anomalies:
            if each.set_aside:
                start, stop = (max(at - series.first - origin, 0) for at in (each.start, each.stop))
                outcome[start:stop] = np.nan
        return outcome

    def all_findings(self, series: Series) -> Findings:
        """The findings of the whole history, however long."""
        found, length = self.clean(series).findings, len(series.values)
        anomalies, reached = list(found.anomalies), length - RECENT_VALUES
        while reached > 0:
            # Each stretch runs on into the last, so that its own end is not in doubt.
            stop = reached + RECENT_VALUES // 10
            older = self._examine(series, stop).cleaning().findings.anomalies
            limit = min([series.first + reached, *(each.start for each in anomalies[:1])])
            anomalies[:0] = [each for each in older if each.stop <= limit]
            reached = stop - RECENT_VALUES
        return replace(found, anomalies=anomalies)

    @cached_property
    def _end(self) -> int:
        return max((each.end for each in self._table.series), default=0)

    def _examine(self, series: Series, origin: int) -> "_Examined":
        steps = series
        if series.kind == "running total":
            if (key := (increments, series)) not in self._entries:
                self._entries[key] = increments(series)
            steps = self._entries[key]
        at_end = series.first + origin == series.end == self._end and steps.kind == "amount"
        unfinished = self._is_unfinished() if at_end else False
        detector, effects = _detector(self._table, steps, origin), None
        typical = np.count_nonzero(~np.isnan(detector.values) & ~detector.excluded)
        if detector.excluded.any() and 0 < typical < _FEW_VALUES and not detector.start:
            cache = SimpleNamespace(table=self._table, monitor=Monitor(), entries=self._entries)
            effects = effects_at(cache, Case(series, origin, 1))
        return _Examined(series, detector, unfinished, effects)

    def _is_unfinished(self) -> bool | None:
        """Whether the series fell together in the last step. None if there are too few to tell."""
        if (key := (Cleaner, self._end)) not in self._entries:
            own = [s for s in self._table.series if s.end == self._end and s.kind == "amount"]
            self._entries[key] = _fell_together(self._table, own) if len(own) > 1 else None
        return self._entries[key]


def find_anomalies(table: Table, monitor: Monitor) -> list[Findings]:
    """What is unusual in each series, with no forecast made."""
    cleaner = Cleaner(table, {})
    found = [cleaner.all_findings(each) for each in monitor.track(table.series, "Checking values")]
    monitor.notice(*describe_findings(found))
    return found


def _is_goods(series: Series) -> bool:
    """Whether its heading or a price says that it counts things sold, which can run out."""
    heading = keywords.spaced(series.column or series.name)
    return bool(keywords.GOODS.search(heading) or own_price(series))


def _detector(table: Table, series: Series, origin: int) -> Detector:
    start = max(0, origin - RECENT_VALUES)
    return Detector(table, series, start, origin, *series.marked(start, origin))


def _fell_together(table: Table, siblings: list[Series]) -> bool:
    """Whether their total dips in the last step, and most of them do too."""
    length = min(max(len(each.values) for each in siblings), RECENT_VALUES)
    total = np.zeros(length)
    for each in siblings:
        own = each.history()[-length:]
        total[length - len(own) :] += own
    longest = max(siblings, key=lambda each: len(each.values))
    holidays = tuple(
        replace(each, values=each.values[len(longest.values) - length :])
        for each in longest.covariates
        if each.column == HOLIDAYS
    )
    summed = Series("", total, longest.end - length, holidays)
    runs = _detector(table, summed, length).detect().passing
    if not runs or runs[-1].rises or runs[-1].start < length - 1:
        return False
    fallen = []
    for each in siblings[:: 1 + len(siblings) // _SIBLINGS_ASKED]:
        detector = _detector(table, each, len(each.values))
        last = np.arange(len(detector.values)) == len(detector.values) - 1
        if not np.isnan(detector.values[~last]).all():
            expected = detector.fit(last).expected[-1]
            fallen += [each.values[-1] < _FALLEN * expected] if expected > 0 else []
    return len(fallen) > 1 and bool(np.mean(fallen) >= _SIBLINGS_AGREEING)


@dataclass(frozen=True, eq=False)
class _Examined:
    """Turns a detection into findings and a cleaned series."""

    series: Series
    detector: Detector
    unfinished: bool | None
    """Whether its last step is the table's, and the other series say that it is not over."""
    effects: Effects | None
    """For a short series with marks, the effects that its forecast will take out."""

    def cleaning(self) -> Cleaning:
        own, calendar = self.detector, self.detector.table.calendar
        # With nothing left to go by, the values stand as they are.
        if np.isnan(own.values[~own.excluded]).all():
            return Cleaning(Findings(self.series, calendar), own.series, own.series)
        found = self._found
        if not (found.passing or found.shifts or own.excluded.any()):
            return Cleaning(Findings(self.series, calendar), own.series, own.series)
        values = np.where(self._set_aside, self._expected, own.values)
        anomalies = list(self._passing())
        for shift in found.shifts:
            anomalies.append(self._follow(shift, values))
        anomalies.sort(key=lambda each: each.start)
        last = next((a for a in anomalies[::-1] if a.kind != "marked"), None)
        assumption = describe_ending(last, calendar) if found.ending and last else None
        findings = Findings(self.series, calendar, anomalies=anomalies, assumption=assumption)
        marked = np.where(own.excluded, self._expected, own.values)
        return Cleaning(findings, self._with(values), self._with(marked))

    @cached_property
    def _found(self) -> Detection:
        own = self.detector
        found, end = own.detect(), len(own.values)
        if not self.unfinished or own.typical[-1] or own.excluded[-1]:
            return found
        if found.ending and (found.ending in found.passing or found.ending.start == end - 1):
            return found
        if not own.values[-1] < found.fit.expected[-1] or np.isnan(own.values[:-1]).all():
            return found
        run = Run(end - 1, end, False)
        fit = own.fit(own.excluded | (np.arange(end) == run.start))
        earlier = [each for each in found.passing if each.stop < end]
        return Detection(fit, [*earlier, run], found.shifts, run)

    @cached_property
    def _set_aside(self) -> np.ndarray:
        own, fit = self.detector, self._found.fit
        unusual = np.zeros(len(own.values), bool)
        for run in self._found.passing:
            unusual[run.start : run.stop] = not run.slight
        unusual &= ~own.typical & ~np.isnan(own.values) & ~(fit.quiet & (own.values == 0))
        return unusual | own.excluded

    @cached_property
    def _expected(self) -> np.ndarray:
        """What each value is replaced by, if it is set aside."""
        own, expected = self.detector, self._fitted()
        if self.effects is not None:
            expected = np.where(own.excluded, self._from_few_values(self.effects), expected)
        return np.where(self._found.fit.quiet & (own.values == 0), 0, expected)

    def _from_few_values(self, effects: Effects) -> np.ndarray:
        """A level with the forecast's own effects. The fit may take a promotion for a trend."""
        own = self.detector
        baseline = replace(own.series, values=effects.take_out(own.values), covariates=())
        fit = replace(own, series=baseline).fit(self._set_aside)
        if np.isnan(adjusted := np.where(self._set_aside, np.nan, fit.adjusted)).all():
            return self._fitted()
        level = cautious_level(adjusted, pace_of(own.table).window // 2 | 1)
        return self._bounded(effects.put_back(fit.link.inverse(level + fit.season), 0))

    def _fitted(self) -> np.ndarray:
        """The fit's values, drawn towards their neighbours' as far as errors tend to last."""
        fit = self._found.fit
        errors = fit.adjusted - fit.level
        rows = np.flatnonzero(~np.isnan(errors) & ~self._set_aside)
        if len(rows) < 3:
            return fit.expected
        own = errors[rows].clip(*np.array([-3, 3]) * quantile(np.abs(errors[rows]), 0.9))
        memory = max(own[1:] @ own[:-1] / (own @ own or 1), 0)
        nearby = memory * np.interp(np.arange(len(errors)), rows, own)
        return self._bounded(fit.link.inverse(fit.level + fit.season + fit.effects + nearby))

    def _bounded(self, expected: np.ndarray) -> np.ndarray:
        low, high = self.detector.series.bounds
        return expected.clip(max(low, 0) if np.nanmin(self.detector.values) >= 0 else low, high)

    def _passing(self) -> Iterator[Anomaly]:
        own = self.detector
        for start, stop in spans(own.excluded):
            yield self._anomaly(start, stop, "marked", self._expected, True)
        for run in self._found.passing:
            inside = np.zeros(len(own.values), bool)
            inside[run.start : run.stop] = ~own.excluded[run.start : run.stop]
            for is_typical in (False, True):
                for start, stop in spans(inside & (own.typical == is_typical)):
                    set_aside = not (is_typical or run.slight)
                    yield self._anomaly(start, stop, self._kind(run), self._expected, set_aside)

    def _kind(self, run: Run) -> AnomalyKind:
        own = self.detector
        if run.rises:
            return "spike"
        is_period = own.series.kind == "amount" and not 0 < step_days(own.table.calendar) < 0.9
        if is_period and not run.slight and run.start == len(own.values) - 1:
            ran_out_before = any(each.near_zero for each in self._found.passing[:-1])
            alone = self.unfinished is None and own.values[-1] > 0 and not ran_out_before
            if self.unfinished or alone:
                return "part period"
        if run.near_zero:
            return "stock-out" if is_period and _is_goods(own.series) else "drop"
        return "dip"

    def _follow(self, shift: Run, values: np.ndarray) -> Anomaly:
        """Bring the `values` before a change of level to the new level."""
        fit, reach = self._found.fit, pace_of(self.detector.table).window // 2 + 1
        adjusted, steps = fit.adjusted, np.arange(len(values))
        rows = np.flatnonzero(~np.isnan(adjusted) & ~self._set_aside)
        before, after = rows[rows < shift.start], rows[rows >= shift.start][:reach]
        earlier, lag = before[-4 * reach :], max(reach // 2, 1)
        gains = adjusted[earlier[lag:]] - adjusted[earlier[:-lag]]
        trend = quantile(gains / (earlier[lag:] - earlier[:-lag])) * (steps - shift.start)
        old, new = (quantile((adjusted - trend)[each]) for each in (before[-reach:], after))
        if len(before) and len(after):
            values[: shift.start] = self._rescaled(values[: shift.start], old, new)
        stop = shift.stop if shift == self._found.ending else shift.start + 1
        trend[: shift.start] = trend[stop:] = 0
        expected = self._bounded(fit.link.inverse(old + trend + fit.season + fit.effects))
        return self._anomaly(shift.start, stop, "change of level", expected, False)

    def _rescaled(self, values: np.ndarray, old: float, new: float) -> np.ndarray:
        link, least = self._found.fit.link, np.fmin.reduce(values)
        old, new = link.inverse(np.array([old, new]))
        if link.offset is None and not (least >= 0 > least + new - old):
            return values + new - old
        return values * max(new, 0) / old if 0 < old > new / _MAX_RESCALING else values

    def _anomaly(
        self, start: int, stop: int, kind: AnomalyKind, expected: np.ndarray, set_aside: bool
    ) -> Anomaly:
        offset, expected = self.detector.start, expected[start:stop].copy()
        values = self.series.values[offset + start : offset + stop]
        if self.series.kind == "running total":
            expected = values + np.nancumsum(expected - self.detector.values[start:stop])
        first = self.series.first + offset
        return Anomaly(first + start, first + stop, kind, values, expected, set_aside)

    def _with(self, values: np.ndarray) -> Series:
        """The series with these as its recent values before the origin."""
        own = self.detector
        if np.array_equal(values, own.values, equal_nan=True):
            return own.series
        whole = own.series.values.copy()
        whole[own.start : own.stop] = values
        # What was marked now has its expected value, which the methods are to use.
        return replace(own.series, values=whole, marks=())
