from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.tables.calendars import DAY, HOUR, MONDAY, WEEK, Fixed, Months, Steps, Weekdays
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.planning.absorption import describe_absorption
from seqstudio.tasks.forecast.planning.edits import explain_unmet, unused_edits, with_edits_moved
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.overrides import Target, apply_targets
from seqstudio.tasks.forecast.planning.periods import periods_between, possible_periods
from seqstudio.tasks.forecast.planning.plan import (
    DriverEdit,
    Mark,
    Move,
    Node,
    Override,
    Plan,
    Scenario,
)
from seqstudio.tasks.forecast.planning.planner import forecast_plan, with_marks
from seqstudio.tasks.forecast.planning.sums import PastErrors, sum_bands
from seqstudio.tasks.forecast.results import (
    HI80,
    LEVELS,
    LO80,
    POINT,
    ForecastRequest,
    normal_bands,
)
from seqstudio.tasks.forecast.task import TASK

CASES = Path(__file__).parent / "forecast_cases"
MONTHS = Months(1)
JANUARY_2022 = MONTHS.position("2022-01-01")
EVERYTHING, NORTH = Node("Units", (None, None)), Node("Units", ("North", None))
BEANS = Node("Units", (None, "Espresso Beans"))
NORTH_BEANS = Node("Units", ("North", "Espresso Beans"))
MARCH = ("2027-03-01", "2027-03-01")


def table_of(rows, keys=(), calendar=MONTHS, horizon=6, **more):
    series = [
        Series("/".join(key), np.array(values, float), JANUARY_2022, column="v", keys=key, **more)
        for key, values in rows.items()
    ]
    return Table(series, calendar, calendar.seasons, "t", horizon=horizon, keys=keys)


def plan_of(table, method="drift", backtest=False, monitor=None, **more):
    request = ForecastRequest(table, backtest)
    return forecast_plan(ready_method(method), request, monitor or Monitor(), **more)


def points(plan, node, per="step"):
    return plan.figures(node, per).plan[POINT]


def assert_adds_up(plan, per="step"):
    hierarchy = plan.hierarchy
    leaves = np.array([points(plan, node, per) for node in hierarchy.leaves])
    for node in hierarchy.totals:
        own = [
            leaf for leaf, each in zip(leaves, hierarchy.leaves, strict=True) if node.holds(each)
        ]
        np.testing.assert_allclose(points(plan, node, per), np.sum(own, axis=0), atol=1e-6)


@pytest.fixture(scope="module")
def demand():
    table = TASK.read([CASES / "demand-plan.csv"], TASK.read_options_type(), Monitor())
    return plan_of(table.only([each for each in table.series if "West" not in each.keys]), "theta")


def test_nested_keys_give_each_level_once():
    places = [("Ayr", "Scotland"), ("Oban", "Scotland"), ("Bath", "England")]
    rows = {(*place, product): [1, 2, 3] for place in places for product in "xy"}
    hierarchy = Hierarchy(table_of(rows, ("Town", "Country", "Product")))
    assert len(hierarchy.nodes) == 1 + 2 + 2 + 4 + 3 + 6
    [root] = hierarchy.roots()
    scotland, _ = hierarchy.children(root)
    assert hierarchy.name(scotland) == "All / Scotland / All"
    assert [each.keys[0] for each in hierarchy.children(scotland)] == ["Ayr", "Oban"]
    assert [each.keys[2] for each in hierarchy.children(root, ["Product"])] == ["x", "y"]


@given(st.sets(st.tuples(*[st.sampled_from("abc")] * 3), min_size=1), st.permutations("KLM"))
def test_the_tree_holds_each_series_once(keys, order):
    hierarchy = Hierarchy(table_of({key: [1, 2, 3] for key in sorted(keys)}, ("K", "L", "M")))

    def leaves(node):
        assert node in hierarchy.index
        children = hierarchy.children(node, order)
        return [leaf for child in children for leaf in leaves(child)] if children else [node]

    assert sorted(leaf.keys for root in hierarchy.roots() for leaf in leaves(root)) == sorted(keys)


def test_readings_and_series_on_other_dates_have_no_totals():
    rows = {("a",): [1, 2, 3], ("b",): [4, 5, 6]}
    assert not Hierarchy(table_of(rows, ("K",), kind="reading")).totals
    assert not Hierarchy(table_of(rows | {("c",): [1, 2, 3, 4]}, ("K",))).totals


