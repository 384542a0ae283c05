"""Scores the cleaning of histories on generated series whose anomalies are known.

    python benchmarks/forecast_anomalies.py detection [--seed 1000] [--count 60]
    python benchmarks/forecast_anomalies.py endings [--model auto] [--seed 1000] [--count 10]

The thresholds were set on seeds below 1000.
"""

import argparse
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.calendars import DAY, HOUR, MONDAY, WEEK, Calendar, Fixed, Months
from seqstudio.data.tables.options import HOLIDAYS
from seqstudio.data.tables.series import Covariate, Series, Table, usable_seasons
from seqstudio.tasks.forecast.cleaning import find_anomalies
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.results import HI80, LO80, POINT, ForecastRequest, anomaly_rows


class Pace(NamedTuple):
    """A calendar, and the ranges that its series are drawn from."""

    calendar: Calendar
    lengths: tuple[int, int]
    horizon: int
    longest_stock_out: int


PACES = {
    "monthly": Pace(Months(1), (30, 96), 6, 3),
    "weekly": Pace(Fixed(WEEK, MONDAY), (110, 260), 13, 5),
    "daily": Pace(Fixed(DAY), (150, 1000), 14, 14),
    "hourly": Pace(Fixed(HOUR), (600, 2000), 24, 10),
}
FORMS = ("additive", "proportional", "counts", "drivers")


@dataclass(frozen=True)
class Generated:
    """A series with no anomalies, and its next values."""

    table: Table
    future: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return self.table.series[0].values

    def with_values(self, values: np.ndarray) -> Table:
        return self.table.only([replace(self.table.series[0], values=values)])


def season_of(times: pd.DatetimeIndex, pace: str, random: np.random.Generator) -> np.ndarray:
    """A factor for each step: a yearly wave, often Christmas, and the week's and day's shapes."""
    turn = 2 * np.pi * (times.dayofyear.to_numpy() / 365.25 + random.random())
    factor = 1 + random.uniform(0, 0.35) * np.sin(turn)
    christmas = {
        "monthly": times.month == 12,
        "weekly": (times.month == 12) & (times.day >= 11) & (times.day <= 24),
    }.get(pace, (times.month == 12) & (times.day >= 20) & (times.day <= 24))
    factor *= np.where(christmas, random.choice([1, random.uniform(1.4, 3)]), 1)
    if pace in ("daily", "hourly"):
        week = np.append(random.uniform(0.9, 1.1, 5), random.uniform(0.4, 1.5) * np.ones(2))
        week[6] *= random.random() > 0.2  # Closed on Sundays.
        factor *= week[times.dayofweek]
    if pace == "hourly":
        night = random.uniform(0.05, 0.6)
        factor *= night + np.exp(-(((times.hour.to_numpy() - random.uniform(11, 18)) / 4) ** 2))
    return factor


def generate(pace: str, form: str, random: np.random.Generator) -> Generated:
    """A series with a trend, a wandering level, seasons, noise and perhaps drivers."""
    calendar, lengths, horizon, _ = PACES[pace]
    length = int(random.integers(*lengths))
    start = np.datetime64("2015-01-01", "ms") + np.timedelta64(random.integers(730), "D")
    first, count = int(calendar.positions(np.array([start]))[0]), length + horizon
    times = pd.DatetimeIndex(calendar.times(first + np.arange(count)))
    base = random.uniform(12, 80) if form == "counts" else 10 ** random.uniform(2, 4)
    wander = np.cumsum(random.normal(0, random.uniform(0, 0.12) / np.sqrt(count), count))
    level = base * np.exp(np.linspace(0, random.uniform(-0.3, 0.7), count) + wander)
    season, noise = season_of(times, pace, random), random.uniform(0.03, 0.15)
    mean = level * season
    if form == "additive":
        mean = np.maximum(level + base * (season - 1), 0.05 * base) * (season > 0)
    drivers = {}
    if form == "drivers":
        held = 24 if pace == "hourly" else 1
        drivers["Promotion"] = np.repeat(random.random(count) < 0.15, held)[:count] * 1.0
        drivers["Price"] = np.repeat(random.choice([9.0, 10, 10, 11], count), held)[:count]
        mean *= random.uniform(1.3, 2.5) ** drivers["Promotion"]
        mean *= (drivers["Price"] / 10) ** random.uniform(-2.5, -0.5)
        if pace in ("daily", "hourly"):
            drivers[HOLIDAYS] = np.isin(times.dayofyear, random.integers(1, 366, 10)) * 1.0
            mean *= random.uniform(0.1, 0.7) ** drivers[HOLIDAYS]
    deviation = noise * mean
    if form == "counts":
        values = random.poisson(mean * random.gamma(100, 0.01, count)).astype(float)
        deviation = np.sqrt(mean + 0.01 * mean**2)
    elif form == "additive":
        deviation = 0.6 * noise * base * (mean > 0)
        values = np.maximum(mean + deviation * random.normal(size=count), 0)
    else:
        values = mean * np.exp(noise * random.normal(size=count))
    covariates = tuple(Covariate(name, name, own, horizon) for name, own in drivers.items())
    series = Series("Sales", values[:length], first, covariates)
    table = Table([series], calendar, usable_seasons(calendar.seasons, length), "", horizon=horizon)
    return Generated(table, values[length:], mean[:length], deviation[:length])


