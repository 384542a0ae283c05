import json
import subprocess
import sys
from dataclasses import replace
from typing import get_args

import holidays
import numpy as np
import pandas as pd
import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Notice, Point
from seqstudio.data.tables.calendars import Steps
from seqstudio.data.tables.options import HOLIDAYS, NATIONWIDE_UK
from seqstudio.layers.encoders import ENCODERS
from seqstudio.models.registry import get_task, open_model, read_options_for
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.results import ForecastRequest
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.training import evaluation, sharing
from seqstudio.training.learning import untrained
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

TASK = get_task("forecast")


def forecast(name, table):
    method = open_model(name, get_task("forecast"), Monitor())
    return method.predict(ForecastRequest(table), Monitor())[0]


def read(file, **options):
    return TASK.read([file], TASK.read_options_type(**options), Monitor())


def test_every_network_and_method_on_offer_exists():
    assert set(get_args(ForecastSettings.model_fields["network"].annotation)) == ENCODERS.keys()
    names = [spec.name for spec in TASK.models]
    assert len(set(map(ready_method, names))) == len(names)


@pytest.mark.parametrize(
    "settings",
    [
        {"network": "linear", "differencing": "seasonal", "scaling": "standard"},
        {"network": "mlp", "differencing": "both", "layers": 2},
        {"network": "cnn", "differencing": "ordinary", "scaling": "min-max"},
        {"network": "multi-cnn", "differencing": "none"},
        {"network": "rnn", "layers": 2, "bidirectional": True},
        {"network": "gru", "recurrent_dropout": 0.1},
        {"network": "cnn-lstm"},
        {"network": "conv-lstm"},
        {"network": "encoder-decoder"},
    ],
    ids=lambda settings: settings["network"],
)
def test_each_network_beats_seasonal_naive_and_reloads(settings, sales, tiny, monitor):
    recipe = Recipe("forecast", tiny("forecast", steps=400, width=16, **settings))
    scores = train(TASK, [sales], "m", recipe, monitor).card.scores
    assert scores["mase"] < scores["seasonal_naive_mase"]
    assert evaluation.evaluate("m", [sales], {}, Monitor(), held_out=True).scores == pytest.approx(
        scores, rel=1e-4
    )


@pytest.mark.parametrize(
    ("differencing", "expected"),
    [("ordinary", [9, 9, 9]), ("seasonal", [4, 9, 4]), ("both", [8, 13, 12])],
)
def test_differencing_is_undone(differencing, expected, sales, monitor):
    settings = ForecastSettings(network="linear", differencing=differencing, window=4)
    split = TASK.split(replace(read(sales), horizon=3, seasons=(2,)), settings, monitor)
    network = untrained(TASK, split, settings, monitor)[0].network
    network.load_state_dict({name: 0 * weight for name, weight in network.state_dict().items()})
    blank = np.zeros((1, 7, 2), "float32")
    made = network.forecast(np.array([[1, 5, 4, 9]], "float32"), blank[:, :4], blank[:, 4:])
    assert made.numpy()[0].tolist() == expected


def test_scalers_are_fitted_on_training_values_alone(promotions, monitor):
    table, settings = read(promotions[0]), ForecastSettings(scaling="min-max")
    [series] = table.series
    late = np.arange(138) >= len(TASK.split(table, settings, monitor).train.series[0].values)
    promo = replace(series.covariates[0], values=series.covariates[0].values + 9 * late)
    spoilt = replace(series, values=series.values + 1e6 * late[:130], covariates=(promo,))
    parts = [
        TASK.fit_preprocessor(TASK.split(table.only([each]), settings, monitor), settings, monitor)
        for each in (series, spoilt)
    ]
    honest, other = (json.loads(each["series.json"]) for each in parts)
    assert honest["scalers"]["Sales"]["unit"] > 1
    assert honest | {"seen": None} == other | {"seen": None}


