"""Six-month totals of 500 car parts, beside statsforecast's methods for intermittent demand.

python benchmarks/forecast_intermittent.py --data FOLDER [--earlier N]

`--earlier 1` holds out the six months before the last, and so on. Settings were chosen on those.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_header, print_row, scratch_library
from statsforecast.models import ADIDA, IMAPA, TSB, CrostonClassic, CrostonOptimized, CrostonSBA

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.results import POINT, ForecastRequest
from seqstudio.tasks.forecast.task import TASK

HORIZON = 6
PEERS = {
    "Croston": CrostonClassic(),
    "Croston, optimised": CrostonOptimized(),
    "Croston, SBA": CrostonSBA(),
    "TSB, 0.1": TSB(0.1, 0.1),
    "TSB, 0.2": TSB(0.2, 0.2),
    "ADIDA": ADIDA(),
    "IMAPA": IMAPA(),
}


def auto(history: pd.DataFrame, file: Path) -> np.ndarray:
    """Each part's total, from a CSV file as a user's would go."""
    history.stack().rename("units").reset_index().to_csv(file, index=False)
    table = TASK.read([file], TASK.read_options_type(horizon=HORIZON), Monitor())
    made = ready_method("auto").predict(ForecastRequest(table, backtest=False), Monitor())
    totals = {each.series.name: each.bands[POINT].sum() for each in made}
    return np.array([totals[str(part)] for part in history])


def main(file: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--earlier", type=int, default=0)
    options = parser.parse_args()
    rows = pd.read_csv(options.data / "forecasting/car-parts.csv")
    units = rows.pivot(index="month", columns="part", values="units").astype(float)
    origin = len(units) - (options.earlier + 1) * HORIZON
    history, outcomes = units[:origin], units[origin : origin + HORIZON].sum().to_numpy()
    totals = {"`auto`": auto(history, file)}
    for name, model in PEERS.items():
        made = (model.forecast(history[part].to_numpy(), HORIZON)["mean"] for part in history)
        totals[name] = np.array([each.sum() for each in made])
    print_header("Method", "MAE", "RMSE", "Bias")
    for name, own in totals.items():
        errors = own - outcomes
        sizes = np.abs(errors).mean(), np.sqrt(np.mean(errors**2))
        print_row(
            [name, *(f"{each:.3f}" for each in sizes), f"{errors.sum() / outcomes.sum():+.0%}"]
        )


if __name__ == "__main__":
    with scratch_library() as scratch:
        main(scratch / "parts.csv")
