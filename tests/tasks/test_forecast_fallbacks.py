"""A rule that stands in for a method is called by its own name."""

import csv
import io
import json

import numpy as np
import pytest

from seqstudio.__main__ import main
from seqstudio.core.jobs import Monitor, Notice
from seqstudio.models.registry import get_task
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.results import ForecastRequest

TASK = get_task("forecast")


@pytest.fixture
def shops(write):
    """An old shop, and one with seven months."""
    values = np.random.default_rng(0).integers(80, 120, 40)
    rows = [
        f"{2020 + at // 12}-{at % 12 + 1:02},{name},{values[at] + first}"
        for name, first in (("Old", 0), ("New", 33))
        for at in range(first, 40)
    ]
    return write("shops.csv", "\n".join(["Month,Shop,Sales", *rows]))


def table_in(file):
    return TASK.read([file], TASK.read_options_type(), Monitor())


def test_the_terminal_and_the_export_name_the_rule_for_a_short_series(shops, sales, capsys):
    assert main(["forecast", str(shops), "--model=ets", "--horizon=1"]) == 0
    out, said = capsys.readouterr()
    notes = {row["series"]: row["note"] for row in csv.DictReader(io.StringIO(out))}
    reason = "Naive stood in for ETS, as there are fewer than 8 values to fit."
    assert notes == {"Old": "", "New": reason}
    assert f"New: {reason}" in said
    assert "New: This forecast is “same as last month”, not ETS." in said
    assert "Old: This forecast" not in said

    assert main(["evaluate", "ets", str(shops), "--set=horizon=1"]) == 0
    out, said = capsys.readouterr()
    assert json.loads(out)["fallback_windows"] == 1
    assert f"In past windows of New: {reason}" in said

    assert main(["forecast", str(sales), "--model=ets"]) == 0
    out, said = capsys.readouterr()
    assert out.splitlines()[0] == "series,time,forecast,lo80,hi80,lo95,hi95"
    assert "stood in" not in said


def raises(*_, **__):
    raise Exception("no model able to be fitted")


def runs_away(_self, h, **_):
    return dict.fromkeys(["mean", "lo-80", "hi-80", "lo-95", "hi-95"], np.full(h, np.inf))


@pytest.mark.parametrize(
    ("fit", "reason"), [(raises, "no model fitted"), (runs_away, "impossible")]
)
def test_a_failed_fit_is_named_alone_and_among_the_members(
    fit, reason, sales, monitor, monkeypatch
):
    monkeypatch.setattr("statsforecast.models.AutoTheta.forecast", fit)
    request = ForecastRequest(table_in(sales))
    [alone] = ready_method("theta").predict(request, Monitor())
    assert alone.verdict().startswith("This forecast is “same as last year”, not Theta.")
    assert "So were those that were tested." in alone.verdict()
    assert alone.backtest.note().startswith("In 3 of 3 tests")

    [combined] = ready_method("classical").predict(request, monitor)
    assert set(combined.weights) == {"ETS", "CES", "ARIMA", "seasonal naive"}
    assert sum(combined.weights.values()) == pytest.approx(1)
    [note] = monitor.of(Notice)
    assert "Seasonal naive stood in for Theta" in note.text
    assert reason in note.text


def test_the_leaderboard_says_where_a_rule_stood_in(write, capsys):
    file = write(
        "short.csv", "Year,Sales\n" + "".join(f"{2000 + n},{n * 7 % 5}\n" for n in range(8))
    )
    assert main(["forecast", str(file), "--model=ets", "--horizon=1", "--leaderboard"]) == 0
    rows = {row["method"]: row for row in csv.DictReader(io.StringIO(capsys.readouterr().out))}
    assert rows["ets"]["mae"] == rows["naive"]["mae"]
    assert "Naive stood in for ETS" in rows["ets"]["note"]
    assert not rows["naive"]["note"]