def with_anomalies(
    made: Generated, pace: str, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The values with up to four anomalies and perhaps a change of level, and where the former are.

    A step that an anomaly moves by under three deviations, as at night, counts neither way: NaN.
    """
    values, length = made.values.copy(), len(made.values)
    moved = np.zeros(length)
    for _ in range(random.integers(0, 4 if pace == "monthly" else 5)):
        kind = random.choice(["spike", "dip", "stock-out"], p=[0.45, 0.15, 0.4])
        steps = random.integers(1, PACES[pace].longest_stock_out + 1) if kind == "stock-out" else 1
        start = int(random.integers(0, length - steps + 1))
        if moved[max(start - 2, 0) : start + steps + 2].any():
            continue
        ranges = {"spike": (1.8, 5), "dip": (0.25, 0.5), "stock-out": (-0.1, 0.15)}
        factor, span = max(random.uniform(*ranges[kind]), 0), slice(start, start + steps)
        values[span] *= factor
        moved[span] = abs(factor - 1) * made.mean[span] / (made.deviation[span] + 1e-9) + 1e-9
    if random.random() < 0.2:
        values[random.integers(length // 4, 3 * length // 4) :] *= random.choice([0.6, 1.6])
    truth = np.where(moved >= 3, 1, np.where(moved > 0, np.nan, 0))
    return np.rint(values) if (made.values % 1 == 0).all() else values, truth


def detection(seed: int, count: int) -> None:
    """Precision and recall of the listed values, step by step and by whole events."""
    print("pace,form,precision,recall,event_precision,event_recall,ms_a_series")
    for number, (pace, form) in enumerate((p, f) for p in PACES for f in FORMS):
        tally, seconds = np.zeros(8), 0.0
        for index in range(count):
            random = np.random.default_rng([seed, number, index])
            made = generate(pace, form, random)
            values, truth = with_anomalies(made, pace, random)
            table, began = made.with_values(values), time.process_time()
            [found] = find_anomalies(table, Monitor())
            seconds += time.process_time() - began
            passing = [each for each in found.anomalies if each.kind != "change of level"]
            times = [row[1] for row in anomaly_rows([replace(found, anomalies=passing)])]
            flagged = np.isin(table.calendar.labels(found.series.positions()), times)
            tally += _tally(flagged, truth)
        shares = ",".join(f"{share:.2f}" for share in tally[::2] / tally[1::2])
        print(f"{pace},{form},{shares},{1000 * seconds / count:.1f}", flush=True)


def _tally(flagged: np.ndarray, truth: np.ndarray) -> list[int]:
    """Hits and totals: of flagged steps, true steps, flagged runs and true runs."""

    def runs(mask: np.ndarray) -> list[np.ndarray]:
        steps = np.flatnonzero(mask)
        return np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1) if len(steps) else []

    real, wrong = truth == 1, truth == 0
    hits = int((flagged & real).sum())
    found, events = runs(flagged), [run for run in runs(~wrong) if real[run].any()]
    return [
        *(hits, hits + int((flagged & wrong).sum()), hits, int(real.sum())),
        *(sum(not wrong[run].all() for run in found), len(found)),
        *(sum(flagged[run].any() for run in events), len(events)),
    ]


def endings(seed: int, count: int, model: str) -> None:
    """The extra error that a recent stock-out, spike or change of level costs, and the coverage."""
    method = ready_method(model)
    print("pace,ending,extra_error,in_80_without,in_80_with")
    for number, pace in enumerate(PACES):
        scores: dict[str, list[tuple[float, float]]] = {}
        for index in range(count * len(FORMS)):
            random = np.random.default_rng([seed, number, index])
            made = generate(pace, FORMS[index % len(FORMS)], random)
            longest, end = PACES[pace].longest_stock_out, len(made.values)
            stop, new_level = end - random.choice([0, 0, 1, 2]), random.choice([0.6, 1.6])
            for name, span, factor in (
                ("none", slice(0), 1),
                ("stock-out", slice(stop - random.integers(1, longest + 1), stop), 0.05),
                ("spike", slice(stop - 1, stop), 4),
                ("change of level", slice(end - made.table.horizon * 3 // 2, end), new_level),
            ):
                values, lasting = made.values.copy(), factor if name == "change of level" else 1
                values[span] *= factor
                values = np.rint(values) if (made.values % 1 == 0).all() else values
                request = ForecastRequest(made.with_values(values), backtest=False)
                bands = method.predict(request, Monitor())[0].bands / lasting
                inside = (bands[LO80] <= made.future) & (made.future <= bands[HI80])
                error = np.abs(bands[POINT] - made.future).mean() / made.mean.mean()
                scores.setdefault(name, []).append((error, inside.mean()))
        plain = np.mean(scores.pop("none"), axis=0)
        for name, own in scores.items():
            error, inside = np.mean(own, axis=0)
            print(
                f"{pace},{name},{error / plain[0] - 1:.1%},{plain[1]:.0%},{inside:.0%}", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["detection", "endings"])
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--count", type=int, help="series of each pace and form")
    parser.add_argument("--model", default="auto")
    options = parser.parse_args()
    if options.what == "detection":
        detection(options.seed, options.count or 60)
    else:
        endings(options.seed, options.count or 10, options.model)
