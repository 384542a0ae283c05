"""How much of a scenario's effect the user's fixed overrides take away."""

from collections.abc import Callable

from seqstudio.core.wording import listed
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.plan import Node
from seqstudio.tasks.forecast.planning.tracking import period_title

_MOST_NAMED = 2


def describe_absorption(forecast: PlanForecast, node: Node, write: Callable[[float], str]) -> str:
    """The overrides that alter the scenario's effect on a node, and the effect without them.

    Empty if the difference would not show in figures as `write` gives them.
    """
    if not (fixed := forecast.absorbing(node)):
        return ""
    left_out = set(fixed)
    others = [each for each in forecast.overrides if each not in left_out]
    effect, freed = (
        _effect(forecast, node),
        _effect(forecast.adjusted(others, forecast.edits), node),
    )
    if write(abs(freed - effect)) == write(0):
        return ""
    calendar, name = forecast.table.calendar, forecast.hierarchy.name
    names = listed(
        (f"{name(each.node)} in {period_title(calendar, each.first, each.last)}" for each in fixed),
        _MOST_NAMED,
    )
    size = write(abs(freed))
    result = "change nothing here"
    if size != write(0):
        result = f"add {size}" if freed > 0 else f"take off {size}"
    if len(fixed) == 1:
        return f"The override of {names} is fixed. Without it, the scenario would {result}."
    return f"The overrides of {names} are fixed. Without them, the scenario would {result}."


def _effect(forecast: PlanForecast, node: Node) -> float:
    return forecast.outline(node)[0] - forecast.adjusted(forecast.overrides).outline(node)[0]