def test_every_level_and_period_adds_up(demand):
    assert any(
        not np.allclose(demand.unreconciled[node], demand.forecasts[node].bands)
        for node in demand.hierarchy.leaves
    )
    assert_adds_up(demand)
    assert_adds_up(demand, "quarter")
    assert points(demand, NORTH, "quarter")[0] == pytest.approx(points(demand, NORTH)[:3].sum())
    assert min(each.bands.min() for each in demand.forecasts.values()) >= 0


def test_a_total_lends_its_trend_to_noisy_series():
    random, line = np.random.default_rng(0), 100 + 0.5 * np.arange(42)
    rows = {(str(shop),): line[:30] + random.normal(0, 15, 30) for shop in range(40)}
    plan = plan_of(replace(table_of(rows, ("Shop",), horizon=12), seasons=()), "ets")
    alone = sum(plan.unreconciled[node][POINT] for node in plan.hierarchy.leaves)
    errors = [
        np.abs(each - 40 * line[30:]).mean() for each in (points(plan, Node("v", (None,))), alone)
    ]
    assert errors[0] < 0.7 * errors[1]


def test_a_new_product_keeps_its_own_forecast(demand):
    latte = Node("Units", ("North", "Oat Latte"))
    np.testing.assert_allclose(demand.forecasts[latte].bands, demand.unreconciled[latte])


def test_a_column_with_one_series_has_no_total():
    table = table_of({(name,): [1, 2, 3] for name in ("North", "South", "Staff")}, ("Part",))
    *regions, staff = table.series
    hierarchy = Hierarchy(table.only([*regions, replace(staff, column="Staff")]))
    assert [hierarchy.name(node) for node in hierarchy.roots()] == ["All", "Staff"]
    assert len(hierarchy.totals) == 1


def test_the_band_of_a_total_is_wider_where_series_move_together():
    random = np.random.default_rng(1)
    shared, own = random.normal(0, 10, 60), random.normal(0, 10, (9, 60))

    def share_of_summed_widths(noise):
        plan = plan_of(table_of({(str(i),): 500 + row for i, row in enumerate(noise)}, ("K",)))
        widths = [np.ptp(each.bands[LO80 : HI80 + 1, 0]) for each in plan.forecasts.values()]
        return widths[0] / sum(widths[1:])

    assert share_of_summed_widths(own) == pytest.approx(1 / 3, abs=0.1)
    assert share_of_summed_widths(shared + own / 10) > 0.9


def test_errors_go_together_in_a_random_walk_and_not_in_noise():
    noise = np.random.default_rng(2).normal(size=1500)
    assert PastErrors(noise, ()).correlation(0, 12) < 0.1
    assert PastErrors(noise.cumsum(), ()).correlation(0, 12) > 0.55


def test_noise_cancels_over_a_period_that_seldom_fits_in_the_history():
    assert PastErrors(np.random.default_rng(2).normal(size=1500), ()).correlation(0, 336) < 0.1


def test_a_total_is_tested_without_a_product_that_began_since():
    random = np.random.default_rng(5)
    table = table_of({(name,): random.normal(100, 3, 48) for name in "abc"}, ("K",))
    *old, new = table.series
    new = replace(new, values=new.values[-4:], first=new.first + 44)
    plan = plan_of(table.only([*old, new]), backtest=True)
    assert plan.forecasts[plan.hierarchy.totals[0]].backtest.errors.mae < 15


def test_the_band_of_a_sum_of_lopsided_parts_is_not_too_low():
    draws = np.random.default_rng(3).lognormal(0, 0.4, (12, 20_000))
    bands = np.quantile(draws, LEVELS, axis=1).T[..., None]
    total, sums = sum_bands(bands, 0)[:, 0], draws.sum(axis=0)
    assert np.mean(sums < total[LO80]) == pytest.approx(0.1, abs=0.03)
    assert np.mean(sums > total[HI80]) == pytest.approx(0.1, abs=0.03)


