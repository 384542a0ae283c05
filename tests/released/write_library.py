"""Write a small model and run of each task, for every later release to open.

Run it once for each new format, and leave the earlier folders as they are:

    python tests/released/write_library.py format-2
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from seqstudio.core.jobs import Monitor, Point
from seqstudio.core.preferences import Preferences
from seqstudio.models import store
from seqstudio.models.registry import find_model, get_task, open_model
from seqstudio.training import evaluation, runs, search, trainer
from seqstudio.training.recipes import Recipe
from seqstudio.training.studies import SearchPlan

STEPS = {"minutes": 0, "steps": 40, "half_precision": True}
SETTINGS = {
    "generate": STEPS | {"width": 16, "embedding": 8, "memory": 16, "vocabulary_size": 100},
    "caption": STEPS | {"width": 8, "embedding": 8, "batch_size": 4, "vocabulary_size": 100},
    "translate": STEPS
    | {"width": 16, "heads": 2, "feed_forward": 16, "vocabulary_size": 100}
    | {"encoder_layers": 1, "decoder_layers": 1},
    "forecast": STEPS | {"width": 8},
    "classify": {"model": "bag-linear", "ngrams": 1},
    "embed": {"minutes": 0, "epochs": 2, "dimensions": 4, "min_count": 20},
}


def monthly(count: int, year: int) -> str:
    rows = (f"{year + n // 12}-{n % 12 + 1:02},{300 + n + n * n % 11}" for n in range(count))
    return "\n".join(["month,value", *rows])


def probe(name: str, folder: Path) -> list[float]:
    """Numbers that depend on all of a model's weights, from inputs that never change."""
    from PIL import Image

    from seqstudio.tasks.caption.settings import CaptionRequest
    from seqstudio.tasks.embed.settings import Query

    task = find_model(name).task
    model, monitor = open_model(name, get_task(task), Monitor()), Monitor()
    if task == "embed":
        return [each.similarity for each in model.predict(Query(plus=("the",), top=3), monitor)]
    if task == "caption":
        Image.new("RGB", (64, 64), "red").save(folder / "red.png")
        [described] = model.predict(CaptionRequest(photos=(folder / "red.png",)), monitor)
        return list(described.caption.encode())
    reviews = (
        f"it was late and {each},{each}"
        for each in (model.info.classes if task == "classify" else ())
    )
    file, text, key = {
        "generate": ("a.txt", "The value of the name is the value of it.", "loss_per_character"),
        "translate": ("a.tsv", "El perro come.\tThe dog eats.\nYo veo el gato.\tI see it.", "chrf"),
        "forecast": ("a.csv", monthly(90, 2001), "mae"),
        "classify": ("a.csv", "\n".join(["text,label", *reviews]), "log_loss"),
    }[task]
    (folder / file).write_text(text, "utf-8")
    return [evaluation.evaluate(name, [folder / file], {}, monitor).scores[key]]


def stop_midway(monitor: Monitor, event: object) -> None:
    if isinstance(event, Point) and event.step >= 20:
        monitor.stop()


def main(target: Path) -> None:
    home = Path(tempfile.mkdtemp())
    os.environ["SEQSTUDIO_HOME"] = str(home)
    for name, settings in SETTINGS.items():
        task, recipe = get_task(name), Recipe(name, settings)
        paths = task.write_sample(home)
        if name == "embed":
            search.tune(task, paths, name, recipe, SearchPlan(trials=2), {}, Monitor())
        else:
            trainer.train(task, paths, name, recipe, Monitor())
    table = home / "table.csv"
    table.write_text(monthly(60, 1980).replace(",3", ",7"))
    monitor = Monitor(lambda event: stop_midway(monitor, event))
    trainer.train(
        get_task("forecast"), [table], "stopped", Recipe("forecast", SETTINGS["forecast"]), monitor
    )
    for run in runs.readable_runs():
        run.update(data=[path.name for path in run.paths])
    expected = {
        model.name: probe(model.name, home) for model in store.all_models() if not model.shipped
    }
    for folder in ("models", "runs"):
        shutil.copytree(home / folder, target / folder)
    shutil.copy(table, target)
    (target / "preferences.json").write_text(Preferences(threads=1).to_json())
    (target / "expected.json").write_text(json.dumps(expected) + "\n")
    shutil.rmtree(home)


if __name__ == "__main__":
    main(Path(__file__).with_name(sys.argv[1]))
