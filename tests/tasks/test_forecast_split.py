"""No network trains on a period that any series is scored on."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Notice
from seqstudio.data.tables.calendars import Months, Steps
from seqstudio.data.tables.series import Series, Table
from seqstudio.models import store
from seqstudio.models.registry import get_task
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.results import ForecastRequest
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.tasks.forecast.windows import Period
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

TASK = get_task("forecast")
SHOPS = [(0, 120), (0, 70), (80, 40), (96, 24)]
CALENDARS = pytest.mark.parametrize("calendar", [Months(1), Steps()], ids=["dated", "numbered"])


def table_of(spans, calendar=None, gaps=0.0):
    random, series = np.random.default_rng(0), []
    for number, (first, length) in enumerate(spans):
        values = random.normal(100, 10, length)
        values[1:][random.random(length - 1) < gaps] = np.nan
        series.append(Series(f"shop {number}", values, first))
    return Table(series, calendar or Months(1), (12,), "month", horizon=6)


def dates(part):
    """Of the values that are learned from, or scored."""
    known = (
        (
            each.first + at
            for at in range(each.scored_from or 0, len(each.values))
            if each.values[at] > 0
        )
        for each in part.series
    )
    return {position for own in known for position in own}


def scored_from(method, table):
    return [s.first + case.origin for s in table.series for case in method.backtest_cases(table, s)]


@given(
    st.lists(st.tuples(st.integers(-50, 90), st.integers(5, 150)), min_size=1, max_size=6),
    st.sampled_from([0, 0.3]),
    st.sampled_from([(0, 0), (0, 3), (2, 3)]),
)
def test_the_parts_follow_one_another_in_every_series(spans, gaps, fold):
    table = table_of(spans, gaps=gaps)
    assume(any(np.isfinite(each.values).sum() >= 24 for each in table.series))
    split = TASK.split(table, ForecastSettings(fold=fold[0], folds=fold[1]), Monitor())
    train, validation, test = map(dates, (split.train, split.validation, split.test))
    assert max(train) < min(validation) <= max(validation) < min(test)
    assert max(each.end for each in split.validation.series) <= min(test)


def test_series_left_out_of_a_part_are_named_and_finalising_takes_them_all(monitor):
    table = table_of(SHOPS)
    split = TASK.split(table, ForecastSettings(), monitor)
    untrained, untested = (each.text for each in monitor.of(Notice))
    assert untrained.startswith("Not trained on") and untrained.endswith("shop 3.")
    assert untested.startswith("Not tested") and untested.endswith("shop 1.")
    assert TASK.whole(table, split).size() == table.size()


@CALENDARS
def test_a_model_that_was_split_series_by_series_is_scored_after_all_that_it_saw(calendar):
    table, settings = table_of(SHOPS, calendar), ForecastSettings(network="linear")
    split = TASK.split(table, settings, Monitor())
    shape = json.loads(TASK.fit_preprocessor(split, settings, Monitor())["series.json"])
    model = TASK.build_model(settings, {"series.json": json.dumps(shape)}).forecaster
    assert min(dates(split.test)) <= min(scored_from(model, split.test)) < 116

    # As the first release stored it: the newest shop was seen up to position 116.
    stretches = (
        replace(each, values=each.values[: -round(0.15 * len(each.values))])
        for each in table.series
    )
    shape["seen"] = [Period.of(each).model_dump() for each in stretches]
    model = TASK.build_model(settings, {"series.json": json.dumps(shape)}).forecaster
    assert set(scored_from(model, table)) == set(scored_from(model, split.test)) == {116}
    with pytest.raises(UserError, match="nothing to test on"):
        model.evaluate(table.only([table.series[1]]), Monitor())


@CALENDARS
def test_a_backtest_on_the_spot_ignores_the_same_period_in_other_series(calendar):
    method = ready_method("linear")
    method = replace(method, settings=method.settings.model_copy(update={"steps": 8}))
    table = table_of([(0, 60), (0, 120)], calendar)
    short, long = table.series
    assert not method.backtest_cases(table, short)
    table = table.only([short := replace(short, values=long.values[:115] + 1), long])
    cut = min(scored_from(method, table))
    spoilt = replace(long, values=np.where(long.positions() >= cut, 5.0, long.values))
    honest, other = (
        method.predict(ForecastRequest(each, series=[short]), Monitor())[0].backtest.forecasts[0]
        for each in (table, table.only([short, spoilt]))
    )
    assert other == pytest.approx(honest)


def test_the_test_period_of_one_series_never_shapes_the_weights(write):
    def weights(name, late):
        rows = [
            f"{2000 + at // 12}-{at % 12 + 1:02},{each.name},{value + late * (at >= 110):.2f}"
            for each in table_of(SHOPS).series
            for at, value in zip(each.positions(), each.values, strict=True)
        ]
        file = write(f"{name}.csv", "\n".join(["Month,Shop,Sales", *rows]))
        settings = {"network": "linear", "minutes": 0, "steps": 8, "horizon": 6}
        trained = train(TASK, [file], name, Recipe("forecast", settings), Monitor())
        assert trained.card.scores["series"] == 3
        return store.find(name).weights(), trained.card.training.validation_loss

    (one, loss), (other, other_loss) = weights("one", 0), weights("other", 50)
    assert loss == other_loss
    assert all((one[key] == other[key]).all() for key in one)


@CALENDARS
def test_values_are_known_under_another_name_and_kept_only_as_history(calendar):
    table = table_of([(0, 60), (0, 30), (50, 20)], calendar, gaps=0.1)
    older = [replace(each, name="x", values=each.values[:40]) for each in table.series[:2]]
    known = TASK.example_ids(table.only(older), Monitor()).ids
    unseen = TASK.select(table, ~TASK.example_ids(table, Monitor()).among(known))
    assert [each.name for each in unseen.series] == ["shop 0", "shop 2"]
    assert [len(each.values) for each in unseen.series] == [60, 20]
    assert not TASK.example_ids(unseen, Monitor()).among(known).any()
    assert min(scored_from(ready_method("naive"), unseen)) == 42


def test_a_series_that_repeats_itself_is_not_taken_for_a_leak():
    table = Table([Series("v", np.arange(96.0) % 12, 0)], Months(1), (12,), "month")
    split = TASK.split(table, ForecastSettings(), Monitor())
    trained, tested = (TASK.example_ids(part, Monitor()) for part in (split.train, split.test))
    assert len(tested.ids) == 14
    assert not tested.among(trained.ids).any()