def test_slow_movers_keep_their_own_forecast_and_may_sell_nothing():
    sales = np.random.default_rng(4).poisson(0.3, (6, 48))
    plan = plan_of(table_of({(str(i),): row for i, row in enumerate(sales)}, ("K",)), "classical")
    assert_adds_up(plan)
    for node in plan.hierarchy.leaves:
        np.testing.assert_allclose(plan.forecasts[node].bands, plan.unreconciled[node])
        assert not plan.figures(node, "quarter").plan[LO80].any()


@given(arrays(float, (4, 1), elements=st.floats(0.1, 1e6)), st.floats(0, 1))
def test_the_band_of_a_sum_of_normal_errors_is_exact(deviations, correlation):
    bands = np.array([normal_bands(np.ones(1), each) for each in deviations])
    covariance = deviations * deviations.T * np.where(np.eye(4), 1, correlation)
    expected = normal_bands(np.array([4.0]), np.sqrt([covariance.sum()]))
    np.testing.assert_allclose(sum_bands(bands, correlation), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "calendar",
    [
        MONTHS,
        Months(3),
        Fixed(DAY),
        Fixed(HOUR),
        Fixed(WEEK, MONDAY),
        Weekdays("1111100", Fixed(DAY)),
    ],
)
@given(st.integers(0, 400), st.integers(1, 60))
def test_periods_hold_each_step_once(calendar, offset, length):
    start = calendar.position("2024-01-01") + offset
    assert calendar.position(calendar.labels(np.array([start]))[0]) == start
    for per in possible_periods(calendar):
        periods = periods_between(calendar, start, start + length, per)
        assert periods.starts[0] <= start < periods.stops[0]
        assert periods.starts[-1] < start + length <= periods.stops[-1]
        assert list(periods.starts[1:]) == list(periods.stops[:-1])


def test_a_week_belongs_to_the_month_with_most_of_its_days():
    for phase, first in ((MONDAY, "2026-03-30"), (MONDAY - DAY, "2026-04-05")):
        weeks = Fixed(WEEK, phase)
        start = weeks.position(first)
        april = periods_between(weeks, start, start + 1, "month")
        assert (april.titles, april.starts[0], april.stops[0]) == (["Apr 2026"], start, start + 5)


def test_periods_need_dates_and_shorter_steps():
    for calendar in (Steps(), MONTHS):
        with pytest.raises(UserError, match="cannot be added up by week"):
            periods_between(calendar, 0, 5, "week")


@pytest.mark.parametrize(
    ("kind", "first_quarter", "last_year"),
    [("amount", 42, 6), ("reading", 14, 2), ("stock", 15, 3)],
)
def test_a_period_that_has_begun_includes_what_happened(kind, first_quarter, last_year):
    plan = plan_of(table_of({(): range(1, 14)}, horizon=4, kind=kind))
    figures = plan.figures(Node("v"), "quarter")
    begun = "Q1 2023" if kind == "stock" else "Q1 2023 (incl. Jan actual)"
    assert figures.titles == [begun, "Q2 2023 (to May 2023)"]
    whole = {"amount": 42 + 33, "reading": 15, "stock": 17}[kind]
    quarters = plan.by("quarter")
    totals = quarters.outline(Node("v"))[0], quarters.whole(Node("v")).plan[POINT, 0]
    assert totals == pytest.approx((whole, whole))
    assert (figures.plan[POINT, 0], figures.last_year[0]) == (first_quarter, last_year)
    changed = plan.adjusted([Override(Node("v"), *figures.spans[0], 100)])
    assert points(changed, Node("v"), "quarter")[0] == pytest.approx(100)
    np.testing.assert_allclose(points(changed, Node("v"))[2:], [16, 17])


def test_an_override_of_a_total_is_shared_out_round_that_of_a_part(demand):
    overrides = [Override(NORTH, *MARCH, 5000), Override(NORTH_BEANS, *MARCH, 900)]
    changed = demand.adjusted(overrides)
    assert [points(changed, each.node)[2] for each in overrides] == pytest.approx([5000, 900])
    assert changed.figures(NORTH).overrides[2] == overrides[0]
    np.testing.assert_allclose(changed.figures(NORTH).model, demand.figures(NORTH).plan)
    south = Node("Units", ("South", None))
    np.testing.assert_allclose(points(changed, south), points(demand, south))
    assert not changed.unmet
    assert_adds_up(changed)


