"""What prices and promotions are worth, on 220 weekly series of orange juice sales.

python benchmarks/forecast_drivers.py --data FOLDER [--skip WEEKS] [--stores N]

Methods were chosen with `--skip 13` or more, which leaves the last weeks out.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_header, print_row, scratch_library

from seqstudio.core.jobs import Monitor
from seqstudio.models.registry import get_task
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.results import HI80, LO80, POINT, ForecastRequest, mase_scale

DRIVERS = ["price", "deal", "feature"]
RUNS = (
    ("auto", "none"),
    ("auto", "past only"),
    ("auto", "known ahead"),
    ("classical", "known ahead"),
    ("chronos-2", "known ahead"),
)


def score(frame: pd.DataFrame, method: str, drivers: str, horizon: int, file: Path) -> list[str]:
    """The errors on the frame's last weeks, which the method gets as a user would give them."""
    weeks = sorted(frame["week"].unique())[-horizon:]
    future = frame["week"].isin(weeks)
    given = frame.assign(units=frame["units"].mask(future))
    given = given if drivers == "known ahead" else given[~future]
    given.drop(columns=DRIVERS if drivers == "none" else []).to_csv(file, index=False)
    task, covariates = get_task("forecast"), "" if drivers == "none" else ",".join(DRIVERS)
    options = task.read_options_type(column="units", covariates=covariates, horizon=horizon)
    table, forecaster = task.read([file], options, Monitor()), ready_method(method)
    forecaster, began = forecaster.prepared(Monitor()), time.perf_counter()
    made = forecaster.predict(ForecastRequest(table, backtest=False), Monitor())
    seconds = time.perf_counter() - began

    truth = frame.pivot(index=["store", "product"], columns="week", values="units")[weeks]
    actual = truth.loc[[each.series.keys for each in made]].to_numpy(float)
    bands, known = np.array([each.bands for each in made]), ~np.isnan(actual)
    errors = np.abs(bands[:, POINT] - actual)
    scales = [mase_scale(each.series.history(), 1) for each in made]
    inside = (bands[:, LO80] <= actual) & (actual <= bands[:, HI80])
    return [
        f"{errors[known].sum() / actual[known].sum():.1%}",
        f"{np.mean(np.nanmean(errors, axis=1) / scales):.3f}",
        f"{inside[known].mean():.0%}",
        f"{seconds:.0f} s",
    ]


def main(file: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--skip", type=int, default=0, help="last weeks to leave out")
    parser.add_argument("--stores", type=int, default=20)
    parser.add_argument("--horizons", type=int, nargs="+", default=[13, 8])
    arguments = parser.parse_args()
    frame = pd.read_csv(arguments.data / "forecasting/orange-juice-promotions.csv")
    frame = frame[frame["store"].isin(frame["store"].unique()[: arguments.stores])]
    frame = frame[frame["week"] <= sorted(frame["week"].unique())[-1 - arguments.skip]]
    print_header("Weeks", "Method", "Drivers", "WAPE", "MASE", "In 80%", "Time")
    for horizon in arguments.horizons:
        for method, drivers in RUNS:
            scores = score(frame, method, drivers, horizon, file)
            print_row([str(horizon), f"`{method}`", drivers, *scores])


if __name__ == "__main__":
    with scratch_library() as scratch:
        main(scratch / "juice.csv")
