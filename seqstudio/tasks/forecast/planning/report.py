"""Writing a plan's report: a workbook, or a web page that needs no other file."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic, resource, write_text
from seqstudio.tasks.forecast.planning.facts import Breakdown, Facts, Section
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.outlook import (
    Change,
    Percent,
    Share,
    Time,
    Value,
    row_decimals,
    table_decimals,
)
from seqstudio.tasks.forecast.planning.plan import Per, Plan
from seqstudio.tasks.forecast.planning.svg_chart import Chart, draw_chart
from seqstudio.tasks.forecast.planning.tracking import TrackRecord
from seqstudio.tasks.forecast.planning.workbook import write_workbook

REPORT_SUFFIXES = (".html", ".xlsx")
# A page is for reading. The workbook has every row.
_MOST_PERIODS, _MOST_PARTS, _POINTS_IN_A_SMALL_CHART = 36, 12, 31


class _Table(NamedTuple):
    """A table in words, and how many more rows there were."""

    headings: Sequence[str]
    numeric: list[bool]
    rows: list[list[str]]
    more: int


def write_report(
    file: Path,
    forecast: PlanForecast,
    plan: Plan,
    per: Per,
    monitor: Monitor,
    track_record: TrackRecord | None = None,
    *,
    new: bool = False,
) -> None:
    """Write the kind of report that the file's name asks for. `new` is as for `atomic`."""
    facts, suffix = Facts(forecast.by(per), plan, per, track_record), file.suffix.lower()
    if suffix not in REPORT_SUFFIXES:
        raise UserError(f"The name {file.name} must end in {' or '.join(REPORT_SUFFIXES)}.")
    if suffix == ".xlsx":
        with atomic(file, new=new) as scratch:
            write_workbook(scratch, facts, monitor)
    else:
        page = _page(facts)
        monitor.check()
        write_text(file, page, new=new)


def _page(facts: Facts) -> str:
    from jinja2 import StrictUndefined, Template

    template = Template(
        resource("report.html").read_text("utf-8"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    headlines = [
        (
            each,
            draw_chart(each.curves(facts.per)),
            _table(*each.by_period(per), _MOST_PERIODS),
            each.period_note(per),
        )
        for each in facts.headlines
        for per in [each.coarse_enough(facts.per, _MOST_PERIODS)]
    ]
    return template.render(
        facts=facts,
        headlines=headlines,
        breakdowns=[(each.title, *_parts(each, facts.per)) for each in facts.breakdowns()],
        sections=[
            (each, _table(each.headings, each.rows, each.rows_on_a_page))
            for each in facts.sections()
        ],
    )


def _parts(breakdown: Breakdown, per: Per) -> tuple[_Table, list[Chart]]:
    """The table of the largest parts, and a small chart for each."""
    whole, shown = breakdown.whole, breakdown.parts[:_MOST_PARTS]
    total = whole.expected if whole and all(p.expected >= 0 for _, p in breakdown.parts) else 0

    def share(value: float) -> Share | None:
        return Share(value / total) if total else None

    rows: list[list[Value]] = [
        [name, part.expected, *part.likely, share(part.expected), part.growth]
        for name, part in shown
    ]
    rest = breakdown.parts[_MOST_PARTS:]
    if whole and rest:
        others = sum(part.expected for _, part in rest)
        rows.append([f"{len(rest):,} more", others, None, None, share(others), None])
    headings = breakdown.key, "Expected", "Likely from", "Likely to", "Share", "On a year earlier"
    table = _table(headings, rows, len(rows))
    curves = (part.curves(per, _POINTS_IN_A_SMALL_CHART) for _, part in shown)
    return table._replace(more=0 if whole else len(rest)), [draw_chart(c, True) for c in curves]


def _table(headings: Sequence[str], rows: Sequence[Sequence[Value]], most: int) -> _Table:
    shown = Section("", "", (), headings, rows[:most]).trimmed()
    numeric = [
        any(isinstance(cell, int | float) for cell in column)
        for column in zip(*shown.rows, strict=True)
    ]
    usual = table_decimals(shown.rows)
    words = [[_words(cell, row_decimals(row, usual)) for cell in row] for row in shown.rows]
    return _Table(shown.headings, numeric, words, len(rows) - len(words))


def _words(value: Value, decimals: int) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case Time():
            return value.title
        case _ if not math.isfinite(value):
            return ""
        case Percent():
            text = value.text
        case Change():
            text = f"{value:+,.0%}" if abs(value) >= 0.005 else "0%"
        case Share():
            text = "<1%" if 0 < value < 0.005 else f"{value:.0%}"
        case _:
            text = f"{value:z,.{decimals}f}"
    return text.replace("-", "−")
