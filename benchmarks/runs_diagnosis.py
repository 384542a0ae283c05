"""Real runs, each built to show one verdict, and how often the diagnosis names it.

The thresholds were set on seed 0. The figure in the docs is from seeds 1 and 2.

    python benchmarks/runs_diagnosis.py --data FOLDER
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import data_folder, lines_of, print_header, print_row, scratch_library, train_model

from seqstudio.core.errors import UserError
from seqstudio.training.reports import diagnosis_of
from seqstudio.training.runs import readable_runs

SHARED = {"minutes": 0, "early_stopping": False}
WILD = {"learning_rate": 30, "clip_norm": 0, "steps": 60}
BARE = {"dropout": 0, "weight_decay": 0}

Case = tuple[str, str, Path, dict[str, Any]]


def cases(data: Path, scratch: Path) -> list[Case]:
    def opening(file: Path, lines: int) -> Path:
        short = scratch / f"{lines}-{file.name}"
        short.write_text("\n".join(lines_of(file)[:lines]), "utf-8")
        return short

    text = data / "text/tinyshakespeare.txt"
    reviews = next(data.glob("classification/sst2.train*"))
    pairs = data / "translation/deu.txt"
    writer = {"memory": 0, "width": 64, "embedding": 32}
    letters = writer | {"tokens": "character"}
    small = {"width": 64, "feed_forward": 128, "encoder_layers": 1, "decoder_layers": 1}
    small |= {
        "vocabulary_size": 500,
        "batch_tokens": 256,
        "warmup_steps": 30,
        "learning_rate": 0.006,
    }
    tiny = small | {"width": 8, "heads": 1, "feed_forward": 8, "learning_rate": 0.02}
    bag = {"model": "dense", "width": 16, "embedding": 16, "max_length": 40}
    return [
        ("underfit", "generate", text, letters | {"width": 8, "embedding": 4, "steps": 1200}),
        ("overfit", "generate", opening(text, 150), letters | BARE | {"steps": 300}),
        (
            "good fit",
            "generate",
            opening(text, 5000),
            {"memory": 0, "width": 128, "dropout": 0.1, "steps": 1200},
        ),
        ("still improving", "generate", text, writer | {"learning_rate": 0.003, "steps": 60}),
        ("diverged", "generate", opening(text, 2500), letters | WILD),
        ("underfit", "translate", opening(pairs, 8000), tiny | {"dropout": 0, "steps": 1200}),
        ("overfit", "translate", opening(pairs, 400), small | BARE | {"steps": 500}),
        ("good fit", "translate", opening(pairs, 8000), small | {"dropout": 0.2, "steps": 1500}),
        ("still improving", "translate", opening(pairs, 8000), small | {"steps": 60}),
        ("diverged", "translate", opening(pairs, 2000), small | WILD),
        ("underfit", "classify", reviews, bag | {"l2": 1, "steps": 400}),
        ("overfit", "classify", reviews, bag | BARE | {"learning_rate": 0.01, "steps": 1500}),
        (
            "good fit",
            "classify",
            shapes(scratch),
            {"model": "cnn", "width": 16, "learning_rate": 0.01, "steps": 1500},
        ),
        (
            "still improving",
            "classify",
            shapes(scratch),
            {"model": "cnn", "width": 16, "learning_rate": 0.003, "steps": 100},
        ),
        ("diverged", "classify", reviews, bag | WILD),
    ]


def shapes(folder: Path) -> Path:
    """Noisy waves at three paces, which a small network can learn and cannot memorise."""
    import numpy as np

    random, rows = np.random.default_rng(0), ["subject,time,x,activity"]
    for subject, time in np.ndindex(60, 1500):
        name, pace = (("slow", 0.3), ("brisk", 0.6), ("fast", 1.2))[time // 500]
        rows.append(f"{subject},{time},{np.sin(pace * time) + random.normal(0, 1):.3f},{name}")
    (file := folder / "waves.csv").write_text("\n".join(rows))
    return file


def measure(data: Path, seeds: Sequence[int]) -> None:
    right = []
    print_header("Task", "Built to show", "Seed", "Verdict")
    with scratch_library() as scratch:
        for seed in seeds:
            for wanted, task, file, settings in cases(data, scratch):
                with suppress(UserError):  # A run that blows up at once saves no model.
                    train_model(task, [file], **SHARED, **settings, random_seed=seed)
                found = diagnosis_of(readable_runs()[0])
                right.append(bool(found and found.verdict == wanted))
                print_row([task, wanted, seed, found and found.verdict])
    print(f"\nRight on {sum(right)} of {len(right)}.")


if __name__ == "__main__":
    measure(data_folder(__doc__), (1, 2))
