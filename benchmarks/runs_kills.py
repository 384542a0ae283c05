"""100 kills at random moments, of processes that train, checkpoint and save without a pause.

Each is forked from one that has already imported TensorFlow, so no kill is wasted on start-up.
Needs Linux or macOS.

    python benchmarks/runs_kills.py
"""

import multiprocessing
import random
import time
from collections import Counter
from functools import partial
from itertools import cycle
from pathlib import Path

from harness import print_header, print_row, scratch_library, train_model

from seqstudio.core.jobs import Monitor, Phase, Point
from seqstudio.models import store
from seqstudio.models.registry import get_task
from seqstudio.training import checkpoints, resume, runs

KILLS = 100
# A network large enough that saving it takes longer than a step; and many short runs.
RECIPES = {
    "forecast": {"network": "mlp", "width": 512, "layers": 3, "minutes": 0, "steps": 60},
    "embed": {"dimensions": 512, "minutes": 0, "epochs": 2},
}


def work(task: str, paths: list[Path], under_way: object) -> None:
    """Resume what the last kill left, then train, stop and resume for ever."""
    checkpoints.CHECKPOINT_SECONDS = 0

    def follow(monitor: Monitor, stops: bool, event: object) -> None:
        if event == Phase("Training"):
            under_way.set()
        elif stops and isinstance(event, Point) and event.progress > 0.3:
            monitor.stop()

    for stops in cycle((False, True)):
        left = [run for run in runs.readable_runs() if run.resumable and run.record.task == task]
        monitor = Monitor()
        monitor.report = partial(follow, monitor, stops and not left)
        if left:
            resume.resume(left[0], monitor)
        else:
            train_model(task, paths, monitor, **RECIPES[task])


def inspect(known: set[str], tally: Counter[str]) -> None:
    models = [model for model in store.all_models() if not model.shipped]
    tally["Models lost"] += len(known - {model.name for model in models})
    known |= {model.name for model in models}
    for model in models:
        try:
            card, weights = model.card(), model.weights()
            assert (
                card.parameters == sum(array.size for array in weights.values()) and model.assets()
            )
        except Exception:
            tally["Models unreadable"] += 1
    for run in runs.all_runs():
        try:
            checkpoints.RunCheckpointStore(run).load(checkpoints.LOOP), run.points(), run.recipe()
        except Exception:
            tally["Runs or checkpoints unreadable"] += 1


def main() -> None:
    context, choose = multiprocessing.get_context("forkserver"), random.Random(0)
    heavy = ["seqstudio.training.loop", "seqstudio.tasks.forecast.network", "gensim.models"]
    context.set_forkserver_preload(["__main__", *heavy])
    tally = Counter(
        dict.fromkeys(["Models lost", "Models unreadable", "Runs or checkpoints unreadable"], 0)
    )
    known, scraps = set[str](), set[Path]()
    with scratch_library() as home:
        data = {task: get_task(task).write_sample(home) for task in RECIPES}
        for kill in range(KILLS):
            task, under_way = list(RECIPES)[kill % 2], context.Event()
            process = context.Process(target=work, args=(task, data[task], under_way))
            process.start()
            assert under_way.wait(120), "it failed to resume"
            time.sleep(choose.uniform(0, 1.5))
            assert process.is_alive()
            process.kill()
            process.join()
            now = set(home.rglob(".*.partial*"))
            tally["Kills in the middle of a write"] += bool(now - scraps)
            scraps = now
            inspect(known, tally)
    print_header("Kills", "Models saved", *tally)
    print_row([KILLS, len(known), *tally.values()])


if __name__ == "__main__":
    main()
