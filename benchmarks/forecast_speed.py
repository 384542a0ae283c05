"""Forecasting through the window and the command line, on generated tables of three sizes.

python benchmarks/forecast_speed.py
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from driver import Driver
from harness import generated_table, print_header, print_row, scratch_library, seconds


def through_the_window(files: dict[str, Path]) -> None:
    driver = Driver()
    page = driver.window.show_panel("forecast")
    driver.pause(6)  # The worker processes load their library unseen.
    driver.settle()
    results = page.results

    def show_diagnostics() -> None:
        """The leaderboard is only worked out while it is on show."""
        titles = [results.tabText(index) for index in range(results.count())]
        results.setCurrentIndex(titles.index("Diagnostics"))

    print_header(
        "In the window", "Plotted", "Quick forecast", "`auto`", "Backtest", "Leaderboard", "Pan"
    )
    for name, file in files.items():
        before = page.open_plan.table
        began = time.perf_counter()
        driver.window.open_paths([file])
        marks = []
        for reached in (
            lambda before=before: page.open_plan.table is not before,
            lambda: results.plot.forecast,
            lambda: results.plot.forecast.weights,
            lambda: results.plot.forecast.tested,
            lambda: show_diagnostics() or not page.busy,
        ):
            driver.until(reached)
            marks.append(f"{time.perf_counter() - began:.2f} s")
        results.setCurrentIndex(0)
        view = results.plot.item.vb
        view.autoRange()
        stride = np.ptp(view.viewRange()[0]) / 200
        frames = [
            seconds(
                lambda x=stride, v=view: (
                    v.translateBy(x=x),
                    results.plot.view.viewport().repaint(),
                )
            )
            for _ in range(40)
        ]
        print_row([name, *marks, f"{1000 * median(frames):.0f} ms a frame"])
    print(f"\nThe window then held {psutil.Process().memory_info().rss / 1e9:.1f} GB.")
    driver.close()


def command(*words: object) -> list[str]:
    """Its time, and the most memory that it and its processes held together."""
    began, peak = time.perf_counter(), 0
    line = [sys.executable, "-m", "seqstudio", "forecast", *map(str, words)]
    process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.05)
    assert process.returncode == 0
    return [f"{time.perf_counter() - began:.1f} s", f"{peak / 1e9:.1f} GB"]


def main(scratch: Path) -> None:
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
    files = {
        "150 months": generated_table(scratch / "months.csv", 150, "MS", 12),
        "2,000 days": generated_table(scratch / "days.csv", 2000, "D", 7),
        "A million rows, 5 minutes apart": generated_table(
            scratch / "large.csv", 10**6, "5min", 288
        ),
        "The same, saved in German": generated_table(
            scratch / "german.csv", 10**6, "5min", 288, **german
        ),
    }
    print_header("Command", "Time", "Peak memory")
    print_row(["150 months", *command(files["150 months"])])
    print_row(
        ["150 months, `--model classical`", *command(files["150 months"], "--model=classical")]
    )
    print_row(["A million rows", *command(scratch / "large.csv")])
    for count in (50, 500):
        file = generated_table(scratch / "many.csv", 96, "MS", 12, count)
        print_row([f"{count} series of 96 months", *command(file)])
    through_the_window(files)


if __name__ == "__main__":
    with scratch_library() as folder:
        main(folder)
