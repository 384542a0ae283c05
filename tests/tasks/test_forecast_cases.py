"""Files in the shapes that people export, through the command line."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seqstudio.__main__ import main

pytestmark = pytest.mark.usefixtures("chronos_weights")

CASES = Path(__file__).parent / "forecast_cases"
BANDS = ["lo95", "lo80", "forecast", "hi80", "hi95"]
FIRST_HALF = [f"2027-{month:02}-01" for month in range(1, 7)]
DEMAND = pd.read_csv(CASES / "demand-truth.csv").rename(columns={"Month": "time"})


@pytest.fixture
def forecast(capsys):
    def forecast(case, *options):
        status = main(["forecast", str(CASES / f"{case}.csv"), *options])
        out, notes = capsys.readouterr()
        assert status == 0, notes
        return pd.read_csv(io.StringIO(out)), notes

    return forecast


def error(rows):
    return (rows.forecast - rows.Units).abs().sum() / rows.Units.sum()


def test_a_stock_out_is_not_taken_for_the_new_level(forecast):
    rows, notes = forecast("stockout")
    assert rows.forecast.sum() == pytest.approx(7344, rel=0.15)
    assert "Feb 2026 to Mar 2026 (stock-out); Nov 2026 to Dec 2026 (stock-out)" in notes


def test_a_product_whose_last_months_are_blank_gets_the_same_months(forecast):
    rows, _ = forecast("stockout-blanked")
    assert rows.groupby("series").time.agg(list).tolist() == [FIRST_HALF] * 2


def test_only_two_incidents_are_unusual_among_nights_weekends_and_holidays(forecast):
    # Its backtest is slow, so test_forecast_effects.py checks the forecast of Christmas without.
    unusual, _ = forecast("calls", "--holidays", "US", "--anomalies")
    assert unusual.time.str[:10].tolist() == ["2026-08-12"] * 3 + ["2026-10-20"] * 4


def test_a_spike_leaves_the_bands_ordinary_and_an_outage_is_no_stock_out(forecast):
    rows, notes = forecast("web")
    assert (rows.hi95 < 1.3 * rows.forecast).all()
    assert "5 May 2026 (drop)" in notes
    unusual, _ = forecast("web", "--anomalies")
    days = "2025-03-12 2025-08-20 2026-01-08 2026-05-05 2026-09-17 2026-12-30"
    assert " ".join(unusual.time) == days


def test_prices_and_promotions_are_drivers_even_with_no_plan(forecast):
    rows, notes = forecast("demand", "--model", "naive")
    assert rows.series.nunique() == 24
    assert "Taken as drivers, and not forecast: Price, Promotion" in notes


def test_a_plan_adds_up_and_comes_close_to_what_happened(forecast):
    rows, _ = forecast("demand-plan", "--totals")
    parts = rows.merge(DEMAND)
    totals = rows[(rows.Product == "All") & (rows.Region != "All")].set_index(["Region", "time"])
    sums = parts.groupby(["Region", "time"]).forecast.sum()
    assert totals.forecast[sums.index].tolist() == pytest.approx(sums.tolist())
    assert len(parts) == 24 * 6 and error(parts) < 0.12
    assert error(parts[parts.Product == "Oat Latte"]) < 0.2


def test_a_month_later_the_stock_out_is_known_to_have_ended(forecast):
    rows, notes = forecast("demand-plan-feb", "--model", "moving-average")
    assert sorted(set(rows.time)) == FIRST_HALF[1:]
    assert "Nov 2026 to Dec 2026 (stock-out)" in notes and "taken to be" not in notes


def test_an_unfinished_month_is_set_aside_visibly(forecast):
    rows, notes = forecast("unfinished-last-month")
    assert rows.forecast.between(11_500, 13_500).all()
    assert "taken to be an unfinished month" in notes


def test_a_percentage_stays_under_100(forecast):
    rows, _ = forecast("percentage-over-100")
    assert rows.hi95.max() <= 100 and rows.forecast.min() > 98


def test_a_running_total_that_levels_off_never_falls_and_beats_the_simple_rule(forecast):
    rows, notes = forecast("running-total-band-falls")
    assert (np.diff(rows[BANDS], axis=0, prepend=4090) >= 0).all()
    assert "lower than “same rise as yesterday”" in notes
    assert "Set aside" not in notes


@pytest.fixture
def drinks(write, capsys):
    """Forecasts an export with no row for a month without sales."""
    months, random = pd.date_range("2023-01-01", periods=48, freq="MS"), np.random.default_rng(0)
    usual = 250 * (1 + 0.25 * np.sin((months.month - 4) * np.pi / 6))
    sales = {name: (usual * random.normal(1, 0.1, 48)).round() for name in ("Cola", "Tea", "Root")}
    sales["Root"] = np.where(np.arange(48) < 39, sales["Root"], 0)
    sales["Energy"] = np.append(np.zeros(43), [432, 368, 253, 382, 213])
    rows = pd.DataFrame(sales).assign(Month=months).melt("Month", None, "Product", "Units")
    file = write("drinks.csv", rows[rows.Units > 0].to_csv(index=False))

    def forecast(*options):
        assert main(["forecast", str(file), "--set", "absent=zero", *options]) == 0
        out, notes = capsys.readouterr()
        return pd.read_csv(io.StringIO(out)).set_index("series"), notes

    return forecast


def test_a_discontinued_product_is_forecast_as_zero_until_its_gap_is_marked(drinks):
    rows, notes = drinks("--model", "ets")
    assert not rows.loc["Root", BANDS].to_numpy().any()
    assert "forecast as zero: Root" in notes and "--exclude 2026-04-01..2026-12-01" in notes
    rows, notes = drinks("--model", "ets", "--exclude", "2026-04-01..2026-12-01")
    assert rows.forecast["Root"].mean() == pytest.approx(250, rel=0.15)
    assert "Stopped" not in notes


def test_a_new_product_has_wide_bands_but_not_absurd_ones(drinks):
    energy = drinks()[0].loc["Energy"]
    assert 432 < energy.hi95.max() < 1000 and energy.lo80.min() > 50
