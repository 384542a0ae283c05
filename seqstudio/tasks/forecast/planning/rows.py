"""A plan's figures as rows, for the command's output and the window's export."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from seqstudio.data.export import Cell, Row
from seqstudio.tasks.forecast.planning.figures import Figures, PlanForecast
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.plan import ALL, Node, Override, Per
from seqstudio.tasks.forecast.results import COLUMNS, POINT, describe_fallbacks

_CHANGE_COLUMNS = ("model_forecast", "override_note")
_OWN_COLUMNS = ("series", "time", *COLUMNS, *_CHANGE_COLUMNS, "note")


def plan_rows(forecast: PlanForecast, per: Per = "step", totals: bool = True) -> Iterator[Row]:
    """A row for each series and period, under a header.

    With `totals`, the totals come first, and each key has a column. Periods longer than a step
    add their titles. Overrides or a scenario add the model's own figure and the user's note. A last
    column names the scenario, and any rule that stood in for the method.
    """
    hierarchy = forecast.hierarchy
    nodes = [
        node
        for node in hierarchy.nodes
        if node in forecast.forecasts and (totals or not node.is_total)
    ]
    overrides = [each for each in forecast.overrides if forecast.is_current(each)]
    changed = bool(overrides or forecast.edits)
    stood_in = any(forecast.forecasts[node].replaced for node in nodes)
    scenario = f"Scenario “{forecast.scenario}”." if forecast.scenario else ""
    noted, titled = stood_in or bool(scenario), ["period"] if per != "step" else []
    yield (
        *("series", "time", *COLUMNS),
        *(key_headings(forecast.table.keys, [*_OWN_COLUMNS, *titled]) if totals else ()),
        *titled,
        *(_CHANGE_COLUMNS if changed else ()),
        *(["note"] if noted else []),
    )
    for node in nodes:
        figures = forecast.figures(node, per)
        name = unique_name(hierarchy, node) if totals else hierarchy.name(node)
        keys = key_cells(node) if totals else []
        note = describe_fallbacks(forecast.forecasts[node].fallbacks) if stood_in else ""
        notes = [f"{scenario} {note}".strip() or None] if noted else []
        changes: list[tuple[Cell, ...]] = [()] * len(figures.times)
        if changed:
            reasons = override_notes(forecast, node, figures, overrides)
            changes = list(zip(figures.model[POINT].tolist(), reasons, strict=True))
        periods = zip(figures.times, figures.titles, figures.plan.T.tolist(), changes, strict=True)
        for time, title, numbers, change in periods:
            yield name, time, *numbers, *keys, *([title] if titled else []), *change, *notes


def key_headings(keys: Sequence[str], taken: Collection[str]) -> list[str]:
    """The keys' names, changed where one would be mistaken for a column of ours."""
    headings = []
    for key in keys:
        heading = key
        while heading in taken or (heading != key and heading in keys):
            heading += " (key)"
        headings.append(heading)
    return headings


def key_cells(node: Node) -> list[str]:
    """A node's value for each key. "All" always means a sum, even if the table uses that word."""
    return [
        ALL if key is None else f"{key} (not a total)" if key == ALL else key for key in node.keys
    ]


def unique_name(hierarchy: Hierarchy, node: Node) -> str:
    """A name that no total shares with a series."""
    if ALL not in node.keys:
        return hierarchy.name(node)
    return f"{' / '.join(key_cells(node))}: {node.column}"


def override_notes(
    forecast: PlanForecast, node: Node, figures: Figures, overrides: Iterable[Override]
) -> list[str | None]:
    """For each period, the notes of the overrides on it, or on a total that it is part of."""
    noted = [each for each in overrides if each.note and each.node.holds(node)]
    if not noted:
        return [None] * len(figures.spans)
    position = forecast.table.calendar.position
    spans = [(position(each.first), position(each.last), each.note) for each in noted]
    notes = []
    for first, last in ((position(first), position(last)) for first, last in figures.spans):
        own = (note for start, end, note in spans if start <= last and first <= end)
        notes.append("; ".join(dict.fromkeys(own)) or None)
    return notes
