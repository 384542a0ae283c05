"""The default classifier on public test sets, and every text architecture on SST-2.

python benchmarks/classify_accuracy.py --data FOLDER
"""

import csv
from pathlib import Path
from typing import Any

from harness import data_folder, print_header, print_row, scratch_library

from seqstudio.core.jobs import Monitor
from seqstudio.models import naming
from seqstudio.models.registry import get_task
from seqstudio.tasks.classify.settings import TEXT_NETWORKS
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train


def parted(file: Path, is_test: Any, scratch: Path) -> list[Path]:
    with file.open(encoding="utf-8", newline="") as opened:
        header, *rows = csv.reader(opened)
    paths = [scratch / f"{file.stem}-{part}.csv" for part in ("train", "test")]
    for test, path in enumerate(paths):
        with path.open("w", encoding="utf-8", newline="") as opened:
            own = (row for index, row in enumerate(rows) if is_test(index, row) == test)
            csv.writer(opened).writerows([header, *own])
    return paths


def run(title: str, paths: list[Path], **values: Any) -> None:
    recipe = Recipe("classify", values)
    card = train(get_task("classify"), paths, naming.free_name("model"), recipe, Monitor()).card
    scores = card.scores
    shares = (f"{scores[key]:.1%}" for key in ("baseline_accuracy", "accuracy"))
    print_row([title, scores["model"], *shares, f"{scores['auc']:.3f}"])


def main() -> None:
    data = data_folder(__doc__)
    folder, headings = data / "classification", ("Model", "Baseline", "Accuracy", "AUC")
    sst2, glove = sorted(folder.glob("sst2.*.txt")), data / "embeddings/glove.6b.50d.10k.txt"
    with scratch_library() as scratch:
        print_header("Data", *headings)
        run("SST-2", sst2)
        run(
            "Review polarity, fold 9",
            parted(folder / "review-polarity.csv", lambda _, row: row[2] == "9", scratch),
        )
        run(
            "Jigsaw, every fifth row",
            parted(folder / "jigsaw-toxic-sample.csv", lambda i, _: i % 5 == 0, scratch),
        )
        run("IMDb", sorted(folder.glob("imdb-*.csv")))
        for name in ("BasicMotions", "JapaneseVowels"):
            run(name, sorted(folder.glob(f"{name.lower()}-*.ts")))
        print_header("SST-2", *headings)
        for scoring in ("tf-idf", "binary", "count", "frequency"):
            run(scoring, sst2, model="bag-linear", scoring=scoring)
        for model in TEXT_NETWORKS:
            run("", sst2, model=model)
        run("Bidirectional", sst2, model="lstm", bidirectional=True)
        for title, tuned in (("GloVe, frozen", False), ("GloVe, tuned", True)):
            run(title, sst2, model="cnn", vectors=str(glove), tune_vectors=tuned)


if __name__ == "__main__":
    main()
