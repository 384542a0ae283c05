"""The forecasts that a plan has issued: its figures as they stood before newer data came."""

import json
import zipfile
from collections.abc import Container, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.planning.edits import Layout
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.periods import possible_periods
from seqstudio.tasks.forecast.planning.plan import Move, Node, Override
from seqstudio.tasks.forecast.results import HI80, LO80, POINT

_FORMAT = 1
# Each band of a sum takes a calculation of its own, and a refresh waits for them.
_MOST_WITH_PERIOD_BANDS = 500


@dataclass(frozen=True, eq=False)
class Issue:
    """The figures of every series and total, for one state of the data."""

    layout: Layout
    until: str
    """The time of the last value that was known, in ISO 8601."""
    starts: Mapping[Node, str]
    """The time of each node's first figure."""
    figures: Mapping[Node, np.ndarray]
    """(5, horizon): the model's forecast, that under the scenario, the plan's, and its 80% band."""
    overrides: Sequence[Override]
    """Each with the figure that it came to."""
    scenario: str
    figures_before: Sequence[float]
    """For each override, the figure that it replaced."""
    period_bands: Mapping[Node, Mapping[str, Sequence[float]]]
    """The plan's 80% band for each period of several steps, by `period_key`."""

    def moved(self, moves: Sequence[Move], present: Container[Node]) -> "Issue":
        """The same under the names that its nodes have now. None takes the place of another."""
        own_names = {node: node for node in self.figures}
        for old, new in moves:
            if old in own_names and old not in present and new not in own_names:
                own_names[new] = own_names.pop(old)
        names = {own: now for now, own in own_names.items()}
        return replace(
            self,
            starts={names[node]: each for node, each in self.starts.items()},
            figures={names[node]: each for node, each in self.figures.items()},
            overrides=[replace(each, node=names[each.node]) for each in self.overrides],
            period_bands={names[node]: each for node, each in self.period_bands.items()},
        )


def period_key(per: str, first: str) -> str:
    """What an issue calls the period that has this first step."""
    return f"{per} {first}"


def last_time(table: Table) -> str:
    """The time of a table's last value, in ISO 8601."""
    return table.calendar.labels(np.array([max(each.end for each in table.series) - 1]))[0]


def issue_of(forecast: PlanForecast) -> Issue:
    """A whole forecast as it stands, with its overrides and its scenario."""
    table, starts, figures = forecast.table, {}, {}
    for node, model in forecast.forecasts.items():
        [starts[node]] = table.calendar.labels(model.positions[:1])
        plan, tried = forecast.forecast(node).bands, forecast.before_overrides(node)
        figures[node] = np.array([model.bands[POINT], tried, plan[POINT], plan[LO80], plan[HI80]])
    current = list(filter(forecast.is_current, forecast.overrides))
    broadest = sorted(figures, key=forecast.hierarchy.index.__getitem__)[:_MOST_WITH_PERIOD_BANDS]
    return Issue(
        Layout.of(table),
        last_time(table),
        starts,
        figures,
        [replace(each, value=forecast.wanted(each)) for each in current],
        forecast.scenario,
        list(map(forecast.figure_before, current)),
        {node: _period_bands(forecast, node) for node in broadest},
    )


def _period_bands(forecast: PlanForecast, node: Node) -> dict[str, Sequence[float]]:
    bands = {}
    for per in possible_periods(forecast.table.calendar)[1:]:
        own = forecast.figures(node, per)
        for (first, _), band in zip(own.spans, own.plan[[LO80, HI80]].T.tolist(), strict=True):
            bands[period_key(per, first)] = band
    return bands


def save_issue(folder: Path, digest: str, issue: Issue) -> None:
    """Keep it as the forecast of the file with this digest, in place of any earlier one."""
    document = {
        "format": _FORMAT,
        "order": len(list(folder.glob("issue-*.npz"))),
        "layout": issue.layout,
        "until": issue.until,
        "starts": list(issue.starts.items()),
        "overrides": list(map(astuple, issue.overrides)),
        "scenario": issue.scenario,
        "figures_before": issue.figures_before,
        "period_bands": list(issue.period_bands.items()),
    }
    with atomic(folder / f"issue-{digest}.npz") as scratch:
        text = np.frombuffer(json.dumps(document).encode(), np.uint8)
        np.savez(scratch, document=text, figures=np.array(list(issue.figures.values())))


def load_issues(folder: Path, layout: Layout, monitor: Monitor) -> list[Issue]:
    """The plan's issues in the order that they were made, in this layout where they fit it."""
    found = []
    for file in folder.glob("issue-*.npz"):
        monitor.check()
        try:
            found.append(_load(file, layout))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            monitor.notice(
                f"An earlier forecast is left out of the track record: {file} is damaged, or was "
                "saved by a newer SeqStudio."
            )
    return [issue for _, issue in sorted(found, key=lambda pair: pair[0])]


def _load(file: Path, wanted: Layout) -> tuple[int, Issue]:
    with file.open("rb") as opened:
        archive = np.load(opened, allow_pickle=False)
        document, figures = json.loads(archive["document"].tobytes()), archive["figures"]
    if document["format"] > _FORMAT:
        raise ValueError(document["format"])
    keys, *rest = document["layout"]
    stored = Layout(tuple(keys), *rest)
    layout = wanted if wanted.identity == stored.identity else stored

    def node_of(written: tuple[str, list[str | None]]) -> Node:
        return stored.moved(Node(written[0], tuple(written[1])), layout)

    starts = {node_of(node): start for node, start in document["starts"]}
    overrides = [Override(node_of(node), *rest) for node, *rest in document["overrides"]]
    by_node = dict(zip(starts, figures, strict=True))
    issue = Issue(
        layout,
        document["until"],
        starts,
        by_node,
        overrides,
        document["scenario"],
        document["figures_before"],
        {node_of(node): bands for node, bands in document["period_bands"]},
    )
    return document["order"], issue