def test_overrides_that_cross_all_hold(demand):
    overrides = [
        Override(NORTH, *MARCH, 5000),
        Override(BEANS, "2027-01-01", "2027-03-01", 4000),
        Override(EVERYTHING, "2027-01-01", "2027-06-01", 50_000),
    ]
    changed = demand.adjusted(overrides)
    met = points(changed, NORTH)[2], points(changed, BEANS, "quarter")[0]
    assert [*met, changed.outline(EVERYTHING)[0]] == pytest.approx([5000, 4000, 50_000])
    assert_adds_up(changed, "quarter")


def test_an_override_that_its_parts_rule_out_is_reported(demand):
    total = Override(NORTH, *MARCH, 500)
    changed = demand.adjusted([Override(NORTH_BEANS, *MARCH, 900), total])
    assert changed.unmet == [total]
    assert points(changed, NORTH_BEANS)[2] == pytest.approx(900)


def test_overrides_outside_the_plan_change_nothing(demand):
    gone = Override(Node("Units", ("East", None)), *MARCH, 1)
    past = Override(NORTH, "2026-03-01", "2026-03-01", 1)
    changed = demand.adjusted([gone, past])
    assert not any(map(changed.is_current, (gone, past)))
    np.testing.assert_allclose(points(changed, EVERYTHING), points(demand, EVERYTHING))


def test_a_running_total_goes_on_from_an_override():
    plan = plan_of(table_of({(): range(10, 130, 10)}, horizon=4, kind="running total"))
    changed = plan.adjusted([Override(Node("v"), "2023-02-01", "2023-02-01", 200)])
    np.testing.assert_allclose(points(changed, Node("v")), [160, 200, 210, 220])


@given(
    arrays(float, (3, 4), elements=st.floats(0, 1e6)), st.integers(0, 10**7), st.integers(0, 10**7)
)
def test_nested_targets_are_met_with_nothing_negative(cells, part, rest):
    targets = [Target(np.arange(3), range(3), part + rest), Target(np.array([1]), range(2), part)]
    moved, met = apply_targets(cells, targets, np.tile([0, np.inf], (3, 1)))
    assert met == [True, True]
    assert moved[:, :3].sum() == pytest.approx(part + rest, abs=1e-3)
    assert moved.min() >= 0
    np.testing.assert_array_equal(moved[:, 3], cells[:, 3])


def test_a_scenario_moves_the_series_that_it_edits_and_their_totals(demand):
    dearer = demand.adjusted([], [DriverEdit(BEANS, "Price", MARCH[0], 1.2, relative=True)])
    ratios = points(dearer, NORTH_BEANS) / points(demand, NORTH_BEANS)
    assert ratios[2] < 0.95
    np.testing.assert_allclose(np.delete(ratios, 2), 1)
    prices = dearer.drivers(BEANS)["Price"] / demand.drivers(BEANS)["Price"]
    np.testing.assert_allclose(prices, [1, 1, 1.2, 1, 1, 1])
    assert_adds_up(dearer)
    held = dearer.adjusted([Override(NORTH_BEANS, *MARCH, 900)], dearer.edits)
    assert points(held, NORTH_BEANS)[2] == pytest.approx(900)


def test_a_mark_reruns_only_its_series(demand):
    table = with_marks(demand.table, [Mark(NORTH_BEANS, "2026-10-01", "2026-12-01")], demand.table)
    events = []
    again = plan_of(table, "theta", monitor=Monitor(events.append), before=demand)
    made = [each.value.series.keys for each in events if isinstance(each, Partial)]
    assert made == [NORTH_BEANS.keys]
    fresh = plan_of(table, "theta")
    np.testing.assert_allclose(points(again, EVERYTHING), points(fresh, EVERYTHING), rtol=1e-3)


def test_a_total_is_tested_on_the_sums_of_past_forecasts():
    line = np.arange(1.0, 61)
    table = table_of({("a",): line, ("b",): 2 * line}, ("K",))
    test = plan_of(table, backtest=True).forecasts[Node("v", (None,))].backtest
    assert test.errors.mae == pytest.approx(0, abs=1e-9)
    assert test.seasonal_naive.mae == pytest.approx(36)


