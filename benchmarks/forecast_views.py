"""How long the Forecast tabs take to show a choice in the tree or an override, with the repaint.

The forecasts are made up, as only the window's work is timed. Times are its thread's CPU time.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLabel

from seqstudio.data.tables.calendars import HOUR, Fixed, Months
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.planning.corrections import with_overrides
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.plan import Override, Plan
from seqstudio.tasks.forecast.results import Forecast, normal_bands
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.results import Results
from seqstudio.ui.panels.forecast.tree_rows import PLAN
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.banner import Banner


def generated(count: int, length: int, first: int) -> list[Series]:
    values = 100 + 50 * np.random.default_rng(0).random((count, length))
    keys = [(f"R{n % 5}", f"P{n // 5}") for n in range(count)]
    return [
        Series(" / ".join(own), each, first, column="Units", keys=own)
        for own, each in zip(keys, values, strict=True)
    ]


def milliseconds(action: Callable[[], object]) -> float:
    began = time.thread_time()
    action()
    for _ in ("layout", "paint"):
        QApplication.processEvents()
    return 1000 * (time.thread_time() - began)


def measure(table: Table) -> None:
    plan = OpenPlan()
    results = Results(plan, Banner(), QLabel())
    results.resize(1020, 520)
    results.show()
    plan.open(Plan("Timed"), table)
    hierarchy, forecasts = plan.hierarchy, {}
    for node in hierarchy.nodes:
        series = hierarchy.history(node)
        points = np.resize(series.values[-table.season :], table.horizon)
        bands = normal_bands(points, np.full(table.horizon, 5.0))
        forecasts[node] = Forecast(series, table.calendar, bands, {})
    milliseconds(partial(plan.set_forecast, PlanForecast(hierarchy, forecasts)))

    def override(row: int) -> None:
        new = Override(plan.node, *results.numbers.model.sheet.spans[row], 500)
        plan.edit(with_overrides(plan.plan, [new]), "Override")

    sort = partial(results.tree.view.header().setSortIndicator, PLAN, Qt.SortOrder.DescendingOrder)
    actions = {
        "choose": [partial(plan.select, hierarchy.nodes[at]) for at in (-1, 0, 1, -2)],
        "override": [partial(override, row) for row in (1, 2, 3, 0)],
        "sort": [sort],
        "search": [partial(results.tree.search.setText, "p")],
    }
    slowest = (f"{name} {max(map(milliseconds, own)):.0f} ms" for name, own in actions.items())
    print(f"{len(table.series):,} series, {table.horizon:,} steps ahead:", ", ".join(slowest))
    results.close()


if __name__ == "__main__":
    app = QApplication([])
    theme().set_mode("light")
    keys = ("Region", "Product")
    measure(Table(generated(5000, 60, 600), Months(1), (12,), "Month", horizon=12, keys=keys))
    hours = generated(10, 20_000, 450_000)
    measure(Table(hours, Fixed(HOUR), (24,), "Time", horizon=5000, keys=keys))
