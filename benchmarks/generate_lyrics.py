"""SmolLM2 fine-tuned on the Irish lyrics, beside itself untouched and models from scratch.

python benchmarks/generate_lyrics.py --data FOLDER
"""

import re

from harness import data_folder, print_header, print_row, scratch_library, train_model

from seqstudio.core.jobs import Monitor
from seqstudio.models.registry import open_model
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.tasks.generate.task import TASK

SEEDS = ("Come all ye", "As I went out", "The green hills", "My true love", "In Dublin town", "")
SCRATCH = [{"tokens": "character"}, {"tokens": "subword"}, {"architecture": "transformer"}]


def runs_in(text: str) -> list[tuple[str, ...]]:
    words = re.findall(r"\w+", text.casefold())
    return [tuple(words[at : at + 8]) for at in range(len(words) - 7)]


def main() -> None:
    file, monitor = data_folder(__doc__) / "text/irish-lyrics-eof.txt", Monitor()
    corpus = set(runs_in(file.read_text("utf-8")))
    print_header("Model", "Training", "Loss a character", "Eight-word runs copied")
    with scratch_library():
        for settings in [*SCRATCH, {"architecture": "smollm2"}]:
            trained = train_model("generate", [file], minutes=10, **settings)
            model, scores = open_model(trained.name, TASK, monitor), trained.card.scores
            texts = [
                model.predict(GenerateRequest(seed=seed, length=200, random_seed=number), monitor)
                for number, seed in enumerate(SEEDS)
            ]
            runs = [run for text in texts for run in runs_in(text)]
            copied = f"{sum(run in corpus for run in runs) / len(runs):.1%} of {len(runs)}"
            took = f"{trained.card.training.seconds:.0f} s"
            print_row([*settings.values(), took, f"{scores['loss_per_character']:.3f}", copied])
        for name in ("untouched", "ngram"):
            print_row([name, "", f"{scores[f'{name}_loss_per_character']:.3f}", ""])
    print("\n" + texts[1])


if __name__ == "__main__":
    main()
