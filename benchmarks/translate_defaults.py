"""chrF of the ready translators on validation sentences, which fixes the default routes.

Into English, FLAN-T5 is scored from every language that has a newstest2019 file.

    python benchmarks/translate_defaults.py --data FOLDER
"""

from pathlib import Path
from statistics import mean

from harness import data_folder, lines_of, print_header, print_row

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, language_name
from seqstudio.data.pairs import Pairs
from seqstudio.models import store
from seqstudio.models.downloads import fetch
from seqstudio.models.registry import find_model, get_task
from seqstudio.models.t5 import load_t5
from seqstudio.tasks.translate.routes import find_route
from seqstudio.tasks.translate.translator import Translator

SENTENCES = 80


def aligned(stem: Path, source: str, target: str) -> list[Pair]:
    sides = (lines_of(stem.with_suffix(f".{side}"))[:SENTENCES] for side in (source, target))
    return list(zip(*sides, strict=True))


def chrf(translator: Translator, pairs: list[Pair]) -> float:
    return translator.evaluate(Pairs(pairs), Monitor()).scores["chrf"]


def main() -> None:
    folder, task, monitor = data_folder(__doc__) / "translation", get_task("translate"), Monitor()
    settings = task.settings_type.parse(store.find(task.starter).card().settings)
    tatoeba = task.split(task.read([folder / "deu.txt"], settings, monitor), settings, monitor)
    news = folder / "newstest2019"
    sets = [
        list(tatoeba.validation.pairs[:: len(tatoeba.validation.pairs) // SENTENCES][:SENTENCES]),
        aligned(folder / "multi30k/val", "de", "en"),
        aligned(news, "de", "en"),
    ]
    print_header("German to English", "Tatoeba", "Multi30k", "News", "Mean")
    for name in (task.starter, "flan-t5-base"):
        translator = find_route("de", "en", name).open(4, monitor)
        scores = [chrf(translator, pairs) for pairs in sets]
        print_row([name, *(f"{each:.1f}" for each in (*scores, mean(scores)))])

    print_header("Model", "From", "Into", "News")
    others = sorted({file.suffix[1:] for file in folder.glob("newstest2019.*")} - {"en"})
    trials = [("flan-t5-base", source, "en") for source in others if source != "de"]
    trials += [("t5-small", "en", target) for target in ("de", "fr", "ro") if target in others]
    for name, source, target in trials:
        files = find_model(name).files
        for file in files:
            fetch(file, monitor)
        [engine] = load_t5(files, [(source, target)])
        found = chrf(Translator([engine]), aligned(news, source, target))
        print_row([name, language_name(source), language_name(target), f"{found:.1f}"])


if __name__ == "__main__":
    main()
