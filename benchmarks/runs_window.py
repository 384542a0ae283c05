"""The Runs page with 1,000 runs, and memory over 30 trainings in one window.

python benchmarks/runs_window.py
"""

import shutil

import psutil
from driver import Driver
from harness import print_header, print_row, scratch_library, seconds

from seqstudio.models.registry import get_task
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import readable_runs
from seqstudio.ui.training import queue

TRAININGS, RUNS = 30, 1000
TASKS = ("generate", "forecast", "translate")


def main() -> None:
    with scratch_library() as home:
        driver, memory = Driver(), []
        window = driver.window
        for number in range(TRAININGS):
            task = get_task(TASKS[number % len(TASKS)])
            settings = {**task.presets["quick"].values, "steps": 20, "random_seed": number}
            paths = task.write_sample(home)
            window.queue.add(queue.training(f"m{number}", paths, Recipe(task.name, settings)))
            driver.until(lambda: not window.queue.current)
            family = psutil.Process(), *psutil.Process().children(recursive=True)
            memory.append(sum(each.memory_info().rss for each in family) / 1e6)
        made = readable_runs()
        assert all(run.record.status == "finished" for run in made)
        print_header("After the 5th", "After the 15th", "After the 30th", "Growth")
        print_row(
            [
                f"{each:,.0f} MB"
                for each in (memory[4], memory[14], memory[-1], memory[-1] - memory[4])
            ]
        )

        for number in range(RUNS - len(made)):
            folder = made[number % len(made)].folder
            shutil.copytree(folder, folder.with_name(f"{folder.name}-{number}"))
        driver.pause(1)
        page = window.panel("runs").pages["use"]
        took = seconds(
            lambda: (window.show_panel("runs"), driver.until(lambda: page.shown), page.repaint())
        )
        print_header("Runs", "To list them and draw the newest")
        print_row([len(page.table.entries), f"{took:.2f} s"])
        driver.close()


if __name__ == "__main__":
    main()