def test_a_scenario_on_a_total_holds_with_totals_off_and_is_listed_once_its_driver_is_gone(demand):
    edits = (DriverEdit(NORTH, "Price", MARCH[0], 1.2, True),)
    plan = Plan("Plan", scenarios=(Scenario("Dearer", edits),), scenario="Dearer")
    alone = plan_of(demand.table, "naive", totals=False)
    assert points(alone.adjusted((), edits), NORTH_BEANS)[2] < points(alone, NORTH_BEANS)[2]
    assert not list(unused_edits(plan, alone))
    bare = demand.table.only([replace(each, covariates=()) for each in demand.table.series])
    [unused] = unused_edits(plan, plan_of(bare, "naive"))
    assert unused.edit == plan.scenarios[0]


@given(st.floats(0, 1e5), st.sampled_from([NORTH_BEANS, NORTH]), st.sampled_from(["step", "year"]))
def test_a_range_covers_the_models_and_that_moved_to_the_override(demand, value, node, per):
    changed = demand.adjusted([Override(NORTH_BEANS, *MARCH, value)])
    model, plan = demand.figures(node, per).plan, changed.figures(node, per).plan
    moved = (model + plan[POINT] - model[POINT]).clip(0)
    np.testing.assert_allclose(plan[LO80], np.minimum(model, moved)[LO80], atol=1e-6)
    np.testing.assert_allclose(plan[HI80], np.maximum(model, moved)[HI80], atol=1e-6)
    np.testing.assert_allclose(changed.forecast(node).bands, changed.figures(node).plan, atol=1e-6)


def test_a_percentage_follows_the_scenario_and_takes_nothing_from_other_series(demand):
    edits = [DriverEdit(NORTH_BEANS, "Price", "2027-05-01", 0.5, relative=True)]
    more = Override(EVERYTHING, "2027-04-01", "2027-06-01", 1, change=0.1)
    for node in (EVERYTHING, NORTH_BEANS, Node("Units", ("South", None))):
        tried = points(demand.adjusted([], edits), node)
        both = points(demand.adjusted([more], edits), node)
        np.testing.assert_allclose(both, tried * np.repeat([1, 1.1], 3))


def test_a_percentage_follows_a_refresh_and_leaves_out_what_has_happened():
    more = Override(Node("v"), "2023-01-01", "2023-03-01", 1, change=0.1)
    plan = plan_of(table_of({(): range(1, 14)}, horizon=3)).adjusted([more])
    np.testing.assert_allclose(points(plan, Node("v")), [15.4, 16.5, 16])


def test_a_running_total_that_has_passed_its_override_stands_still_and_says_why():
    plan = plan_of(table_of({(): range(10, 130, 10)}, horizon=2, kind="running total"))
    low = Override(Node("v"), "2023-01-01", "2023-01-01", 100)
    changed = plan.adjusted([low])
    assert (points(changed, Node("v")).tolist(), changed.unmet) == ([120, 130], [low])
    assert ": it has already reached 120." in explain_unmet(changed, low, "Jan 2023")


def test_edits_move_to_another_series_unless_one_would_be_lost():
    def plan_on(node):
        scenarios = (Scenario("Deal", (DriverEdit(node, "Price", MARCH[0], 2),)),)
        overrides = (Override(node, *MARCH, 5, "Fair"), Override(NORTH, *MARCH, 9))
        return Plan("Plan", marks=(Mark(node, *MARCH),), overrides=overrides, scenarios=scenarios)

    old = Node("Units", ("North", "Beans"))
    moves = (Move(old, NORTH_BEANS),)
    assert with_edits_moved(plan_on(old), moves) == replace(plan_on(NORTH_BEANS), moves=moves)
    with pytest.raises(UserError, match="already has a change"):
        with_edits_moved(plan_on(old), [Move(old, NORTH)])


def test_only_the_overrides_that_absorb_a_scenario_are_named(demand):
    edits = [DriverEdit(BEANS, "Price", time, 2, True) for time in ("2027-03-01", "2027-05-01")]
    overrides = [
        Override(NORTH_BEANS, "2027-04-01", "2027-04-01", 900),
        Override(EVERYTHING, "2027-04-01", "2027-06-01", 1, change=0.1),
        Override(NORTH, *MARCH, 5000),
    ]
    changed = demand.adjusted(overrides, edits)
    assert changed.absorbing(Node("Units", ("South", None))) == []
    text = describe_absorption(changed, EVERYTHING, "{:,.0f}".format)
    assert text.startswith("The override of North / All in Mar 2027 is fixed. Without it")