def test_a_saved_model_forecasts_a_newer_file_with_its_covariates(promotions, write, tiny, monitor):
    file, truth = promotions
    rows = file.read_text().splitlines()
    plan = [",,".join(row.split(",")[::2]) for row in rows[111:119]]
    older = write("older.csv", "\n".join(rows[:111] + plan))
    train(TASK, [older], "m", Recipe("forecast", tiny("forecast", steps=300)), monitor)
    assert forecast("m", read(file)).bands[0] == pytest.approx(truth, rel=0.12)
    finished = write("finished.csv", "\n".join(rows[:131]))
    assert evaluation.evaluate("m", [finished], {}, Monitor()).scores["series"] == 1
    notes = open_model("m", get_task("forecast"), monitor).notes
    table = read(finished, covariates="Promo", holidays="DE")
    assert [note.split(": ")[-1] for note in notes(table, table.series)] == [
        "Public holidays.",
        "Promo.",
    ]
    with pytest.raises(UserError, match="not read: Promo"):
        forecast("m", read(file, covariates="none"))


def test_a_network_trained_on_the_spot_never_sees_its_backtest(sales, monitor):
    table = read(sales)
    method = ready_method("linear")
    [honest] = method.predict(ForecastRequest(table), monitor)
    assert monitor.of(Point)
    first = honest.backtest.origins[0]
    values = np.where(np.arange(96) >= first, 5.0, table.series[0].values)
    spoilt = forecast("linear", table.only([replace(table.series[0], values=values)]))
    assert spoilt.backtest.forecasts[0] == pytest.approx(honest.backtest.forecasts[0])


def test_no_series_is_backtested_on_a_time_that_a_network_saw_in_another(sales):
    table, method = read(sales), ready_method("linear")
    [long] = table.series
    stopped, late = (
        replace(long, values=long.values[:50]),
        replace(long, values=long.values[66:], first=long.first + 66),
    )
    table = table.only([stopped, long, late])
    cut = long.first + method.unseen_from(table, long)
    tested = [
        s.first + case.origin for s in table.series for case in method.backtest_cases(table, s)
    ]
    assert min(tested) == cut
    assert all(s.first + method.unseen_from(table, s) <= cut for s in (stopped, long))
    assert (
        method.backtest_cases(table.only([short := replace(long, values=long.values[:12])]), short)
        == []
    )


def test_a_trained_lstm_beats_seasonal_naive_on_unseen_values_only(sales, tiny, monitor):
    scores = train(
        TASK, [sales], "m", Recipe("forecast", tiny("forecast", steps=300)), monitor
    ).card.scores
    assert scores["mase"] < scores["seasonal_naive_mase"] / 2
    table = TASK.read([sales], TASK.read_options_type(), monitor)
    [series] = table.series
    unseen = TASK.split(table, TASK.settings_type(), monitor).test.series[0].scored_from
    result = forecast("m", table)
    assert min(result.backtest.origins) >= unseen

    spoilt = replace(series, values=np.where(np.arange(96) >= 84, 1e6, series.values))
    again = forecast("m", table.only([spoilt]))
    assert again.backtest.forecasts[-1] == pytest.approx(result.backtest.forecasts[-1])
    older = table.only([replace(series, values=series.values[:60])])
    assert "trained on all" in forecast("m", older).verdict()
    renamed = forecast("m", table.only([replace(series, name="Other")]))
    assert renamed.backtest.origins == result.backtest.origins
    rolled = replace(series, name="Other", values=series.values[5:] * (1 + 1e-12), first=0)
    assert min(forecast("m", table.only([rolled])).backtest.origins) >= unseen - 5
    other = replace(series, name="Other", values=series.values + 1)
    assert forecast("m", table.only([other])).backtest.origins == result.backtest.origins
    later = replace(other, first=series.end)
    assert len(forecast("m", table.only([later])).backtest.origins) == 3
    further = forecast("m", replace(table, horizon=100)).bands
    assert further.shape == (5, 100)
    assert np.isfinite(further).all()
    with pytest.raises(UserError, match="steps of 1 month"):
        forecast("m", replace(table, calendar=Steps()))


_WITHOUT_TENSORFLOW = """
import sys
from seqstudio.__main__ import main
for model in ("m", "linear"):
    assert main(["forecast", sys.argv[1], "--model", model]) == 0
assert not {"tensorflow", "keras"} & sys.modules.keys()
"""


