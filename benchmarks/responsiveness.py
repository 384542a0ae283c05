"""The event loop's delay during training, and how fast Stop answers in each phase.

python benchmarks/responsiveness.py --data FOLDER
"""

import time
from pathlib import Path

import numpy as np
from driver import Driver
from harness import data_folder, print_header, print_row, scratch_library, seconds
from PySide6.QtCore import Qt, QTimer

from seqstudio.core.jobs import Phase

TICK = 0.010
TRAINING_SECONDS = 20
PHASES_TO_STOP_IN = {
    "generate": ["Turning text into tokens", "Compiling the network"],
    "caption": ["Looking at the training photos"],
    "translate": [
        "Reading the data",
        "Splitting the data",
        "Building the vocabulary",
        "Packing the sentences",
        "Compiling the network",
    ],
    "forecast": ["Reading the times"],
}


class Trial:
    def __init__(self, driver: Driver) -> None:
        self.driver, self.window = driver, driver.window
        self.phases: list[str] = []
        self.window.queue.reported.connect(
            lambda event: isinstance(event, Phase) and self.phases.append(event.name)
        )

    def load(self, task: str, paths: list[Path]) -> None:
        self.window.show_panel(task, "train").open_paths(paths)
        self.driver.settle().options.set_values({"early_stopping": False})

    def start_until(self, phase: str) -> None:
        self.phases.clear()
        self.window.page.start_button.click()
        self.driver.until(lambda: phase in self.phases)

    def stop(self) -> list[str]:
        dock = self.window.dock
        shown = seconds(lambda: (dock.stop_button.click(), dock.repaint()))
        assert dock.state.text() == "Stopping…"
        done = shown + self.driver.until(lambda: not self.window.queue.current)
        return [f"{shown * 1000:.0f} ms", f"{done:.2f} s"]

    def delays(self) -> list[str]:
        """How late a 10 ms timer fires: while preparing and compiling, then while training."""
        ticks: list[float] = []
        timer = QTimer(interval=round(TICK * 1000), timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
        timer.start()
        self.start_until("Training")
        split = len(ticks)
        self.driver.pause(TRAINING_SECONDS)
        timer.stop()
        parts = np.split((np.diff(ticks) - TICK).clip(min=0) * 1000, [split])
        return [f"{np.percentile(part, 99):.0f} ms ({part.max():.0f})" for part in parts]


def main() -> None:
    data = data_folder(__doc__)
    with scratch_library() as scratch:
        captions = (data / "captioning/flickr8k.token.txt").read_text().splitlines(keepends=True)
        (scratch / "captions.txt").write_text("".join(captions[:500]))
        inputs = {
            "generate": [data / "text/tinyshakespeare.txt"],
            "caption": [data / "captioning/images", scratch / "captions.txt"],
            "translate": [data / "translation/deu.txt"],
            "forecast": [data / "forecasting/pollution.csv"],
        }
        driver = Driver()
        trial, stops = Trial(driver), []
        print_header(
            "Task", "Preparing: p99 (worst)", "Training: p99 (worst)", "Stop shown", "Done"
        )
        for task, paths in inputs.items():
            trial.load(task, paths)
            for phase in PHASES_TO_STOP_IN[task]:
                trial.start_until(phase)
                if phase.startswith("Compiling"):
                    driver.pause(0.5)  # Until it is really under way.
                stops.append([task, phase, *trial.stop()])
            print_row([task, *trial.delays(), *trial.stop()])
        print_header("Task", "Stopped while", "Stop shown", "Done")
        for row in stops:
            print_row(row)
        driver.close()


if __name__ == "__main__":
    main()
