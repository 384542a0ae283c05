"""A plan's report as a workbook: a summary with a chart, the plan, and a sheet for each topic."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import figure
from seqstudio.data.export import WORKBOOK_COLUMNS, WORKBOOK_ROWS, new_workbook
from seqstudio.tasks.forecast.planning.facts import Facts, Section
from seqstudio.tasks.forecast.planning.figures import Figures
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.outlook import (
    Outlook,
    Time,
    Value,
    measured,
    percent_change,
    shared_decimals,
)
from seqstudio.tasks.forecast.planning.plan import Node
from seqstudio.tasks.forecast.planning.rows import key_cells, key_headings, override_notes
from seqstudio.tasks.forecast.planning.workbook_chart import CHART_ROWS, native_chart
from seqstudio.tasks.forecast.planning.worksheet import (
    ACCENT,
    MUTED,
    ROWS_TO_MEASURE,
    RULE,
    Worksheet,
    titled,
)
from seqstudio.tasks.forecast.results import POINT

_GRAND_TOTAL: dict[str, Any] = {"bold": True, "bg_color": "#e1e7fc"}
_TOTAL: dict[str, Any] = {"bold": True, "bg_color": "#f1f3f8"}
_OVERRIDDEN: dict[str, Any] = {"font_color": "#00654a", "bg_color": "#dcf3ea", "italic": True}
_PERIODS_IN_THE_SUMMARY, _COLUMNS_ON_A_PAGE, _DEEPEST_OUTLINE, _LONGEST_COMMENT = 36, 18, 7, 2000
_BANDS = "Expected", "80% from", "80% to", "95% from", "95% to"
_CHANGES = "Model", "Why"
_OWN_HEADINGS = "Series", "Measure", "Row", "Period", "Total", *_BANDS, *_CHANGES


def write_workbook(file: Path, facts: Facts, monitor: Monitor) -> None:
    """Write the workbook. Sheets with nothing to say are left out."""
    with new_workbook(file) as book:
        book.set_properties({"title": facts.plan.name})
        _Writer(book, facts, monitor).write()


class _Writer:
    """The sheets of one report."""

    def __init__(self, book: Any, facts: Facts, monitor: Monitor) -> None:
        self.book, self.facts, self.monitor = book, facts, monitor
        self.forecast, self.hierarchy = facts.forecast, facts.forecast.hierarchy
        nodes = monitor.track(self.hierarchy.nodes, "Adding up the plan")
        self.figures = {node: self.forecast.figures(node, facts.per) for node in nodes}
        keys, columns = self.forecast.table.keys, {node.column for node in self.figures}
        self._by_column = len(columns) > 1 or not keys
        self._headings = key_headings(keys, _OWN_HEADINGS)
        if self._by_column:
            self._headings.append("Measure" if keys else "Series")
        self._left_out: list[str] = []

    def write(self) -> None:
        summary, sections = Worksheet(self.book, "Summary"), self.facts.sections()
        self._write_plan()
        # Apart, so that a pivot table counts nothing twice.
        self._write_details("Details", self.hierarchy.leaves)
        self._write_details("Details of totals", self.hierarchy.totals)
        for each in sections:
            if self._fits(each.sheet, len(each.rows)):
                Worksheet(self.book, each.sheet).add_table(each.headings, each.rows, self.monitor)
        self._write_summary(summary, sections)
        self.monitor.notice(*self._left_out)

    def _fits(self, name: str, rows: int) -> bool:
        """Whether a sheet has any rows, and not too many."""
        if rows >= WORKBOOK_ROWS:
            self._left_out.append(
                f"The sheet “{name}” is left out: it would have {rows:,} rows, and a workbook "
                f"holds {WORKBOOK_ROWS:,}. Choose a longer period, or export the forecast as CSV."
            )
        return 0 < rows < WORKBOOK_ROWS

    def _names(self, node: Node) -> list[Value]:
        """The cells that say which series or total a row is of."""
        column = node.column if node.keys else self.hierarchy.name(node)
        return [*key_cells(node), *([column] if self._by_column else [])]

    def _cells(self, node: Node, values: np.ndarray) -> list[float]:
        series = self.forecast.forecasts[node].series
        return [measured(series, each) for each in values.tolist()]

    def _write_plan(self) -> None:
        depths, position = _depths(self.hierarchy), self.forecast.table.calendar.position
        distinct = {each.times[0]: each for each in self.figures.values()}.values()
        titles = {k: v for each in distinct for k, v in zip(each.times, each.titles, strict=True)}
        times = sorted(titles, key=position)
        names = self._headings + (["Row"] if self.hierarchy.totals else [])
        summed = len(times) > 1 and any(s.kind == "amount" for s in self.forecast.table.series)
        headings = [*names, *(titled(Time(each, titles[each])) for each in times)]
        headings += ["Total"] if summed else []
        if len(headings) > WORKBOOK_COLUMNS or len(depths) >= WORKBOOK_ROWS:
            raise UserError("The plan is too large for a workbook. Export the forecast as CSV.")

        def cells(node: Node) -> list[Value]:
            figures = self.figures[node]
            kind = ["Total" if node.is_total else "Series"] if self.hierarchy.totals else []
            own = dict(zip(figures.times, self._cells(node, figures.plan[POINT]), strict=True))
            adds_up = self.forecast.forecasts[node].series.kind == "amount"
            total = [sum(own.values()) if adds_up else None] if summed else []
            return [*self._names(node), *kind, *map(own.get, times), *total]

        out = Worksheet(self.book, "Plan")
        out.start_table(headings, list(map(cells, islice(depths, ROWS_TO_MEASURE))), len(names))
        out.sheet.outline_settings(visible=True, symbols_below=False)
        out.sheet.repeat_columns(0, len(names) - 1)
        out.sheet.fit_to_pages(math.ceil(len(headings) / _COLUMNS_ON_A_PAGE), 0)
        # The rows are read down as well as across, so all have the decimals of a typical one.
        places = shared_decimals(each.plan[POINT].tolist() for each in self.figures.values())
        columns = {time: column for column, time in enumerate(times, len(names))}
        for node in self.monitor.track(list(depths), "Writing the plan"):
            figures = self.figures[node]
            style = {} if not node.is_total else _TOTAL if any(node.keys) else _GRAND_TOTAL
            comments = {columns[time]: text for time, text in _comments(figures)}
            out.sheet.set_row(out.line, options={"level": min(depths[node], _DEEPEST_OUTLINE)})
            for column, value in enumerate(cells(node)):
                out.put(
                    column, value, places, **style | (_OVERRIDDEN if column in comments else {})
                )
            for column, text in comments.items():
                out.sheet.write_comment(out.line, column, text, {"x_scale": 2})
            out.line += 1
        out.end_table(len(headings))

    def _write_details(self, name: str, nodes: Sequence[Node]) -> None:
        if not self._fits(name, sum(len(self.figures[node].times) for node in nodes)):
            return
        forecast = self.forecast
        overrides = [each for each in forecast.overrides if forecast.is_current(each)]
        changed = bool(overrides or forecast.edits)

        def rows() -> Iterator[list[Value]]:
            for node in self.monitor.track(nodes, "Writing the details"):
                own, names = self.figures[node], self._names(node)
                notes = override_notes(forecast, node, own, overrides)
                model = self._cells(node, own.model[POINT])
                for index, bands in enumerate(own.plan.T):
                    more = [model[index], notes[index]] if changed else []
                    period = titled(Time(own.times[index], own.titles[index]))
                    yield [*names, period, *self._cells(node, bands), *more]

        headings = [*self._headings, "Period", *_BANDS, *(_CHANGES if changed else ())]
        Worksheet(self.book, name).add_table(headings, rows(), self.monitor)

    def _write_summary(self, out: Worksheet, sections: Sequence[Section]) -> None:
        facts, points = self.facts, Worksheet(self.book, "Chart data")
        out.start_page()
        out.add_paragraph(facts.plan.name, 12, bold=True, font_color=ACCENT)
        out.add_paragraph(facts.byline(), 10, font_color=MUTED)
        for each in facts.headlines:
            self._write_headline(out, each, points)
        for text in (facts.reading_aid(), *self._left_out):
            out.add_paragraph(text, 9, font_color=MUTED, valign="bottom")
        for section in sections:
            out.line += 1
            out.add_paragraph(section.title, 12, bold=True)
            for sentence in section.sentences:
                out.add_paragraph(sentence)
            if self.book.get_worksheet_by_name(section.sheet):
                out.add_link(section.sheet)

    def _write_headline(self, out: Worksheet, outlook: Outlook, points: Worksheet) -> None:
        per = self.facts.per
        out.line += 1
        out.add_paragraph(outlook.headline(), 16, bold=True)
        out.add_paragraph(f"{outlook.doubt()} {self.facts.caveat()}".strip(), font_color=MUTED)
        chart = native_chart(outlook.name, outlook.curves(per), points)
        out.sheet.insert_chart(out.line, 0, chart, {"y_offset": 8, "description": outlook.name})
        out.line += CHART_ROWS
        per = outlook.coarse_enough(per, _PERIODS_IN_THE_SUMMARY)
        headings, rows = outlook.by_period(per)
        if len(rows) <= _PERIODS_IN_THE_SUMMARY:
            out.add_headings(headings, rows)
            for row in rows:
                cells = [titled(each) if isinstance(each, Time) else each for each in row]
                out.add_row(cells, bottom=1, bottom_color=RULE)
            out.add_paragraph(outlook.period_note(per), 9, font_color=MUTED)


def _depths(hierarchy: Hierarchy) -> dict[Node, int]:
    """Each node's depth, with parts under their totals. Totals across the tree follow."""
    depths: dict[Node, int] = {}

    def visit(node: Node, depth: int) -> None:
        depths[node] = depth
        for child in hierarchy.children(node):
            visit(child, depth + 1)

    for root in hierarchy.roots():
        visit(root, 0)
    return depths | {node: 0 for node in hierarchy.nodes if node not in depths}


def _comments(figures: Figures) -> Iterator[tuple[str, str]]:
    """The time of each override, and what to say of it."""
    periods = zip(figures.times, figures.model[POINT], figures.overrides, strict=True)
    for time, model, override in periods:
        if override:
            how = "" if override.change is None else f", as {percent_change(override.change)}"
            text = f"Set by hand{how}. The model expected {figure(model, 3)}.\n{override.note}"
            yield time, text.strip()[:_LONGEST_COMMENT]
