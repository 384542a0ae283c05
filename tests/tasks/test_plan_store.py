import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqstudio.core.jobs import Monitor, Notice
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.planning.edits import (
    Layout,
    merged,
    moves_like,
    unused_edits,
    with_edits_moved,
)
from seqstudio.tasks.forecast.planning.issues import issue_of, load_issues, save_issue
from seqstudio.tasks.forecast.planning.loading import Reading, read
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
from seqstudio.tasks.forecast.planning.rows import plan_rows
from seqstudio.tasks.forecast.planning.snapshot import Snapshot, load_snapshot, save_snapshot
from seqstudio.tasks.forecast.planning.sources import as_it_is_now, keep_file, keep_pasted
from seqstudio.tasks.forecast.planning.store import Contents, PlanStore, plan_folder
from seqstudio.tasks.forecast.planning.tracking import gone_from_record, track_record
from seqstudio.tasks.forecast.results import HI80, LO80, ForecastRequest

CASES = Path(__file__).parent / "forecast_cases"
LAYOUT = Layout(("Region", "Product"), "1 month")
TEA, NORTH = Node("Units", ("North", "Tea")), Node("Units", ("North", None))


@pytest.fixture
def store():
    store = PlanStore()
    yield store
    store.close()


def add(store, text="V\n1\n2\n"):
    return store.add(Plan("Sales"), keep_pasted(text), Contents(["v"], "2"))


def month(node, number, value, note=""):
    return Override(node, f"2026-{number:02}-01", f"2026-{number:02}-01", value, note)


def forecast_of(source, method="naive", marks=(), **options):
    table = with_marks(read(Reading(source, options), Monitor()).table, marks)
    return forecast_plan(ready_method(method), ForecastRequest(table), Monitor())


def shops(*later):
    """Two series that stay near 100 and 50 through 2025, and then have these values."""
    pairs = [(100 + at % 2, 50 + at % 2) for at in range(1, 25)] + list(later)
    rows = [
        f"{2024 + at // 12}-{at % 12 + 1:02}-01,{shop},{value}"
        for at, pair in enumerate(pairs)
        for shop, value in zip("AB", pair, strict=True)
    ]
    return keep_pasted("\n".join(["Month,Shop,Units", *rows]))


overrides = st.dictionaries(st.integers(1, 6), st.integers(0, 3), max_size=6).map(
    lambda cells: tuple(month(TEA, number, value) for number, value in cells.items())
)


@settings(derandomize=True, max_examples=150, database=None)
@given(overrides, overrides, overrides)
def test_a_change_is_merged_in_and_every_other_cell_is_left_alone(before, after, current):
    def cells(items):
        assert len({each.first for each in items}) == len(items)
        return {each.first: each.value for each in items}

    plans = [Plan("x", overrides=each) for each in (before, after, current)]
    old, new, theirs, result = map(cells, (before, after, current, merged(*plans).overrides))
    for cell in {*old, *new, *theirs}:
        is_mine = old.get(cell) != new.get(cell)
        # Removing a figure does not remove another that has since taken its place.
        wins = is_mine and (cell in new or theirs.get(cell) == old[cell])
        assert result.get(cell) == (new if wins else theirs).get(cell)


def test_two_windows_keep_each_others_edits(store):
    number, other = add(store), PlanStore()
    start = replace(store.plan(number, LAYOUT), scenarios=(Scenario("Deal"),))
    start = store.save(number, LAYOUT, store.plan(number, LAYOUT), start)
    edits = [DriverEdit(TEA, "Price", f"2026-0{at}-01", 2.5) for at in (1, 2)]
    mark = Mark(NORTH, "2025-01-01", "2025-02-01", note="Flood 🌊")
    first = replace(start, name="Mine", marks=(mark,), scenarios=(Scenario("Deal", (edits[0],)),))
    second = replace(
        start, overrides=(month(TEA, 1, 7),), scenarios=(Scenario("Deal", (edits[1],)),)
    )
    store.save(number, LAYOUT, start, first)
    both = other.save(number, LAYOUT, start, second)
    other.close()
    assert both == store.plan(number, LAYOUT)
    assert (both.name, both.marks, both.overrides) == ("Mine", (mark,), second.overrides)
    assert both.scenarios == (Scenario("Deal", tuple(edits)),)


def test_an_edit_outlasts_a_process_that_dies_at_once(store, home):
    number = add(store)
    script = f"""
import os
from dataclasses import replace
from seqstudio.tasks.forecast.planning.edits import Layout
from seqstudio.tasks.forecast.planning.plan import Node, Override
from seqstudio.tasks.forecast.planning.store import PlanStore
store, layout = PlanStore(), {LAYOUT!r}
plan = store.plan({number}, layout)
store.save({number}, layout, plan, replace(plan, overrides=({month(TEA, 3, 9, "Fair")!r},)))
os._exit(9)
"""
    env = os.environ | {"SEQSTUDIO_HOME": str(home)}
    assert subprocess.run([sys.executable, "-c", script], env=env, check=False).returncode == 9
    assert store.plan(number, LAYOUT).overrides == (month(TEA, 3, 9, "Fair"),)


