"""Pictures of the real window. Needs a display.

python benchmarks/screenshots.py           redraw the pictures in docs/
python benchmarks/screenshots.py FOLDER    every page in every state, light and dark

Set QT_SCALE_FACTOR=2 for 200%.
"""

import sys
from dataclasses import replace
from pathlib import Path

from driver import Driver
from harness import scratch_library

from seqstudio.models.registry import get_task, task_names
from seqstudio.tasks.forecast.planning.plan import Override
from seqstudio.tasks.generate import lessons
from seqstudio.ui.theme import theme
from seqstudio.ui.training import queue


class Photographer(Driver):
    def __init__(self, folder: Path, modes: tuple[str, ...]) -> None:
        super().__init__()
        self.folder, self.modes = folder, modes
        self.window.resize(1280, 720)

    def shoot(self, name: str) -> None:
        for mode in self.modes:
            theme().set_mode(mode)
            self.pause(0.3)
            suffix = f"-{mode}" * (len(self.modes) > 1)
            self.window.grab().save(str(self.folder / f"{name}{suffix}.png"))

    def train(self, name: str) -> None:
        recipe, paths = lessons.lesson(name)
        self.window.queue.add(queue.training(name, paths, recipe))


def for_the_docs(camera: Photographer, home: Path) -> None:
    window = camera.window
    window.open_paths(get_task("forecast").write_sample(home))
    camera.settle()
    camera.train("good-fit")
    camera.until(lambda: window.dock.score.text())
    camera.pause(10)
    camera.shoot("window")
    for name in ("underfit", "overfit"):
        camera.train(name)
    camera.until(lambda: not window.queue.current)
    window.show_run("")
    camera.settle()
    camera.shoot("runs")


def for_review(camera: Photographer, home: Path) -> None:
    window, junk = camera.window, home / "junk.bin"
    junk.write_bytes(bytes(range(256)))
    for name in ("runs", "models"):
        window.show_panel(name)
        camera.settle()
        camera.shoot(f"{name}-empty")
    for name in task_names():
        for mode in ("use", "train"):
            page = window.show_panel(name, mode)
            camera.settle()
            camera.shoot(f"{name}-{mode}-empty")
            if sample := getattr(page, "sample_button", None):
                sample.click()
                camera.shoot(f"{name}-{mode}-busy")
                camera.settle()
                camera.shoot(f"{name}-{mode}-finished")
            if (name, mode) != ("generate", "use"):
                page.open_paths([junk])
                camera.settle()
                camera.shoot(f"{name}-{mode}-failed")
    for_review_of_a_plan(camera)


def for_review_of_a_plan(camera: Photographer) -> None:
    cases = Path(__file__).parents[1] / "tests/tasks/forecast_cases"
    page = camera.window.show_panel("forecast", "use")
    page.open_paths([cases / "demand-plan.csv"])
    plan = camera.settle().open_plan
    figures = plan.forecast.figures(plan.node)
    override = Override(plan.node, *figures.spans[0], 1.1 * figures.model[0, 0], "Trade fair")
    plan.edit(replace(plan.plan, overrides=(override,)), "Override")
    camera.shoot("plan")
    page.editor.library.refresh(cases / "demand-plan-feb.csv")
    shoot_tabs(camera, "plan-refreshed")
    for name, file in (("one-series", "percentage-over-100.csv"), ("hourly", "calls.csv")):
        page.open_paths([cases / file])
        shoot_tabs(camera, name)


def shoot_tabs(camera: Photographer, name: str) -> None:
    results = camera.settle().results
    for index in range(results.count()):
        results.setCurrentIndex(index)
        camera.settle()
        camera.shoot(f"{name}-{results.tabText(index).lower().replace(' ', '-')}")


def main() -> None:
    review = len(sys.argv) > 1
    folder = Path(sys.argv[1]) if review else Path(__file__).parents[1] / "docs"
    folder.mkdir(exist_ok=True)
    with scratch_library() as home:
        camera = Photographer(folder, ("light", "dark")[: 1 + review])
        (for_review if review else for_the_docs)(camera, home)
        camera.close()


if __name__ == "__main__":
    main()
