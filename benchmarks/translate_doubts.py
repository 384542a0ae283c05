"""How many bad translations are marked as doubtful, and how many good ones.

Bad is under 30 chrF and good is over 70, against one reference. The limits were chosen on the
tuning part, so only the test part's figures count.

    python benchmarks/translate_doubts.py --data FOLDER
"""

import tempfile
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from harness import data_folder, lines_of, print_header, print_row
from mozilla_weights import unpack
from sacrebleu import CHRF
from translate_defaults import german_engine, german_sets, spread

from seqstudio.core.jobs import Monitor
from seqstudio.data.documents.reader import text_document
from seqstudio.data.languages import Pair
from seqstudio.models.marian_engine import open_marian
from seqstudio.models.translation import Engine
from seqstudio.tasks.translate.translator import Translator

BAD, GOOD = 30, 70


def share(marks: Sequence[bool]) -> str:
    return f"{sum(marks) / len(marks):.0%} of {len(marks)}" if marks else "none"


def measure(name: str, part: str, engine: Engine, pairs: Sequence[Pair]) -> None:
    """A line counts as marked if any of its sentences is."""
    translator, chrf, scored = Translator([engine]), CHRF(), []
    for source, reference in pairs:
        segments = [*chain.from_iterable(translator.stream(text_document(source), {}, Monitor()))]
        score = chrf.sentence_score("".join(each.text for each in segments), [reference]).score
        scored.append((score, any(each.translation.doubt for each in segments)))
    bad = [marked for score, marked in scored if score < BAD]
    good = [marked for score, marked in scored if score > GOOD]
    print_row([name, part, share(bad), share(good), share([marked for _, marked in scored])])


def main() -> None:
    folder = data_folder(__doc__) / "translation"
    print_header("Model and text", "Part", f"Under {BAD}, marked", f"Over {GOOD}, marked", "All")
    for part, sets in german_sets(folder).items():
        for name, size in (("tatoeba-de-en", 997), ("flan-t5-base", 200)):
            everyday, news = spread(sets["Tatoeba"], size), spread(sets["News"], size)
            measure(f"`{name}`, Tatoeba and news", part, german_engine(name), everyday + news)
        everyday = spread(sets["Tatoeba"], 997)
        measure("`tatoeba-de-en`, Tatoeba", part, german_engine("tatoeba-de-en"), everyday)
    sides = {"pt": "ntrex-1000.por.txt", "en": "ntrex-1000.eng.txt"}
    with tempfile.TemporaryDirectory() as scratch:
        for pair, files in unpack(Path(scratch)).items():
            source, target = pair.split("-")
            vocabularies = [*files.glob("*.spm")] * 2
            engine = open_marian(next(files.glob("model.*")), vocabularies, (source, target))
            lines = (lines_of(folder / sides[each]) for each in (source, target))
            pairs = list(zip(*lines, strict=True))
            for part, own in (("Tuning", pairs[:500]), ("Test", pairs[500:])):
                measure(f"`mozilla-{pair}`, news", part, engine, own)


if __name__ == "__main__":
    main()
