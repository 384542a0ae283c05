"""Which of a forecast job's notices the banner gets, and how much each matters."""

from collections.abc import Iterator
from dataclasses import replace

from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.notices import describe_findings, stopped_notes
from seqstudio.tasks.forecast.planning.hierarchy import node_of
from seqstudio.tasks.forecast.results import Forecast, describe_fallbacks
from seqstudio.ui.panels.forecast.notes_banner import Priority
from seqstudio.ui.panels.forecast.open_plan import OpenPlan


class JobNotes:
    """Sorts a job's notices by the forecasts that they are about, which it reports before them."""

    def __init__(self) -> None:
        self._unusual: dict[str, Forecast] = {}
        self._member_fallbacks: set[str] = set()

    def clear(self) -> None:
        self._unusual.clear()
        self._member_fallbacks.clear()

    def add_result(self, result: object) -> None:
        if not isinstance(result, Forecast):
            return
        if result.anomalies:
            self._unusual[result.series.name] = result
        if result.fallbacks and not result.replaced:
            self._member_fallbacks.add(describe_fallbacks(result.fallbacks))

    def notes_for(self, notice: str, open_plan: OpenPlan) -> Iterator[tuple[str, Priority]]:
        """None for what Diagnostics says, or the reading of the table has said already."""
        is_repeat = open_plan.table and notice in _stopped_notes(open_plan.table)
        if is_repeat or notice.endswith(tuple(self._member_fallbacks)):
            return
        named = (each for name, each in self._unusual.items() if notice.startswith(name))
        if found := next((each for each in named if notice in describe_findings([each])), None):
            yield from _findings(found, is_on_show=node_of(found.series) == open_plan.node)
        elif notice in describe_findings(list(self._unusual.values())):
            yield notice, Priority.DETAIL
        else:
            yield notice, Priority.WARNING


def _stopped_notes(table: Table) -> set[str]:
    """Those that a forecast of all the series, or of one, can give."""
    groups = (table.series, *([each] for each in table.series if each.stopped))
    return {note for group in groups for note in stopped_notes(group)}


def _findings(forecast: Forecast, is_on_show: bool) -> Iterator[tuple[str, Priority]]:
    """The assumed ending, apart from the series' other unusual values."""
    others = forecast.anomalies
    if ending := forecast.assumption:
        # The series on show has it over its numbers already.
        priority = Priority.DETAIL if is_on_show else Priority.ASSUMPTION
        yield f"{forecast.series.name}: {ending.text}", priority
        others = [each for each in others if each.start != ending.start]
    for note in describe_findings([replace(forecast, anomalies=others, assumption=None)]):
        yield note, Priority.DETAIL
