"""What a forecast has to say in words: what it set aside, assumed, or could not take in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from seqstudio.core.wording import counted, figure, listed
from seqstudio.data.tables.calendars import Calendar
from seqstudio.data.tables.series import Series, Table, varies
from seqstudio.tasks.forecast.results import (
    Anomaly,
    Assumption,
    Fallback,
    Findings,
    describe_fallbacks,
)
from seqstudio.tasks.forecast.wording import span_title, step_noun

_NEARLY_TWO_YEARS = 1.9
# Nobody expects a yearly pattern in a forecast of the next few hours.
_MIN_SHARE_OF_A_YEAR = 1 / 53
_SERIES_DESCRIBED, _RUNS_NAMED = 5, 6


def describe_ending(anomaly: Anomaly, calendar: Calendar) -> Assumption:
    """How the anomaly that a series ends in was read, and the other way to read it."""
    span, noun = span_title(calendar, anomaly.start, anomaly.stop), step_noun(calendar)
    known = ~np.isnan(anomaly.values)
    value, expected = (float(each[known].mean()) for each in (anomaly.values, anomaly.expected))
    each = f" a {noun}".replace("a hour", "an hour") if len(anomaly.values) > 1 else ""
    seen = f"{span} came to {figure(value, 3)}{each}, where {figure(expected, 3)} was expected."
    if not anomaly.set_aside:
        text = f"{seen} This is taken to be the new level."
        return Assumption(anomaly.start, anomaly.stop, True, text, "Treat it as temporary")
    what = {
        "part period": f"an unfinished {noun}",
        "stock-out": "a stock-out that will end",
    }.get(anomaly.kind, f"a {anomaly.kind} that will pass")
    text = f"{seen} This is taken to be {what}, and set aside."
    return Assumption(anomaly.start, anomaly.stop, False, text, "Treat it as the new level")


def describe_stop(series: Series, calendar: Calendar) -> Assumption | None:
    """How the zeros that a stopped series ends in were read, if it has no gap after them."""
    start = series.first + series.active_length
    if series.gap or start == series.end:
        return None
    span = span_title(calendar, start, series.end)
    text = f"{span} came to nothing. This is taken to mean that it has stopped."
    return Assumption(start, series.end, True, text, "Treat it as temporary")


def describe_findings(found: Sequence[Findings]) -> Iterator[str]:
    """What was set aside, followed and assumed. Of many series, the first few are described."""
    unusual = [each for each in found if each.anomalies]
    # The ends matter most, as the forecast hangs on them.
    unusual.sort(
        key=lambda each: (not each.assumption, not any(a.set_aside for a in each.anomalies))
    )
    for each in unusual[:_SERIES_DESCRIBED]:
        yield f"{each.series.name}: {' '.join(_sentences(each))}"
    if rest := unusual[_SERIES_DESCRIBED:]:
        names = listed((each.series.name for each in rest), 3)
        ends = sum(each.assumption is not None for each in rest)
        at_end = f", in {ends:,} of them at the very end" if ends else ""
        yield f"There are also unusual values in {names}{at_end}."


def _sentences(found: Findings) -> Iterator[str]:
    def title(each: Anomaly) -> str:
        return span_title(found.calendar, each.start, each.stop)

    aside = [each for each in found.anomalies if each.set_aside]
    if aside:
        named = [f"{title(each)} ({each.kind})" for each in aside[-_RUNS_NAMED:]]
        rest = f"; and {len(aside) - len(named):,} earlier" if len(aside) > len(named) else ""
        yield f"Set aside as not typical: {'; '.join(named)}{rest}."
    kept = [a for a in found.anomalies if not a.set_aside and a.kind != "change of level"]
    if kept:
        yield f"Unusual, but left in: {listed(map(title, kept[::-1]), 3)}."
    ending = found.assumption
    shifts = [each for each in found.anomalies if each.kind == "change of level"]
    if earlier := [each for each in shifts if not ending or each.start != ending.start]:
        yield f"The level changed in {listed(map(title, earlier), 3)}; the new one is followed."
    if ending:
        yield ending.text


def stopped_notes(series: Sequence[Series]) -> Iterator[str]:
    """Which series have stopped, and what is forecast for them."""
    for is_amount, text in ((True, "as zero"), (False, "at the last value")):
        names = [s.name for s in series if s.stopped and (s.kind == "amount") == is_amount]
        if names:
            yield f"Stopped long ago, and so forecast {text}: {listed(names)}."


def history_notes(table: Table, series: Sequence[Series], horizon: int) -> Iterator[str]:
    """Which series are too short to show a yearly pattern."""
    end = series[0].end if series else 0
    before = table.calendar.year_before(end)
    year = 0 if before is None else end - before
    if year < 2 or horizon < _MIN_SHARE_OF_A_YEAR * year:
        return
    for least, most, text in (
        (0, 1, "under a year of history, so a yearly peak such as Christmas cannot be seen"),
        (
            1,
            _NEARLY_TWO_YEARS,
            "under two years of history, so a yearly peak is hard to tell from a one-off",
        ),
    ):
        short = [each for each in table.series if least <= len(each.values) / year < most]
        if len(short) == len(table.series):
            yield f"There is {text}."
        elif set(short) & set(series):
            verb = "has" if len(short) == 1 else "have"
            yield f"{listed((each.name for each in short), 3)} {verb} {text}."


def fallback_notes(found: Mapping[Series, Iterable[Fallback]]) -> list[str]:
    """A note for each group of series in which the same rules stood in."""
    names: dict[str, list[str]] = {}
    for series, fallbacks in found.items():
        if text := describe_fallbacks(fallbacks):
            names.setdefault(text, []).append(series.name)
    return [f"{listed(own, 3)}: {text}" for text, own in names.items()]


def covariate_notes(series: Sequence[Series], horizon: int, reads: str) -> Iterator[str]:
    """Which drivers a method that `reads` such covariates cannot use, and why."""
    series = [each for each in series if not each.stopped]
    covariates = [covariate for each in series for covariate in each.covariates]
    if reads == "none" and covariates:
        yield f"This method ignores drivers: {listed(dict.fromkeys(c.name for c in covariates))}."
        return
    if reads == "known ahead" and (past := dict.fromkeys(c.name for c in covariates if not c.lead)):
        where = ""
        lacking = [each.name for each in series if not all(c.lead for c in each.covariates)]
        if len(lacking) < len(series):
            where = f" in {listed(lacking, 3)}"
        yield (
            f"The table has no plan for {listed(past)}{where}, so a price is assumed to stay at "
            "its recent regular level, and other drivers to be as usual. Add rows for the coming "
            "dates, or try a scenario."
        )
    new = {
        covariate.name
        for each in series
        for covariate in each.covariates
        if not varies(covariate.values[: len(each.values)])
        and varies(covariate.values[: len(each.values) + horizon])
    }
    if new:
        yield f"Never changed in the past, so its effect cannot be learned: {listed(sorted(new))}."
    if short := [each for each in covariates if 0 < each.lead < horizon]:
        names = listed(dict.fromkeys(each.name for each in short))
        yield (
            f"Known for only {counted(min(each.lead for each in short), 'step')} of the "
            f"{horizon:,} to forecast: {names}. Add rows to the table to plan further ahead."
        )
