"""`auto` on generated weekly sales: what a promotion column is worth, and whether Christmas stays.

python benchmarks/forecast_retail.py
"""

from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_header, print_row, scratch_library

from seqstudio.core.jobs import Monitor
from seqstudio.models.registry import get_task
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.results import ForecastRequest

SHOPS, HORIZON = 40, 13


def shops(years: int, lift: tuple[float, float], peak: tuple[float, float]) -> pd.DataFrame:
    """Each has its own growth, yearly wave and noise, and sizes drawn from `lift` and `peak`."""
    random = np.random.default_rng(2024 + years)
    weeks = pd.date_range(end="2026-01-05", periods=52 * years + HORIZON, freq="W-MON")
    age, frames = np.arange(len(weeks)) / 52.18, []
    christmas = (weeks.isocalendar().week.to_numpy(int) == 51).astype(float)
    for shop in range(SHOPS):
        promoted = (random.random(len(weeks)) < 0.15).astype(int)
        wave = random.uniform(0, 0.2) * np.sin(2 * np.pi * (age + random.random()))
        sales = random.uniform(200, 2000) * (1 + random.uniform(-0.05, 0.2) * age) * (1 + wave)
        sales *= (1 + random.uniform(*lift) * promoted) * (1 + random.uniform(*peak) * christmas)
        sales *= np.exp(random.normal(0, random.uniform(0.03, 0.1), len(weeks)))
        columns = {"Week": weeks, "Shop": f"Shop {shop}", "Sales": sales, "Promotion": promoted}
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)


def ahead(frame: pd.DataFrame, column: str) -> np.ndarray:
    return frame[column].to_numpy().reshape(SHOPS, -1)[:, -HORIZON:]


def forecast(frame: pd.DataFrame, method: str, file: Path) -> np.ndarray:
    task, future = get_task("forecast"), frame["Week"] >= frame["Week"].iloc[-HORIZON]
    frame.assign(Sales=frame["Sales"].mask(future)).to_csv(file, index=False)
    table = task.read([file], task.read_options_type(horizon=HORIZON), Monitor())
    made = ready_method(method).predict(ForecastRequest(table, backtest=False), Monitor())
    return np.array([each.bands[0] for each in made])


def main(file: Path) -> None:
    methods = ("auto", "classical", "chronos-2")
    print_header("Error in promoted weeks", "Without the column", "With it", "Cut")
    frame = shops(3, lift=(0.15, 0.6), peak=(0, 0))
    truth, promoted = ahead(frame, "Sales"), ahead(frame, "Promotion") == 1
    for method in methods:
        blind, told = (
            np.abs(forecast(given, method, file) / truth - 1)[promoted].mean()
            for given in (frame.drop(columns="Promotion"), frame)
        )
        print_row([f"`{method}`", f"{blind:.1%}", f"{told:.1%}", f"{1 - told / blind:.0%}"])

    print_header("Christmas week, forecast over outcome", *(f"`{name}`" for name in methods))
    for years in (2, 3):
        frame = shops(years, lift=(0, 0), peak=(0.5, 2)).drop(columns="Promotion")
        truth = ahead(frame, "Sales")
        week = truth.mean(axis=0).argmax()
        shares = (np.mean(forecast(frame, m, file)[:, week] / truth[:, week]) for m in methods)
        print_row([f"From {years} years", *(f"{share:.2f}" for share in shares)])


if __name__ == "__main__":
    with scratch_library() as scratch:
        main(scratch / "shops.csv")
