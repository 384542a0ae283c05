"""The saved plans. What is small is in a database, and each plan has a folder for its figures."""

import json
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from seqstudio.core.database import Database
from seqstudio.core.errors import UserError
from seqstudio.core.paths import library_folder
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.planning.edits import Edits, Layout, merged
from seqstudio.tasks.forecast.planning.issues import last_time
from seqstudio.tasks.forecast.planning.plan import Plan
from seqstudio.tasks.forecast.planning.sources import SourceFile, copies_folder

# Texts are JSON, which can hold any name that a file can have.
_SCHEMA = """
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS plans (
    id INTEGER PRIMARY KEY, used INTEGER,
    settings TEXT, source TEXT, contents TEXT, view TEXT);
CREATE TABLE IF NOT EXISTS edits (
    plan INTEGER REFERENCES plans ON DELETE CASCADE, identity TEXT, layout TEXT, edits TEXT,
    PRIMARY KEY (plan, identity));
"""
_NEXT_USE = "(SELECT coalesce(max(used), 0) + 1 FROM plans)"
_RECORDS = "SELECT id, settings, source, contents, view FROM plans"
_EDITS = TypeAdapter(Edits)
_ABANDONED_SECONDS = 86_400


@dataclass(frozen=True)
class Contents:
    """What a plan's table holds, by which a later export of the same data is known."""

    columns: Sequence[str]
    until: str
    """The time of the last value, in ISO 8601."""

    @classmethod
    def of(cls, table: Table) -> "Contents":
        names = (heading.rpartition("\n")[0] for heading in table.excerpt[0])
        return cls(sorted(map(str.casefold, names)), last_time(table))


@dataclass(frozen=True)
class SavedPlan:
    """A plan in the store."""

    id: int
    plan: Plan
    """Without its edits, which depend on the layout."""
    source: SourceFile
    contents: Contents
    view: Mapping[str, Any]


class PlanGoneError(UserError):
    """The plan was deleted, as another window can do at any time."""

    def __init__(self, message: str = "That plan has been deleted in another window.") -> None:
        super().__init__(message)


def plan_folder(number: int) -> Path:
    """The folder of a plan's forecasts."""
    return library_folder("plans") / str(number)


