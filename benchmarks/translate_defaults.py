"""chrF of the translators that stand in for Mozilla's, alone and choosing sentence by sentence.

Into English, FLAN-T5 is also scored from every other language that has a newstest2019 file.

    python benchmarks/translate_defaults.py --data FOLDER
"""

from collections.abc import Sequence
from pathlib import Path

from harness import data_folder, lines_of, print_header, print_row

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, language_name
from seqstudio.data.pairs import Pairs
from seqstudio.models import store
from seqstudio.models.downloads import fetch
from seqstudio.models.registry import find_model, get_task, open_model
from seqstudio.models.t5 import load_t5
from seqstudio.models.translation import Engine
from seqstudio.tasks.translate.translator import Translator

SIZES = {"Tatoeba": 300, "Multi30k": 150, "News": 200}
OTHER_SENTENCES = 80


def aligned(stem: Path, source: str, target: str) -> list[Pair]:
    sides = (lines_of(stem.with_suffix(f".{side}")) for side in (source, target))
    return list(zip(*sides, strict=True))


def spread(pairs: Sequence[Pair], size: int) -> list[Pair]:
    return list(pairs[:: len(pairs) // size][:size])


def german_sets(folder: Path) -> dict[str, dict[str, Sequence[Pair]]]:
    """Sets to tune on and to test on. The starter was trained on neither part of its Tatoeba."""
    task, monitor = get_task("translate"), Monitor()
    settings = task.settings_type.parse(store.find(task.starter).card().settings)
    tatoeba = task.split(task.read([folder / "deu.txt"], settings, monitor), settings, monitor)
    news = aligned(folder / "newstest2019", "de", "en")
    captions = [aligned(folder / "multi30k" / name, "de", "en") for name in ("val", "test2016")]
    return {
        "Tuning": {
            "Tatoeba": tatoeba.validation.pairs,
            "Multi30k": captions[0],
            "News": news[:1000],
        },
        "Test": {"Tatoeba": tatoeba.test.pairs, "Multi30k": captions[1], "News": news[1000:]},
    }


def german_engine(name: str) -> Engine:
    return open_model(name, get_task("translate"), Monitor()).engine("de", "en")


def chrf(engines: Sequence[Engine], pairs: list[Pair]) -> str:
    return f"{Translator(engines).evaluate(Pairs(pairs), Monitor()).scores['chrf']:.1f}"


def main() -> None:
    folder = data_folder(__doc__) / "translation"
    starter, flan = map(german_engine, ("tatoeba-de-en", "flan-t5-base"))
    steps = {"`tatoeba-de-en`": [starter], "`flan-t5-base`": [flan], "Both": [starter, flan]}
    sets = german_sets(folder)["Test"]
    print_header("German to English", *SIZES)
    for name, engines in steps.items():
        print_row([name, *(chrf(engines, spread(sets[key], size)) for key, size in SIZES.items())])

    print_header("Model", "From", "Into", "News")
    others = sorted({file.suffix[1:] for file in folder.glob("newstest2019.*")} - {"en"})
    trials = [("flan-t5-base", source, "en") for source in others if source != "de"]
    trials += [("t5-small", "en", target) for target in ("de", "fr", "ro") if target in others]
    for name, source, target in trials:
        files = find_model(name).files
        for file in files:
            fetch(file, Monitor())
        pairs = aligned(folder / "newstest2019", source, target)[:OTHER_SENTENCES]
        found = chrf(load_t5(files, [(source, target)]), pairs)
        print_row([name, language_name(source), language_name(target), found])


if __name__ == "__main__":
    main()
