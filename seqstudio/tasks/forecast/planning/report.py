"""Writing a plan's report, as a workbook or as a web page."""

from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.export import write_rows
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.plan import Per, Plan
from seqstudio.tasks.forecast.planning.rows import plan_rows

REPORT_SUFFIXES = (".html", ".xlsx")


def write_report(
    file: Path,
    forecast: PlanForecast,
    plan: Plan,
    per: Per,
    monitor: Monitor,
    track_record: Any = None,
    *,
    new: bool = False,
) -> None:
    """Write the kind of report that the file's name asks for. `new` is as for `atomic`."""
    if file.suffix.lower() != ".xlsx":
        raise UserError(f"The name {file.name} must end in .xlsx.")
    write_rows(file, plan_rows(forecast, per), monitor, new=new)
