"""Reconciled totals, and the bands of totals and of sums, on the last steps of five hierarchies.

python benchmarks/forecast_totals.py --data FOLDER [--earlier N] [--only NAME]

`--earlier 1` holds out the window before the last, and so on. Settings were chosen on those.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import print_header, print_row, scratch_library

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.planner import forecast_plan
from seqstudio.tasks.forecast.results import HI80, LO80, POINT, ForecastRequest, mase_scale
from seqstudio.tasks.forecast.task import TASK


class Hierarchy(NamedTuple):
    name: str
    rows: pd.DataFrame
    """The time comes first."""
    column: str
    horizon: int
    periods: tuple[str, ...]


def generated_shops(seed: int) -> pd.DataFrame:
    """Monthly sales with wandering levels and shocks that shops, products or all of them share."""
    random, months = np.random.default_rng(seed), pd.date_range("2018", periods=96, freq="MS")

    def wander(*shape: int) -> np.ndarray:
        shape = (*shape, len(months))
        return random.normal(0, 0.012, shape).cumsum(axis=-1) + random.normal(0, 0.03, shape)

    season = np.sin(np.arange(len(months)) * np.pi / 6 + random.uniform(0, 3, (1, 8, 1))) / 4
    logs = random.normal(5, 0.8, (6, 8, 1)) + wander(1, 1) + wander(6, 1) + wander(1, 8)
    units = random.poisson(np.exp(logs + wander(6, 8) + season + random.normal(0, 0.1, logs.shape)))
    names = [f"Shop {i}" for i in range(6)], [f"Product {i}" for i in range(8)], months
    index = pd.MultiIndex.from_product(names, names=["shop", "product", "month"])
    rows = pd.DataFrame({"units": units.ravel()}, index).reset_index()
    return rows[["month", "shop", "product", "units"]]


def hierarchies(data: Path, earlier: int) -> Iterator[Hierarchy]:
    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(data / "forecasting" / f"{name}.csv")

    yield Hierarchy("Australian tourism", read("australian-tourism"), "trips", 8, ("year",))
    juice = read("orange-juice-promotions")
    juice = juice[juice["store"].isin(juice["store"].unique()[:8])]
    yield Hierarchy("Orange juice, 8 stores", juice, "units", 13, ("month", "quarter"))
    yield Hierarchy("Car parts", read("car-parts"), "units", 6, ("quarter",))
    for seed in (2 * earlier, 2 * earlier + 1):
        yield Hierarchy("Generated shops", generated_shops(seed), "units", 12, ("quarter", "year"))


def forecast(case: Hierarchy, earlier: int, scratch: Path) -> tuple[PlanForecast, np.ndarray]:
    """The plan, from a CSV file as a user's would go, and what happened to each node."""
    time = case.rows.columns[0]
    times = np.sort(case.rows[time].unique())
    held_out = times[len(times) - (earlier + 1) * case.horizon :][: case.horizon]
    rows = case.rows[case.rows[time] <= held_out[-1]]
    blanked = rows.assign(**{case.column: rows[case.column].where(rows[time] < held_out[0])})
    blanked.to_csv(scratch / "table.csv", index=False)
    options = TASK.read_options_type(horizon=case.horizon)
    table = TASK.read([scratch / "table.csv"], options, Monitor())
    plan = forecast_plan(ready_method("auto"), ForecastRequest(table, backtest=False), Monitor())
    names = rows[list(table.keys)].astype(str).agg(" / ".join, axis=1)
    outcomes = rows.pivot_table(case.column, names, time, "sum")[held_out]
    leaves = outcomes.loc[[" / ".join(each.keys) for each in table.series]].to_numpy()
    return plan, plan.hierarchy.sums @ leaves


def coverage(plan: PlanForecast, outcomes: np.ndarray, per: str) -> list[str]:
    """The share of outcomes in the 80% band, for totals and for series."""
    inside, position = [], plan.table.calendar.position
    for node, outcome in zip(plan.hierarchy.nodes, outcomes, strict=True):
        figures, start = plan.figures(node, per), plan.forecasts[node].positions[0]
        firsts = [max(position(first) - start, 0) for first, _ in figures.spans]
        sums = figures.actual + np.add.reduceat(outcome, firsts)
        within = (figures.plan[LO80] <= sums) & (sums <= figures.plan[HI80])
        inside.append(np.where(np.isnan(sums), np.nan, within))
    parts = np.split(np.array(inside), [len(plan.hierarchy.totals)])
    return [f"{np.nanmean(each):.0%}" for each in parts]


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--earlier", type=int, default=0)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    print_header(
        *("Hierarchy", "Series and totals", "MASE, added up", "Reconciled", "Largest gap"),
        "In the 80% band: totals, series",
    )
    for case in hierarchies(options.data, options.earlier):
        if options.only not in case.name:
            continue
        plan, outcomes = forecast(case, options.earlier, scratch)
        tree, season = plan.hierarchy, plan.table.season
        scales = [mase_scale(tree.history(node).history(), season) or np.nan for node in tree.nodes]
        added = tree.sums @ np.array([plan.unreconciled[node][POINT] for node in tree.leaves])
        points = np.array([plan.forecasts[node].bands[POINT] for node in tree.nodes])
        errors = (np.nanmean(np.abs(each - outcomes), axis=1) / scales for each in (added, points))
        gap = np.abs(tree.sums @ points[len(tree.totals) :] - points).max()
        bands = (
            f"{per} {', '.join(coverage(plan, outcomes, per))}" for per in ("step", *case.periods)
        )
        mases = (f"{np.nanmean(each):.3f}" for each in errors)
        print_row([case.name, len(tree.nodes), *mases, f"{gap:.0e}", "; ".join(bands)])


if __name__ == "__main__":
    with scratch_library() as folder:
        main(folder)
