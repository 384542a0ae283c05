"""Twenty trials beside the defaults, on two tasks. Each model's test part is scored once.

python benchmarks/runs_tuning.py --data FOLDER
"""

from functools import partial

from harness import data_folder, print_header, print_row, scratch_library, seconds, train_model

from seqstudio.core.jobs import Monitor
from seqstudio.models import store
from seqstudio.models.registry import get_task
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import find_run
from seqstudio.training.search import tune
from seqstudio.training.studies import SearchPlan, Study
from seqstudio.training.trainer import run_training


def main() -> None:
    data, plan = data_folder(__doc__), SearchPlan(trials=20, minutes=0)
    # Bounded by steps or epochs, so that both sides get the same training on any machine.
    jobs = (
        ("generate", data / "text/irish-lyrics-eof.txt", {"minutes": 0, "steps": 400}),
        (
            "classify",
            next(data.glob("classification/sst2.train*")),
            {"model": "dense", "minutes": 0, "epochs": 3},
        ),
    )
    print_header("Task", "Test score", "Defaults", "Tuned", "Pruned", "Time")
    with scratch_library():
        for name, file, settings in jobs:
            task, recipe = get_task(name), Recipe(name, settings)
            usual = train_model(name, [file], **settings).card.scores
            search = partial(tune, task, [file], name, recipe, plan, {})
            took = seconds(partial(run_training, search, Monitor()))
            tuned, metric = store.find(name).card().scores, task.metrics[0]
            pruned = sum(trial.state == "pruned" for trial in Study.of(find_run(name)).trials)
            scores = (f"{each[metric.key]:.3f}" for each in (usual, tuned))
            print_row([name, metric.label, *scores, pruned, f"{took:.0f} s"])


if __name__ == "__main__":
    main()