class PlanStore(Database):
    """The database of plans."""

    file_name, contents, version, schema = "plans.sqlite", "plans", 1, _SCHEMA

    def recent(self) -> list[SavedPlan]:
        """All plans, the last used first."""
        with self._transaction() as database:
            return list(map(_record, database.execute(f"{_RECORDS} ORDER BY used DESC")))

    def find(self, source: SourceFile) -> SavedPlan | None:
        """The plan of a file: one that is read from that place, or one whose file has moved there.

        It looks at the disk, so call it in a job.
        """
        plans = self.recent()
        here = (each for each in plans if source.path and each.source.path == source.path)
        moved = (
            each
            for each in plans
            if each.source.digest == source.digest
            and not (each.source.path and each.source.path.exists())
        )
        return next(here, None) or next(moved, None)

    def continued_by(self, number: int) -> SavedPlan | None:
        """The last used of the other plans whose next export this plan's table could be."""
        contents = self.get(number).contents
        fitting = (
            each
            for each in self.recent()
            if each.contents.columns == contents.columns and each.contents.until <= contents.until
        )
        return next((each for each in fitting if each.id != number), None)

    def get(self, number: int) -> SavedPlan:
        with self._transaction() as database:
            return _get(database, number)

    def plan(self, number: int, layout: Layout) -> Plan:
        """A plan with the edits that were made in this layout."""
        with self._transaction() as database:
            return _plan(database, number, layout)

    def all_edits(self, number: int) -> dict[Layout, Edits]:
        query = "SELECT layout, edits FROM edits WHERE plan = ?"
        with self._transaction() as database:
            return dict(map(_edits, database.execute(query, (number,))))

    def add(self, plan: Plan, source: SourceFile, contents: Contents) -> int:
        """Store a new plan, under a name that no other has."""
        settings = _settings(replace(plan, name=self.free_name(plan.name)))
        # At random, so that a new database never takes the folder of a plan of the one before.
        number = secrets.randbelow(10**15) + 1
        values = number, settings, _source(source), json.dumps(vars(contents))
        query = f"INSERT INTO plans VALUES (?, {_NEXT_USE}, ?, ?, ?, '{{}}')"
        with self._transaction() as database:
            database.execute(query, values)
        library_folder("plans", str(number))
        return number

    def free_name(self, wanted: str) -> str:
        taken = {each.plan.name for each in self.recent()}
        names = (wanted if number == 1 else f"{wanted} {number}" for number in count(1))
        return next(name for name in names if name not in taken)

    def save(self, number: int, layout: Layout, before: Plan, after: Plan) -> Plan:
        """Store one change, and give the plan with it and with what other windows have stored."""
        with self._writing() as database:
            current = _plan(database, number, layout)
            plan = merged(before, after, current)
            _update(database, number, "settings", _settings(plan))
            if (edits := Edits.of(plan)) != Edits.of(current):
                texts = map(json.dumps, (layout.identity, layout, _EDITS.dump_python(edits)))
                database.execute("REPLACE INTO edits VALUES (?, ?, ?, ?)", (number, *texts))
        return plan

    def save_reading(
        self, number: int, source: SourceFile, options: Mapping[str, Any], contents: Contents
    ) -> None:
        """Store what the plan's table was read from, and how."""
        with self._writing() as database:
            before = _get(database, number)
            _update(database, number, "settings", _settings(replace(before.plan, options=options)))
            _update(database, number, "source", _source(source))
            _update(database, number, "contents", json.dumps(vars(contents)))

    def save_view(self, number: int, view: Mapping[str, Any]) -> None:
        """Store what is on show, and make this the plan that the next launch opens."""
        query = f"UPDATE plans SET view = ?, used = {_NEXT_USE} WHERE id = ?"
        with self._transaction() as database:
            database.execute(query, (json.dumps(view), number))

    def duplicate(self, number: int) -> int:
        """Copy a plan with all that it holds. Its files can be large, so call this in a job."""
        saved = self.get(number)
        plan = replace(saved.plan, name=f"{saved.plan.name} copy")
        copy = self.add(plan, saved.source, saved.contents)
        with self._transaction() as database:
            _update(database, copy, "view", json.dumps(saved.view))
            query = "INSERT INTO edits SELECT ?, identity, layout, edits FROM edits WHERE plan = ?"
            database.execute(query, (copy, number))
        for file in plan_folder(number).glob("[!.]*"):
            shutil.copyfile(file, plan_folder(copy) / file.name)
        return copy

    def delete(self, number: int) -> None:
        """Remove a plan and its figures. The copy of its file goes unless another plan has it."""
        source = self.get(number).source
        with self._transaction() as database:
            database.execute("DELETE FROM plans WHERE id = ?", (number,))
        shutil.rmtree(plan_folder(number), ignore_errors=True)
        self.release(source)

    def release(self, source: SourceFile) -> None:
        """Remove the copy of a file, if no plan has it."""
        if all(each.source.digest != source.digest for each in self.recent()):
            shutil.rmtree(source.copy.parent, ignore_errors=True)

    def tidy(self) -> None:
        """Remove the copies that no plan has, other than those that a window may be reading."""
        used = {each.source.digest for each in self.recent()}
        for each in copies_folder().iterdir():
            with suppress(OSError):
                if (
                    each.name not in used
                    and time.time() - each.stat().st_mtime > _ABANDONED_SECONDS
                ):
                    shutil.rmtree(each) if each.is_dir() else each.unlink()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction in which no other window can write between a read and a write."""
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            yield database


def _get(database: sqlite3.Connection, number: int) -> SavedPlan:
    if not (row := database.execute(f"{_RECORDS} WHERE id = ?", (number,)).fetchone()):
        raise PlanGoneError
    return _record(row)


def _plan(database: sqlite3.Connection, number: int, layout: Layout) -> Plan:
    plan = _get(database, number).plan
    query = "SELECT layout, edits FROM edits WHERE plan = ? AND identity = ?"
    if not (row := database.execute(query, (number, json.dumps(layout.identity))).fetchone()):
        return plan
    stored_layout, edits = _edits(row)
    return edits.moved(stored_layout, layout).put_in(plan)


def _update(database: sqlite3.Connection, number: int, column: str, text: str) -> None:
    database.execute(f"UPDATE plans SET {column} = ? WHERE id = ?", (text, number))


def _record(row: Sequence[Any]) -> SavedPlan:
    settings, source, contents, view = map(json.loads, row[1:])
    path = source["path"]
    plan = Plan(**settings, sources=(path,) if path else ())
    source = SourceFile(**source | {"path": Path(path) if path else None})
    return SavedPlan(row[0], plan, source, Contents(**contents), view)


def _edits(row: Sequence[str]) -> tuple[Layout, Edits]:
    (keys, *rest), edits = map(json.loads, row)
    return Layout(tuple(keys), *rest), _EDITS.validate_python(edits)


def _settings(plan: Plan) -> str:
    options = dict(plan.options)
    return json.dumps(
        {"name": plan.name, "options": options, "model": plan.model, "totals": plan.totals}
    )


def _source(source: SourceFile) -> str:
    return json.dumps(vars(source) | {"path": os.fspath(source.path or "")})
