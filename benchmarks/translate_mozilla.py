"""Mozilla's models through the whole command, beside the bare fxtranslate engine on one thread.

python benchmarks/translate_mozilla.py --data FOLDER
"""

import subprocess
import sys
import time
from pathlib import Path

import fxtranslate
from harness import data_folder, lines_of, print_header, print_row, scratch_library, warm_seconds
from mozilla_weights import unpack
from sacrebleu import corpus_chrf

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.translate.routes import find_route

FILES = {"pt": "ntrex-1000.por.txt", "en": "ntrex-1000.eng.txt"}
SENTENCES = {
    "pt": "Não sei porque é que o meu irmão chegou tão tarde a casa ontem à noite.",
    "en": "I do not know why my brother came home so very late last night.",
}


def command(*words: object) -> tuple[float, list[str]]:
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "seqstudio", *map(str, words)], capture_output=True, check=True
    )
    return time.perf_counter() - began, done.stdout.decode().splitlines()


def bare_engine(folder: Path, lines: list[str], shortlist: bool) -> tuple[float, list[str]]:
    """Its time leaves out loading. Its own splitter keeps it from cutting long lines short."""
    model, vocabulary, lex = (
        next(folder.glob(f"{n}.*")).read_bytes() for n in ("model", "vocab", "lex")
    )
    engine = fxtranslate.Translator(model, vocabulary, vocabulary, lex if shortlist else None)
    began = time.perf_counter()
    outputs = [engine.translate_long(line) for line in lines]
    return time.perf_counter() - began, outputs


def warm_sentence(source: str, target: str) -> float:
    translator = find_route(source, target).open(0, {}, Monitor())
    return warm_seconds(lambda: translator.translate(SENTENCES[source], Monitor()), 21)


def main() -> None:
    data = data_folder(__doc__) / "translation"
    print_header("Direction", "Translator", "1,000 lines", "chrF", "Warm sentence", "Cold command")
    with scratch_library() as scratch:
        for pair, folder in unpack(scratch / "weights").items():
            source, target = pair.split("-")
            lines, references = (lines_of(data / FILES[side]) for side in (source, target))
            command("models", "import", folder)
            words = "translate", "--from", source, "--to", target
            command(*words, SENTENCES[source])  # The first use also fills the cache.
            cold, _ = command(*words, SENTENCES[source])
            runs = {
                "SeqStudio": command(*words, "--file", data / FILES[source]),
                "fxtranslate": bare_engine(folder, lines, shortlist=False),
                "fxtranslate, with its shortlist": bare_engine(folder, lines, shortlist=True),
            }
            ours = [f"{1000 * warm_sentence(source, target):.0f} ms", f"{cold:.2f} s"]
            for name, (took, outputs) in runs.items():
                score = corpus_chrf(outputs, [references]).score
                rest = ours if name == "SeqStudio" else ["", ""]
                print_row([pair, name, f"{took:.1f} s", f"{score:.1f}", *rest])


if __name__ == "__main__":
    main()