def test_no_network_brings_tensorflow_into_the_process_that_uses_it(write, tiny, monitor):
    undated = write("t.csv", "V\n" + "".join(f"{n * n % 17}\n" for n in range(60)))
    train(TASK, [undated], "m", Recipe("forecast", tiny("forecast")), monitor)
    subprocess.run([sys.executable, "-c", _WITHOUT_TENSORFLOW, undated], check=True)


def test_scoring_says_how_many_values_it_leaves_out(sales, tiny, recorder, write, tmp_path):
    def scored(name, file):
        monitor = recorder()
        scores = evaluation.evaluate(name, [file], {}, monitor).scores
        return scores, " ".join(notice.text for notice in monitor.of(Notice))

    train(TASK, [sales], "m", Recipe("forecast", tiny("forecast", network="linear")), Monitor())
    scores, said = scored("m", sales)
    assert said == "“m” has seen 82 of these 96 values. The score is of the other 14."
    with pytest.raises(UserError, match="has seen all"):
        scored("m", write("older.csv", "\n".join(sales.read_text().splitlines()[:60])))

    # An export has no ids, and still knows its period.
    sharing.export_model("m", tmp_path / "m.seqmodel", Monitor())
    sharing.import_model(tmp_path / "m.seqmodel", lambda _: "copy", Monitor())
    same, said = scored("copy", sales)
    assert same == scores
    assert said == "The score leaves out 82 values from the period of its training data."


def test_settings_stored_without_prices_read_price_columns_as_values():
    stored = ForecastSettings(holidays="GB").model_dump(exclude={"prices", "absent"})
    settings = ForecastSettings.parse(stored)
    assert (settings.prices, settings.holidays) == ("values", NATIONWIDE_UK)
    assert ForecastSettings.parse({"holidays": "GB"}).prices == "auto"


@pytest.mark.parametrize("scaling", ["window", "standard"])
def test_marked_values_are_neither_targets_nor_inputs(scaling, write, monitor):
    months, seen = pd.date_range("2015-01-01", periods=120, freq="MS"), []
    marked = np.isin(np.arange(120), [0, 1, 2, 40, 41, 42, 90, 91])
    settings = ForecastSettings(
        network="linear",
        scaling=scaling,
        exclude="2015-01..2015-03, 2018-05..2018-07, 2022-07..2022-08",
    )
    for wild in (7, 900):
        units = np.where(marked, wild, np.random.default_rng(0).normal(100, 10, 120))
        file = write("t.csv", pd.DataFrame({"Month": months, "Units": units}).to_csv(index=False))
        split = TASK.split(TASK.read([file], settings, monitor), settings, monitor)
        windows = untrained(TASK, split, settings, monitor)[0].forecaster.windows
        parts = (split.train.series, split.validation.series)
        batches = [windows.examples(each, 1000, np.random.default_rng(0)) for each in parts]
        seen.append(np.concatenate([array.ravel() for each in batches for array in each]))
    assert np.isfinite(seen).all()
    np.testing.assert_array_equal(*seen)


def test_a_model_keeps_the_holidays_that_were_found_or_none(write, tiny, monitor):
    days = pd.date_range("2024-01-01", "2025-12-31")
    closed = np.isin(days.date, list(holidays.France(years=(2024, 2025))))
    for name, factor, place in (("french", 0.3, "France"), ("plain", 1, "none")):
        orders = np.random.default_rng(0).normal(500, 15, len(days)) * np.where(closed, factor, 1)
        file = write(
            f"{name}.csv", pd.DataFrame({"Day": days, "Orders": orders}).to_csv(index=False)
        )
        recipe = Recipe("forecast", tiny("forecast", network="linear"))
        train(TASK, [file], name, recipe, monitor)
        assert read_options_for(name) == {"holidays": place}
    french = file.with_name("french.csv")
    assert [each.column for each in read(french).series[0].covariates] == [HOLIDAYS]
    older = ForecastSettings.parse(ForecastSettings().model_dump(exclude={"prices"}))
    assert not TASK.read([french], older, monitor).series[0].covariates
