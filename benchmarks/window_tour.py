"""A tour of the window for beside_release.py, by calls that the release has too. It prints JSON.

python benchmarks/window_tour.py DATA_FOLDER visit|train
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QPlainTextEdit

from seqstudio.core.jobs import Phase, Point

TICK = 0.01
SETTLE_SECONDS, SPARE_SECONDS = 0.7, 5


class Tour:
    """The window, with the peak memory of all its processes and the event loop's longest gaps."""

    def __init__(self) -> None:
        from seqstudio.ui.app import create_window

        self.window = create_window()
        self.resident = self.proportional = 0
        self.stage, self.gaps = "launch", dict[str, float]()
        self._last = 0.0
        self._timer = QTimer(interval=round(TICK * 1000), timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self.window.painted.connect(self._timer.start)
        self.window.show()
        self.until(lambda: "Running on" in self.window.device.text())

    def watch_memory(self) -> None:
        def watch() -> None:
            while True:
                with suppress(psutil.Error):
                    family = [own := psutil.Process(), *own.children(recursive=True)]
                    sizes = [each.memory_full_info() for each in family]
                    self.resident = max(self.resident, sum(each.rss for each in sizes))
                    self.proportional = max(self.proportional, sum(each.pss for each in sizes))
                time.sleep(0.25)

        threading.Thread(target=watch, daemon=True).start()

    def until(self, condition: Callable[[], object]) -> float:
        began, loop, poll = time.perf_counter(), QEventLoop(), QTimer(interval=5)
        poll.timeout.connect(lambda: condition() and loop.quit())
        poll.start()
        loop.exec()
        poll.stop()
        return time.perf_counter() - began

    def pause(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        self.until(lambda: time.perf_counter() >= end)

    def settle(self) -> Any:
        for _ in range(2):
            self.pause(SETTLE_SECONDS / 2)
            self.until(lambda: not self.window.page.busy)
        assert self.window.page.banner.property("role") != "error", self.stage
        return self.window.page

    def close(self) -> None:
        from seqstudio.ui import workers

        self.window.shut_down()
        workers.wait_for_all()

    def _tick(self) -> None:
        now = time.perf_counter()
        if self._last:
            self.gaps[self.stage] = max(self.gaps.get(self.stage, 0), now - self._last - TICK)
        self._last = now


def visit(tour: Tour, data: Path) -> dict[str, str]:
    """Use every ready model on its panel."""
    tour.watch_memory()
    photo = Path("photo.jpg")
    # New bytes each time, since captions are kept.
    photo.write_bytes(min(data.glob("captioning/samples/*.jpg")).read_bytes() + b"%f" % time.time())
    inputs = {
        "generate": "ROMEO:",
        "caption": photo.resolve(),
        "translate": "Der Hund schläft im Garten.",
        "forecast": data / "forecasting/monthly-car-sales.csv",
        "classify": "A fine film.",
        "embed": None,
    }
    for name, given in inputs.items():
        tour.stage = name
        page = tour.window.show_panel(name, "use")
        if isinstance(given, Path):
            page.open_paths([given])
        elif given:
            boxes = page.findChildren(QPlainTextEdit)
            next(b for b in boxes if b.isVisible() and not b.isReadOnly()).setPlainText(given)
        for index in range(page.picker.choices.count()):
            tour.settle().picker.choices.setCurrentIndex(index)
            tour.settle().run()
        tour.settle()
        tour.window.show_panel(name, "train")
        tour.settle()
    for name in ("runs", "models"):
        tour.stage = name
        tour.window.show_panel(name)
        tour.settle()
    return {
        "Peak memory, shared pages counted once (PSS)": f"{tour.proportional / 1e9:.2f} GB",
        "Peak memory, summed over processes (RSS)": f"{tour.resident / 1e9:.2f} GB",
        "TensorFlow in the window": "yes" if "tensorflow" in sys.modules else "no",
        **{f"Longest block: {stage}": f"{gap * 1000:.0f} ms" for stage, gap in tour.gaps.items()},
    }


def train(tour: Tour, data: Path) -> dict[str, str]:
    """Time the first point of each task's curve, and then Stop in each phase that led to it."""
    captions = (data / "captioning/flickr8k.token.txt").read_text().splitlines(keepends=True)
    Path("captions.txt").write_text("".join(captions[:200]))
    inputs = {
        "generate": [data / "text/tinyshakespeare.txt"],
        "caption": [data / "captioning/images", Path("captions.txt").resolve()],
        "translate": [
            data / "translation/multi30k/train.de",
            data / "translation/multi30k/train.en",
        ],
        "forecast": [data / "forecasting/daily-min-temperatures.csv"],
    }
    queue, events, found = tour.window.queue, list[Any](), {}
    queue.reported.connect(events.append)
    queue.ended.connect(lambda *_: events.append(None))

    def start_until(condition: Callable[[Any], bool]) -> float:
        tour.pause(SPARE_SECONDS)
        events.clear()
        tour.settle().start_button.click()
        return tour.until(lambda: any(map(condition, events)) or None in events)

    def stop() -> None:
        phases = [each.name for each in events if isinstance(each, Phase)]
        queue.stop()
        took = tour.until(lambda: not queue.current)
        stops.append((took, phases[-1] if phases else "Starting"))

    for task, paths in inputs.items():
        tour.stage, stops = f"training {task}", list[tuple[float, str]]()
        tour.window.show_panel(task, "train").open_paths(paths)
        first = start_until(lambda event: isinstance(event, Point))
        tour.pause(3)
        stop()
        for share in (0.1, 0.5, 0.8):
            start_until(lambda _event: True)
            tour.pause(share * first)
            stop()
        found[f"First point: {task}"] = f"{first:.1f} s"
        found[f"Slowest Stop: {task}"] = "{:.1f} s ({})".format(*max(stops))
        found[f"Longest block: {task}"] = f"{tour.gaps[tour.stage] * 1000:.0f} ms"
    return found


if __name__ == "__main__":
    tour = Tour()
    print(json.dumps({"visit": visit, "train": train}[sys.argv[2]](tour, Path(sys.argv[1]))))
    tour.close()
