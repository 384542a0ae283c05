"""Editing a plan of 500 series and their totals, through the window.

python benchmarks/forecast_editing.py [--model auto]

Each edit is timed from the key or click until the window has been repainted, saving included.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from driver import Driver
from harness import print_header, print_row, scratch_library
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from seqstudio.tasks.forecast.planning.plan import Mark
from seqstudio.ui.panels.forecast.figures_model import PLAN

REGIONS, PRODUCTS, MONTHS, AHEAD, REPEATS = 10, 50, 72, 12, 10


def write_table(file: Path) -> Path:
    random, shape = np.random.default_rng(0), (REGIONS * PRODUCTS, MONTHS + AHEAD)
    prices = random.uniform(8, 12, shape).round(2)
    season = 1 + 0.2 * np.sin(np.arange(shape[1]) * np.pi / 6)
    units = random.poisson(random.uniform(100, 900, (shape[0], 1)) * season * (prices / 10) ** -1.5)
    units = np.where(np.arange(shape[1]) < MONTHS, units, np.nan)
    keys = (
        [f"Region {number}" for number in range(REGIONS)],
        [f"Product {number}" for number in range(PRODUCTS)],
        pd.date_range("2020", periods=shape[1], freq="MS"),
    )
    index = pd.MultiIndex.from_product(keys, names=["Region", "Product", "Month"])
    pd.DataFrame({"Units": units.ravel(), "Price": prices.ravel()}, index).to_csv(file)
    return file


def time_edits(name: str, edit: Callable[[int], object]) -> None:
    """Processor time is that of the window's thread, which other programs do not change."""
    clock, processor = [], []
    for number in range(REPEATS):
        began, used = time.perf_counter(), time.thread_time()
        edit(number)
        QApplication.processEvents()
        clock.append(time.perf_counter() - began)
        processor.append(time.thread_time() - used)
    times = median(clock), max(clock), median(processor)
    print_row([name, *(f"{1000 * each:.0f} ms" for each in times)])


def time_job(driver: Driver, name: str, start: Callable[[], object]) -> None:
    ticks, timer = [(time.perf_counter(), time.thread_time())], QTimer(interval=5)
    timer.timeout.connect(lambda: ticks.append((time.perf_counter(), time.thread_time())))
    timer.start()
    start()
    page = driver.window.page
    driver.until(lambda: "open_plan" in vars(page) and page.open_plan.complete)
    whole = time.perf_counter() - ticks[0][0]
    driver.settle()
    timer.stop()
    blocks = (f"{1000 * each:.0f} ms" for each in np.diff(ticks, axis=0).max(axis=0))
    print_row([name, f"{whole:.2f} s", f"{ticks[-1][0] - ticks[0][0]:.2f} s", *blocks])


def edit(driver: Driver) -> None:
    page = driver.window.page
    plan, results = page.open_plan, page.results
    grid, tree = results.numbers.grid, results.tree.view

    def override(number: int) -> None:
        grid.setCurrentIndex(grid.model().index(1 + number, PLAN))
        QTest.keyClick(grid, Qt.Key.Key_F2)
        editor = grid.findChildren(QLineEdit)[-1]
        editor.insert("+10%")
        QTest.keyClick(editor, Qt.Key.Key_Return)

    def change_level(number: int) -> None:
        top = tree.topLevelItem(0)
        tree.setCurrentItem(top if number % 2 else top.child(number))

    print_header("Edit", "Median", "Slowest", "Processor time")
    series = plan.node
    time_edits("Override a month of a series", override)
    time_edits("Change of level in the tree", change_level)
    time_edits("Override a month of the grand total", override)
    assert len(plan.plan.overrides) == 2 * REPEATS
    time_edits("Undo", lambda _number: page.undo())
    time_edits("Change of period", lambda number: plan.set_per(("quarter", "step")[number % 2]))
    titles = [results.tabText(index) for index in range(results.count())]
    results.setCurrentIndex(titles.index("Scenarios"))
    for name, node in (("one series", series), ("all series", plan.hierarchy.roots()[0])):
        plan.select(node)
        driver.settle()
        before = results.scenarios.outcome.text()
        time_edits(f"Raise the prices of {name}", lambda _: results.scenarios.apply_button.click())
        assert results.scenarios.outcome.text() != before
    results.setCurrentIndex(0)
    plan.select(series)


def main(scratch: Path, model: str) -> None:
    file, driver = write_table(scratch / "plan.csv"), Driver()
    driver.window.resize(1280, 720)
    driver.window.show_panel("forecast")
    page = driver.settle()
    page.picker.select(model)
    columns = "Job", "Figures", "With backtests", "Longest block", "Its processor time"
    print_header(*columns)
    time_job(driver, "Open the file", lambda: page.open_paths([file]))
    edit(driver)
    driver.window.show_panel("generate")
    driver.close()
    driver.window.hide()

    driver = Driver()
    print_header(*columns)
    time_job(
        driver, "Reopen the plan in a new window", lambda: driver.window.show_panel("forecast")
    )
    plan = driver.window.page.open_plan
    marked = replace(plan.plan, marks=(Mark(plan.node, "2025-03-01", "2025-05-01"),))
    time_job(driver, "Mark three months of a series", lambda: plan.edit(marked, "Mark"))
    driver.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="auto")
    with scratch_library() as folder:
        main(folder, parser.parse_args().model)
