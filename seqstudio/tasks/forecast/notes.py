"""What a forecast could not take into account, in words."""

from collections.abc import Iterable, Iterator, Sequence

from seqstudio.core.wording import counted, listed
from seqstudio.data.tables.series import Series, Table, varies
from seqstudio.tasks.forecast.results import Fallback, in_words

_LONG_ENOUGH_FOR_TWO_YEARS = 1.9
# Nobody expects a yearly pattern in a forecast of the next few hours.
_LEAST_SHARE_OF_A_YEAR = 1 / 53


def notes_on(
    table: Table, series: Sequence[Series], horizon: int, reads_covariates: str
) -> Iterator[str]:
    yield from _on_covariates(series, horizon, reads_covariates)
    end = series[0].end if series else 0
    before = table.calendar.year_before(end)
    year = 0 if before is None else end - before
    if year < 2 or horizon < _LEAST_SHARE_OF_A_YEAR * year:
        return
    for least, most, text in (
        (0, 1, "under a year of history, so a yearly peak such as Christmas cannot be seen"),
        (
            1,
            _LONG_ENOUGH_FOR_TWO_YEARS,
            "under two years of history, so a yearly peak is hard to tell from a one-off",
        ),
    ):
        short = [each for each in table.series if least <= len(each.values) / year < most]
        if len(short) == len(table.series):
            yield f"There is {text}."
        elif set(short) & set(series):
            verb = "has" if len(short) == 1 else "have"
            yield f"{listed((each.name for each in short), 3)} {verb} {text}."


def notes_on_fallbacks(found: Iterable[tuple[Series, Iterable[Fallback]]]) -> list[str]:
    """A note for each group of series in which the same rules stood in."""
    names: dict[str, list[str]] = {}
    for series, fallbacks in found:
        if text := in_words(fallbacks):
            names.setdefault(text, []).append(series.name)
    return [f"{listed(own, 3)}: {text}" for text, own in names.items()]


def _on_covariates(series: Sequence[Series], horizon: int, reads: str) -> Iterator[str]:
    leads = {covariate.name: covariate.lead for each in series for covariate in each.covariates}
    if reads == "none" and leads:
        yield f"This method ignores covariates: {listed(leads)}."
        return
    if reads == "known ahead" and (past := [name for name, lead in leads.items() if not lead]):
        yield f"This method ignores covariates that are known in the past only: {listed(past)}."
    new = {
        covariate.name
        for each in series
        for covariate in each.covariates
        if not varies(covariate.values[: len(each.values)])
        and varies(covariate.values[: len(each.values) + horizon])
    }
    if new:
        yield f"Never changed in the past, so its effect cannot be learned: {listed(sorted(new))}."
    if short := {name: lead for name, lead in leads.items() if 0 < lead < horizon}:
        yield (
            f"Known for only {counted(min(short.values()), 'step')} of the {horizon:,} to "
            f"forecast: {listed(short)}. Add rows to the table to plan further ahead."
        )
