"""How much of a scenario's effect the user's fixed overrides take away."""

from collections.abc import Callable, Collection

from seqstudio.core.wording import listed
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.plan import Node, Override
from seqstudio.tasks.forecast.planning.tracking import period_title

_MOST_NAMED, _MOST_TRIED_SINGLY = 2, 6


def describe_absorption(forecast: PlanForecast, node: Node, write: Callable[[float], str]) -> str:
    """The overrides that alter the scenario's effect on a node, and the effect without them.

    Empty if the difference would not show in figures as `write` gives them.
    """
    if not (fixed := forecast.absorbing(node)):
        return ""
    freed = _effect(forecast, node, set(fixed))

    def matters(left_out: Collection[Override]) -> bool:
        return write(abs(_effect(forecast, node, left_out) - freed)) != write(0)

    if not matters(()):
        return ""
    if 1 < len(fixed) <= _MOST_TRIED_SINGLY:
        # One within a total that follows the scenario, for example, takes nothing from that total.
        for each in tuple(fixed):
            if not matters(rest := [other for other in fixed if other != each]):
                fixed = rest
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


def _effect(forecast: PlanForecast, node: Node, left_out: Collection[Override]) -> float:
    """What the scenario adds to a node's whole horizon, without some of the overrides."""
    kept = [each for each in forecast.overrides if each not in left_out]
    tried, base = forecast.adjusted(kept, forecast.edits), forecast.adjusted(kept)
    return tried.outline(node)[0] - base.outline(node)[0]
