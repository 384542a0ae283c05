"""The slow parts of opening and refreshing a plan. Each runs in a job, with a store of its own."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import PRIVATE_FOLDER, note_source
from seqstudio.data.tables.calendars import Steps
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.planning.edits import Layout
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.hierarchy import node_of
from seqstudio.tasks.forecast.planning.issues import (
    Issue,
    issue_of,
    last_time,
    load_issues,
    save_issue,
)
from seqstudio.tasks.forecast.planning.snapshot import Snapshot, load_snapshot
from seqstudio.tasks.forecast.planning.sources import SourceFile, keep_file
from seqstudio.tasks.forecast.planning.store import PlanStore, SavedPlan, plan_folder
from seqstudio.tasks.forecast.settings import ForecastReadOptions
from seqstudio.tasks.forecast.task import TASK

_ROUNDING = 0.01


@dataclass(frozen=True)
class Reading:
    """A file and how to read it, for the plan of this number, or for a new one."""

    source: SourceFile
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those that are not left to the reader."""
    plan: int = 0

    def changed(self, changes: Mapping[str, Any]) -> "Reading":
        known = ForecastReadOptions.model_fields
        options = {
            key: value
            for key, value in {**self.options, **changes}.items()
            if key in known and value != known[key].default
        }
        return Reading(self.source, options, self.plan)


@dataclass(frozen=True, eq=False)
class Loaded:
    """A table that has been read, with what its plan keeps on disk."""

    reading: Reading
    table: Table
    summary: str
    issues: Sequence[Issue] = ()
    snapshot: Snapshot | None = None
    is_new: bool = False
    """Whether its plan has just been made."""


def load_plan(number: int, monitor: Monitor) -> Loaded:
    """A plan's table as it was last read, and its forecast if one was finished."""
    monitor.phase("Opening the plan")
    with closing(PlanStore()) as store:
        saved = store.get(number)
    reading = Reading(saved.source, saved.plan.options, number)
    if saved.source.path:
        note_source(saved.source.path)
    plan_folder(number).mkdir(PRIVATE_FOLDER, exist_ok=True)  # The user may have cleared it away.
    snapshot = load_snapshot(plan_folder(number))
    if snapshot and (snapshot.digest, snapshot.options) == (saved.source.digest, reading.options):
        return _loaded(reading, snapshot.table, monitor, snapshot)
    return read(Reading(_available(saved, monitor), reading.options, number), monitor)


def read(reading: Reading, monitor: Monitor, before: Loaded | None = None) -> Loaded:
    """Read the copy of a file, unless only the horizon differs from `before`."""
    options = ForecastReadOptions.parse(reading.options)
    if before and before.reading.changed({"horizon": options.horizon}) == reading:
        table = replace(before.table, horizon=options.horizon)
        return Loaded(reading, table, before.summary, before.issues)
    table = TASK.read([reading.source.copy], options, monitor)
    if options.sheet:
        table = replace(table, detected={**table.detected, "sheet": options.sheet})
    return _loaded(reading, table, monitor)


def with_issue(loaded: Loaded, digest: str, forecast: PlanForecast, monitor: Monitor) -> Loaded:
    """Issue the forecast of the file with this digest, which is about to be replaced."""
    save_issue(plan_folder(loaded.reading.plan), digest, issue_of(forecast))
    return _loaded(loaded.reading, loaded.table, monitor)


def why_not_newer(before: Loaded, after: Loaded) -> str:
    """Why a table that the user would refresh a plan from seems a mistake. Empty if it does not."""
    old, new = before.reading.source, after.reading.source
    if not _same_series(before.table, after.table):
        return f"{new.name} has none of its series."
    is_dated = not isinstance(before.table.calendar, Steps)
    if is_dated and new.path != old.path and last_time(after.table) < last_time(before.table):
        return f"{new.name} ends earlier than the data that it has."
    return ""


def shares_history(table: Table, other: Table) -> bool:
    """Whether two tables mostly agree wherever both have a value for a series and a time."""
    same = compared = 0
    for one, two in _same_series(table, other):
        start, stop = max(one.first, two.first), min(one.end, two.end)
        if start < stop:
            old, new = (each.values[start - each.first : stop - each.first] for each in (one, two))
            known = ~np.isnan(old + new)
            same += np.isclose(old[known], new[known], rtol=_ROUNDING).sum()
            compared += known.sum()
    return 2 * same > compared


def _same_series(table: Table, other: Table) -> list[tuple[Series, Series]]:
    old, new = Layout.of(table), Layout.of(other)
    if old._replace(step=new.step).identity != new.identity:
        return []
    known = {old.moved(node_of(each), new): each for each in table.series}
    return [(known[node_of(each)], each) for each in other.series if node_of(each) in known]


def _loaded(
    reading: Reading, table: Table, monitor: Monitor, snapshot: Snapshot | None = None
) -> Loaded:
    folder = plan_folder(reading.plan)
    issues = load_issues(folder, Layout.of(table), monitor) if reading.plan else []
    return Loaded(reading, table, table.preview().summary, issues, snapshot)


def _available(saved: SavedPlan, monitor: Monitor) -> SourceFile:
    """The plan's copy of its file or, if that has been removed from the library, a new one."""
    source = saved.source
    if source.copy.exists():
        return source
    if source.path and source.path.is_file():
        return keep_file(source.path, monitor)
    raise UserError(
        f"“{saved.plan.name}” cannot be opened: its copy of {source.name} has been removed from "
        "the library. Open that file again, and the plan comes back."
    )
