"""Each architecture from scratch on Multi30k, German to English, with the Thorough preset.

python benchmarks/translate_training.py --data FOLDER
"""

from harness import data_folder, print_header, print_row, scratch_library

from seqstudio.core.jobs import Monitor
from seqstudio.models.registry import get_task
from seqstudio.training.evaluation import evaluate
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

MINUTES = {"transformer": 45, "attention-gru": 5, "plain-lstm": 5}


def main() -> None:
    folder, task = data_folder(__doc__) / "translation/multi30k", get_task("translate")
    training, test = (
        [folder / f"{p}.{side}" for side in ("de", "en")] for p in ("train", "test2016")
    )
    print_header("Network", "Training", "Parameters", "Lower-cased BLEU", "BLEU", "chrF")
    with scratch_library():
        for name, minutes in MINUTES.items():
            # The data has its own test set, so next to nothing is held out for one.
            own = {"architecture": name, "minutes": minutes, "test_share": 0.001}
            recipe = Recipe(task.name, {**task.presets["thorough"].values, **own})
            card = train(task, training, name, recipe, Monitor()).card
            scores = evaluate(name, test, {}, Monitor()).scores
            took = f"{card.training.seconds / 60:.0f} min, {card.training.epochs:.0f} epochs"
            shown = (f"{scores[key]:.1f}" for key in ("bleu_lowercase", "bleu", "chrf"))
            print_row([name, took, f"{card.parameters:,}", *shown])


if __name__ == "__main__":
    main()
