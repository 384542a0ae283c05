"""Which of a forecast's assumptions the user has answered."""

from seqstudio.data.tables.calendars import Calendar
from seqstudio.tasks.forecast.planning.corrections import mark_on, steps_of
from seqstudio.tasks.forecast.planning.plan import Mark, Node, Plan
from seqstudio.tasks.forecast.results import Anomaly, Assumption, Forecast


def is_marked(plan: Plan, calendar: Calendar, node: Node, run: Anomaly | Assumption) -> bool:
    """Whether the user has given their own word on these steps."""
    return mark_on(plan, calendar, node, range(run.start, run.stop)) is not None


def confirmation_of(plan: Plan, node: Node, forecast: Forecast) -> Mark | None:
    """The user's word that the forecast's assumption is right.

    It holds as a lasting change goes on, but not if what was to pass has outlasted a refresh.
    """
    if not (assumed := forecast.assumption):
        return None
    for each in plan.confirmed:
        if each.node == node and each.typical == assumed.lasting:
            steps = steps_of(forecast.calendar, each)
            if assumed.start in steps and (assumed.lasting or assumed.stop <= steps.stop):
                return each
    return None


def open_assumption(plan: Plan, node: Node, forecast: Forecast) -> Assumption | None:
    """The forecast's assumption, unless the user has confirmed it or marked its steps."""
    assumed = forecast.assumption
    if not assumed or is_marked(plan, forecast.calendar, node, assumed):
        return None
    return None if confirmation_of(plan, node, forecast) else assumed
