"""The jobs that timings.py times, each as window actions and as a command."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from driver import Driver
from harness import lines_of

from seqstudio.models.downloads import all_on_disk
from seqstudio.models.pinned import FLAN_T5_BASE, SMOLLM2, SMOLVLM, T5_SMALL


@dataclass(frozen=True)
class Job:
    title: str
    act: Callable[[], object]
    command: list[object]


class Workloads:
    """Each `draw` takes other inputs, so that nothing is answered from a cache."""

    def __init__(self, driver: Driver, data: Path, scratch: Path, times: int, draw: int) -> None:
        self.driver, self.data, self.times, self.draw = driver, data, times, draw
        self.folder = scratch / f"inputs-{draw}"
        self.folder.mkdir()
        self.random = np.random.default_rng(draw)

    def using(self) -> list[Job]:
        assert all_on_disk((*SMOLLM2, *SMOLVLM, *T5_SMALL, *FLAN_T5_BASE)), "download the models"
        table, shops, vectors = self.days(400), self.shops(5), self.vectors(5000)
        lines = self.lines("translation/multi30k/train.en", 1000)
        return [
            self.writing("shakespeare", 300),
            self.writing("smollm2", 40),
            self.captioning("vgg16-flickr8k", 3),
            self.captioning("smolvlm", 1),
            self.translating("tatoeba-de-en", "de", "en", 20),
            self.translating("t5-small", "en", "de", 10),
            self.translating("flan-t5-base", "de", "en", 3),
            self.dropping("Forecast 400 days", "forecast", "auto", table, table),
            self.dropping("Forecast 5 series of 96 months", "forecast", "auto", shops, shops),
            self.dropping("Classify 1,000 lines", "classify", "sentiment", lines, "--file", lines),
            self.dropping("Open 5,000 vectors", "embed", "", vectors, "w1", "--model", vectors),
        ]

    def training(self) -> list[Job]:
        steps, text = {"minutes": 0, "steps": 50}, self.lines("text/republic.txt", 2000)
        reviews = self.lines("classification/sst2.train.txt", 600)
        return [
            self.trains("generate", "2,000 lines", [text], steps),
            self.trains("caption", "10 photos", self.captioned_photos(10), steps),
            self.trains(
                "translate", "2,000 pairs", [self.lines("translation/deu.txt", 2000)], steps
            ),
            self.trains("forecast", "400 days", [self.days(400)], steps),
            self.trains("classify", "600 texts", [reviews], {}),
            self.trains("embed", "2,000 lines", [text], {}),
        ]

    def page(self, panel: str, model: str) -> Any:
        page = self.driver.window.show_panel(panel, "use")
        if model and page.picker.name != model:
            page.picker.select(model)
        return page

    def writing(self, model: str, tokens: int) -> Job:
        def act() -> None:
            page = self.page("generate", model)
            page.form.set_values({"length": tokens * self.times})
            page.run()

        words = ["generate", "", "--model", model, "--length", tokens * self.times]
        return Job(f"`{model}`, {tokens} tokens", act, words)

    def captioning(self, model: str, count: int) -> Job:
        photos = self.photos(count, model)

        def act() -> None:
            page = self.page("caption", "")
            page.choices.general.setChecked(model == "smolvlm")
            page.choices.vgg.setChecked(model != "smolvlm")
            page.open_paths([photos])

        title = f"`{model}`, {count} photo{'s' * (count > 1)}"
        return Job(title, act, ["caption", photos, "--model", model])

    def translating(self, model: str, source: str, target: str, count: int) -> Job:
        news = self.lines(f"translation/newstest2019.{source}", count)
        words = "--file", news, "--from", source, "--to", target
        return self.dropping(f"`{model}`, {count} news lines", "translate", model, news, *words)

    def dropping(self, title: str, panel: str, model: str, path: Path, *words: object) -> Job:
        command = [panel, *words, *(["--model", model] if model else [])]
        return Job(title, lambda: self.page(panel, model).open_paths([path]), command)

    def trains(self, task: str, size: str, paths: list[Path], settings: dict[str, int]) -> Job:
        def act() -> None:
            window = self.driver.window
            page = window.show_panel(task, "train")
            page.open_alone(paths)
            page.change(settings)
            self.driver.settle().start()
            self.driver.until(lambda: not page.starting)
            assert window.queue.current, page.banner.text.text()
            self.driver.until(lambda: not window.queue.current)

        changes = (f"--set={key}={value}" for key, value in settings.items())
        words = ["train", task, *paths, "--name", f"{task}-{self.draw}", *changes]
        return Job(f"Train {task.title()} on {size}", act, words)

    def written(self, name: str, lines: list[str]) -> Path:
        (file := self.folder / name).write_text("\n".join(lines), "utf-8")
        return file

    def lines(self, source: str, count: int) -> Path:
        lines = lines_of(self.data / source)
        chosen = np.sort(self.random.choice(len(lines), count * self.times, replace=False))
        return self.written(f"{count}-{Path(source).stem}.txt", [lines[at] for at in chosen])

    def photos(self, count: int, name: str) -> Path:
        (folder := self.folder / name).mkdir()
        every = sorted((self.data / "captioning/images").iterdir())
        for photo in self.random.choice(every, count * self.times, replace=False):
            shutil.copy(photo, folder)
        return folder

    def captioned_photos(self, count: int) -> list[Path]:
        return [self.photos(count, "album"), self.data / "captioning/flickr8k.token.txt"]

    def days(self, count: int) -> Path:
        days = np.arange(count * self.times)
        values = 100 + self.random.normal(0, 0.4, len(days)).cumsum() + 10 * (days % 7 > 4)
        dates = np.datetime64("2010-01-01") + days
        return self.written("days.csv", ["day,n", *map("{},{:.1f}".format, dates, values)])

    def shops(self, count: int) -> Path:
        months = np.arange(96)
        rows = [
            f"shop {shop},{np.datetime64('2015-01') + month},{value:.1f}"
            for shop in range(count * self.times)
            for month, value in enumerate(self.random.normal(100 + months + months % 12 * 3, 5))
        ]
        return self.written("shops.csv", ["shop,month,sales", *rows])

    def vectors(self, count: int) -> Path:
        rows = self.random.normal(size=(count * self.times, 50))
        lines = (f"w{n} " + " ".join(map("{:.4f}".format, row)) for n, row in enumerate(rows))
        return self.written("vectors.txt", list(lines))