def test_edits_follow_their_keys_by_name_and_stay_out_of_other_layouts(store):
    number = add(store)
    plan = store.plan(number, LAYOUT)
    store.save(number, LAYOUT, plan, replace(plan, overrides=(month(NORTH, 1, 5),)))
    [moved] = store.plan(number, Layout(("product", "Region"), "1 month")).overrides
    assert moved.node == Node("Units", (None, "North"))
    for other in (LAYOUT._replace(step="1 quarter"), LAYOUT._replace(keys=("Depot", "Product"))):
        empty = store.plan(number, other)
        assert empty.overrides == ()
        store.save(number, other, empty, replace(empty, overrides=(month(TEA, 4, 1),)))
    assert store.plan(number, LAYOUT).overrides == (month(NORTH, 1, 5),)


def test_a_copy_goes_only_with_the_last_plan_that_has_it(store):
    number = add(store)
    (plan_folder(number) / "issue-1.npz").write_bytes(b"figures")
    copy, file = store.duplicate(number), store.get(number).source.copy
    store.delete(number)
    assert [each.plan.name for each in store.recent()] == ["Sales copy"]
    assert (file.exists(), plan_folder(number).exists()) == (True, False)
    assert (plan_folder(copy) / "issue-1.npz").read_bytes() == b"figures"

    old, fresh = keep_pasted("old"), keep_pasted("fresh")
    for each in (old.copy, file):
        os.utime(each.parent, (0, 0))
    store.tidy()
    assert [each.exists() for each in (old.copy, fresh.copy, file)] == [False, True, True]
    store.delete(copy)
    assert not file.exists()


def test_a_file_has_changed_only_if_its_contents_have(write):
    source = keep_file(file := write("t.csv", "V\n1\n"), Monitor())
    os.utime(file, (5, 5))
    assert as_it_is_now(source).digest == source.digest
    file.write_text("V\n2\n")
    assert as_it_is_now(source).digest != source.digest
    file.unlink()
    assert (as_it_is_now(source), source.copy.read_text()) == (source, "V\n1\n")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("demand-plan", {}),
        ("calls", {"holidays": "US"}),
        ("stockout", {}),
        ("running-total-band-falls", {}),
    ],
)
def test_a_saved_forecast_comes_back_whole(name, options, tmp_path):
    source = keep_file(CASES / f"{name}.csv", Monitor())
    made = forecast_of(source, "seasonal-naive", **options)
    save_snapshot(tmp_path, Snapshot("d", options, made.table, "m", (), True, made, True))
    back = load_snapshot(tmp_path).forecast
    node = made.hierarchy.leaves[0]
    [time] = made.table.calendar.labels(made.forecasts[node].positions[:1])
    edits = [DriverEdit(node, "Price", time, 0.5, relative=True)]
    for per in ("step", "year"):
        own, other = (list(plan_rows(each.adjusted([], edits), per)) for each in (made, back))
        assert own == other
    assert back.forecasts[node].series is back.table.series[0]
    assert [each.verdict() for each in back.forecasts.values()] == [
        each.verdict() for each in made.forecasts.values()
    ]

    (file := tmp_path / "forecast.npz").write_bytes(file.read_bytes()[:-99])
    assert load_snapshot(tmp_path) is None


def test_earlier_forecasts_and_overrides_are_set_against_what_happened(tmp_path):
    a, b, total = (Node("Units", (key,)) for key in ("A", "B", None))
    quarter = Override(b, "2026-01-01", "2026-03-01", 120, "Roadworks")
    mine = [month(a, 1, 104, "Fair"), quarter, month(a, 5, 1)]
    save_issue(tmp_path, "z", issue_of(forecast_of(shops(), horizon=6).adjusted(mine)))
    save_issue(tmp_path, "a", issue_of(forecast_of(shops((103, 51)), horizon=6).adjusted(mine)))
    now = forecast_of(shops((103, 51), (101, 50), (102, 52)), horizon=6)
    issues = load_issues(tmp_path, Layout.of(now.table), Monitor())

    record = track_record(issues, now, [a])
    assert [row[1:7] for row in record.rows()][1:] == [
        ("Jan 2026", "Dec 2025", *map(pytest.approx, (100, 104, 103, 1))),
        ("Feb 2026", "Jan 2026", *map(pytest.approx, (103, 103, 101, 2))),
        ("Mar 2026", "Jan 2026", *map(pytest.approx, (103, 103, 102, 1))),
    ]
    assert "missed by 1.3 (1%) on average, mostly too high" in record.summary()
    assert record.summary().endswith("Your override helped.")
    assert list(track_record(issues, now, [total]).override_rows())[1:] == [
        ("A", "Jan 2026", pytest.approx(100), 104, 103, "Helped", "Fair"),
        ("B", "Q1 2026", pytest.approx(153), 120, 153, "Hurt", "Roadworks"),
    ]
    plan = Plan("x", overrides=(*mine, month(Node("Units", ("C",)), 5, 1), month(a, 12, 1)))
    assert [each.reason for each in unused_edits(plan, now)] == [
        "the series is no longer in the table",
        "the period is beyond the horizon",
    ]

    (tmp_path / "issue-a.npz").write_bytes(b"PK")
    events = []
    assert len(load_issues(tmp_path, Layout.of(now.table), Monitor(events.append))) == 1
    assert ["is damaged" in each.text for each in events if isinstance(each, Notice)] == [True]


