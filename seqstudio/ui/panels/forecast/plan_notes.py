"""The notes on the open plan, and how much each matters."""

from collections.abc import Iterator
from dataclasses import replace

from seqstudio.core.jobs import Event, Notice, Partial
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.notices import describe_findings, stopped_notes
from seqstudio.tasks.forecast.planning.hierarchy import node_of
from seqstudio.tasks.forecast.results import Forecast, describe_fallbacks
from seqstudio.ui.panels.forecast.assumptions import is_marked, open_assumption
from seqstudio.ui.panels.forecast.notes_banner import Priority
from seqstudio.ui.panels.forecast.open_plan import OpenPlan


def plan_notes(open_plan: OpenPlan) -> dict[str, Priority]:
    """The notes that are true of the plan as it is now."""
    if not (table := open_plan.table):
        return {}
    # The reading of the table names those that have no recent rows.
    stopped = stopped_notes([each for each in table.series if not each.gap])
    return {
        **dict.fromkeys(open_plan.warnings, Priority.WARNING),
        **dict.fromkeys((*table.repairs, *stopped), Priority.READING),
        **dict(_findings(open_plan)),
    }


def _findings(open_plan: OpenPlan) -> Iterator[tuple[str, Priority]]:
    """The unusual values and assumed endings on which the user has not given their own word."""
    plan, found = open_plan.plan, []
    for node, made in open_plan.forecast.forecasts.items() if open_plan.forecast else ():
        if made.anomalies and not node.is_total:
            ending = open_assumption(plan, node, made)
            answered = made.assumption.start if made.assumption and not ending else None
            runs = [
                run
                for run in made.anomalies
                if run.start != answered and not is_marked(plan, made.calendar, node, run)
            ]
            found.append(replace(made, anomalies=runs, assumption=ending))
    for note in describe_findings(found):
        named = (each for each in found if note.startswith(each.series.name))
        if own := next((each for each in named if note in describe_findings([each])), None):
            yield from _series_findings(own, is_on_show=node_of(own.series) == open_plan.node)
        else:
            yield note, Priority.DETAIL


def _series_findings(forecast: Forecast, is_on_show: bool) -> Iterator[tuple[str, Priority]]:
    """The assumed ending, apart from the series' other unusual values."""
    others = forecast.anomalies
    if ending := forecast.assumption:
        # The series on show has it over its numbers already.
        priority = Priority.DETAIL if is_on_show else Priority.ASSUMPTION
        yield f"{forecast.series.name}: {ending.text}", priority
        others = [each for each in others if each.start != ending.start]
    for note in describe_findings([replace(forecast, anomalies=others, assumption=None)]):
        yield note, Priority.DETAIL


class WarningFilter:
    """Picks out a job's warnings: the notices that neither `plan_notes` nor Diagnostics gives.

    It knows the others by the forecasts that they are about, which a job reports before them.
    """

    def __init__(self, table: Table) -> None:
        self._names = [each.name for each in table.series]
        groups = (table.series, *([each] for each in table.series if each.stopped))
        self._stopped = {note for group in groups for note in stopped_notes(group)}
        self._unusual: dict[str, Forecast] = {}
        self._member_fallbacks: set[str] = set()

    def warning_in(self, event: Event) -> str | None:
        """It has to be given each of the job's events, in order."""
        if isinstance(event, Partial) and isinstance(made := event.value, Forecast):
            if made.anomalies:
                self._unusual[made.series.name] = made
            if made.fallbacks and not made.replaced:
                self._member_fallbacks.add(describe_fallbacks(made.fallbacks))
        if isinstance(event, Notice) and not self._is_said_elsewhere(event.text):
            return event.text
        return None

    def _is_said_elsewhere(self, text: str) -> bool:
        if text in self._stopped or text.endswith(tuple(self._member_fallbacks)):
            return True
        unusual = [self._unusual[name] for name in self._names if name in self._unusual]
        groups = (unusual, *([each] for each in unusual if text.startswith(each.series.name)))
        return any(text in describe_findings(group) for group in groups)
