"""Every panel's job through the window and the command line, small and ten times as large.

python benchmarks/timings.py --data FOLDER
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from driver import Driver
from harness import (
    data_folder,
    lines_of,
    measured,
    print_header,
    print_row,
    scratch_library,
    seconds,
    warm_seconds,
)
from PySide6.QtCore import Qt, QTimer

COMMAND = [sys.executable, "-m", "seqstudio"]

Job = tuple[str, Callable[[], object], list[object]]


def jobs(driver: Driver, data: Path, scratch: Path, times: int) -> list[Job]:
    def written(name: str, lines: list[str]) -> Path:
        (file := scratch / f"{times}-{name}").write_text("\n".join(lines), "utf-8")
        return file

    def writing(model: str, length: int) -> Job:
        def act() -> None:
            page = driver.window.show_panel("generate", "use")
            page.picker.select(model)
            page.form.set_values({"length": length})
            page.run()

        return (
            f"`{model}`, {length:,} tokens",
            act,
            ["generate", "", "--model", model, "--length", str(length)],
        )

    def dropping(title: str, panel: str, model: str, path: Path, *words: object) -> Job:
        def act() -> None:
            page = driver.window.show_panel(panel, "use")
            if model:
                page.picker.select(model)
            if panel == "caption":
                page.choices.general.setChecked(False)
            page.open_paths([path])

        return title, act, [panel, *words, *(["--model", model] if model else [])]

    (photos := scratch / f"photos-{times}").mkdir()
    for photo in sorted((data / "captioning/images").iterdir())[100 * times :][: 3 * times]:
        shutil.copy(photo, photos)
    news = written("news.txt", lines_of(data / "translation/newstest2019.de")[500:][: 20 * times])
    reviews = written(
        "reviews.txt", lines_of(data / "translation/multi30k/train.en")[: 1000 * times]
    )
    random, days = np.random.default_rng(times), np.arange(400 * times)
    values = 100 + random.normal(0, 2, len(days)).cumsum() / 5 + 10 * (days % 7 > 4)
    dates = np.datetime64("2010-01-01") + days
    table = written("t.csv", ["day,n", *map("{},{:.1f}".format, dates, values)])
    rows = random.normal(size=(5000 * times, 50))
    vectors = written(
        "vec.txt", [f"w{n} " + " ".join(map("{:.4f}".format, row)) for n, row in enumerate(rows)]
    )
    return [
        writing("shakespeare", 300 * times),
        writing("smollm2", 40 * times),
        dropping(f"Caption {3 * times} photos", "caption", "vgg16-flickr8k", photos, photos),
        dropping(
            f"Translate {20 * times} news lines", "translate", "tatoeba-de-en", news, "--file", news
        ),
        dropping(f"Forecast {len(days):,} days", "forecast", "auto", table, table),
        dropping(
            f"Classify {1000 * times:,} lines", "classify", "sentiment", reviews, "--file", reviews
        ),
        dropping(f"Open {len(rows):,} vectors", "embed", "", vectors, "w1", "--model", vectors),
    ]


def main() -> None:
    data, ticks = data_folder(__doc__), list[float]()
    with scratch_library() as scratch:
        driver = Driver()
        driver.settle()
        timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
        timer.start()
        print_header("Job", "Window", "Longest freeze", "Window's memory", "Command", "Its memory")
        for times in (1, 10):
            for title, act, words in jobs(driver, data, scratch, times):
                ticks[:] = [time.perf_counter()]
                took = seconds(lambda act=act: (act(), driver.pause(0.02), driver.settle()))
                freeze, memory = np.diff(ticks).max(), psutil.Process().memory_info().rss
                window = f"{took:.1f} s", f"{1000 * freeze:.0f} ms", f"{memory / 1e9:.1f} GB"
                print_row([title, *window, *measured([*COMMAND, *words])[:2]])
        driver.close()
        took = warm_seconds(lambda: subprocess.run([*COMMAND, "--help"], capture_output=True))
        print_row(["`--help`", "", "", "", f"{took:.2f} s", ""])


if __name__ == "__main__":
    main()