def test_a_month_that_is_not_over_is_not_held_against_the_forecast():
    lines = (CASES / "unfinished-last-month.csv").read_text().splitlines()
    now = forecast_of(keep_pasted("\n".join(lines)))
    earlier = forecast_of(keep_pasted("\n".join(lines[:-3])))
    [series] = now.table.series
    record = track_record([issue_of(earlier)], now, now.hierarchy.roots())
    np.testing.assert_allclose([each.actual for each in record.outcomes], series.values[-3:-1])


def test_the_track_record_names_the_scenario_and_does_not_blame_an_override_for_it(tmp_path):
    before, now = (
        forecast_of(keep_file(CASES / f"{name}.csv", Monitor()), "seasonal-naive")
        for name in ("demand-plan", "demand-plan-feb")
    )
    node, january = before.hierarchy.leaves[0], "2027-01-01"
    dearer = Scenario("Dearer", (DriverEdit(node, "Price", january, 2, relative=True),))
    more = Override(node, january, january, 0, change=0.1)
    issued = before.under(Plan("x", overrides=(more,), scenarios=(dearer,), scenario="Dearer"))
    save_issue(tmp_path, "a", issue_of(issued))
    record = track_record(load_issues(tmp_path, Layout.of(now.table), Monitor()), now, [node])
    [override], tried = record.overrides, issued.before_overrides(node)[0]
    assert (override.before, override.override) == pytest.approx((tried, 1.1 * tried))
    assert record.summary().endswith("“Dearer”, which by itself hurt. Your override helped.")


def test_one_move_takes_a_renamed_products_changes_and_record_in_every_shop(store, tmp_path):
    def sales(tea, months):
        rows = [
            f"{2024 + at // 12}-{at % 12 + 1:02}-01,{region},{product},{100 + at % 2}"
            for at in range(months)
            for region in ("North", "South")
            for product in ("Beans", tea)
        ]
        return forecast_of(keep_pasted("\n".join(["Month,Region,Product,Units", *rows])))

    everywhere, whole = Node("Units", (None, "Tea")), Node("Units", (None, None))
    plan = Plan("Sales", overrides=(month(TEA, 1, 90), month(everywhere, 2, 150)))
    issues, now = [issue_of(sales("Tea", 24).under(plan))], sales("Green tea", 26)
    assert "2 overrides are left out" in track_record(issues, now, [whole]).summary()

    north, south = (Node("Units", (region, "Green tea")) for region in ("North", "South"))
    gone = gone_from_record(issues, now.hierarchy, ())
    moved = with_edits_moved(plan, moves_like(Move(TEA, north), gone, now.hierarchy))
    store.save(number := add(store), LAYOUT, Plan("Sales"), moved)
    stored = store.plan(number, LAYOUT)
    assert [each.node.keys for each in stored.overrides] == [north.keys, (None, "Green tea")]
    record = track_record(issues, now, [whole], moves=stored.moves)
    assert ([each.override for each in record.overrides], record.unscored) == ([90, 150], 0)
    assert len(track_record(issues, now, [south], moves=stored.moves).outcomes) == 2
    assert store.save(number, LAYOUT, moved, plan).moves == ()


def test_a_longer_period_is_held_to_the_band_that_it_had(tmp_path):
    a, before = Node("Units", ("A",)), forecast_of(shops(), horizon=6)
    save_issue(tmp_path, "a", issue_of(before))
    now = forecast_of(shops((100, 51), (101, 50), (100, 52)), horizon=6)
    issues = load_issues(tmp_path, Layout.of(now.table), Monitor())
    [outcome] = track_record(issues, now, [a], "quarter").outcomes
    shown = before.figures(a, "quarter").plan[[LO80, HI80], 0]
    assert ([outcome.lo80, outcome.hi80], outcome.in_band) == (pytest.approx(shown), True)
