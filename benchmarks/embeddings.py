"""Word vectors beside gensim: scores, training time, large files, and the map's frame rate.

python benchmarks/embeddings.py --data FOLDER
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from driver import Driver
from gensim.models import KeyedVectors, Word2Vec
from gensim.utils import simple_preprocess
from harness import data_folder, print_header, print_row, scratch_library, seconds, warm_seconds

from seqstudio.core.jobs import Monitor
from seqstudio.data.vectors import VectorReading
from seqstudio.data.word_tests import read_word_test
from seqstudio.models import naming
from seqstudio.models.registry import get_task
from seqstudio.tasks.embed.embeddings import Embeddings, open_embeddings
from seqstudio.tasks.embed.settings import Query
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

LARGE_WORDS, LARGE_WIDTH = 400_000, 100


def opened(name: object) -> Embeddings:
    return open_embeddings(str(name), VectorReading(), Monitor())


def scores(glove: Path) -> None:
    ours, theirs = opened(glove), KeyedVectors.load_word2vec_format(glove, no_header=True)
    questions, pairs = glove.with_name("questions-words.txt"), glove.with_name("wordsim353.tsv")
    found = {}

    def own(file: Path) -> None:
        found.update(ours.evaluate(read_word_test([file], "", Monitor()), Monitor()).scores)

    own(pairs)
    pearson, spearman, _ = theirs.evaluate_word_pairs(pairs)
    times = (
        seconds(lambda: own(questions)),
        seconds(lambda: found.update(gensim=theirs.evaluate_word_analogies(questions)[0])),
    )
    print_header("GloVe", "SeqStudio", "gensim")
    print_row(["Analogy accuracy", f"{found['accuracy']:.6f}", f"{found['gensim']:.6f}"])
    print_row(["Spearman", f"{found['spearman']:.6f}", f"{spearman[0]:.6f}"])
    print_row(["Pearson", f"{found['pearson']:.6f}", f"{pearson[0]:.6f}"])
    print_row(["Time for the analogies", *(f"{took:.1f} s" for took in times)])


def training(data: Path, scratch: Path) -> None:
    """From the file to a saved model on both sides, with the same settings."""
    print_header("Text", "Method", "SeqStudio", "gensim", "Ratio")
    for name, method, epochs in (
        ("text/republic.txt", "skip-gram", 15),
        ("text/republic.txt", "cbow", 15),
        ("translation/deu.txt", "skip-gram", 3),
    ):
        file, recipe = (
            data / name,
            Recipe("embed", {"method": method, "epochs": epochs, "min_count": 3}),
        )

        def ours(file: Path = file, recipe: Recipe = recipe) -> None:
            train(get_task("embed"), [file], naming.free_name("words"), recipe, Monitor())

        def theirs(file: Path = file, sg: bool = method != "cbow", epochs: int = epochs) -> None:
            parts = file.read_text("utf-8").replace("\n", " ").split(". ")
            sentences = [simple_preprocess(part, min_len=1) for part in parts]
            model = Word2Vec(sentences, sg=sg, epochs=epochs, min_count=3, workers=os.cpu_count())
            model.wv.save(str(scratch / "gensim.kv"))

        mine, other = seconds(ours), seconds(theirs)
        print_row([name, method, f"{mine:.1f} s", f"{other:.1f} s", f"{mine / other:.2f}×"])


def large_file(scratch: Path) -> None:
    file, random = scratch / "large.txt", np.random.default_rng(0)
    layout = " ".join(["%.5f"] * LARGE_WIDTH)
    rows = [layout % tuple(row) for row in random.normal(size=(10_007, LARGE_WIDTH))]
    with file.open("w") as text:
        text.write(f"{LARGE_WORDS} {LARGE_WIDTH}\n")
        text.writelines(f"word{i} {rows[i % len(rows)]}\n" for i in range(LARGE_WORDS))
    first, again, loaded = seconds(lambda: opened(file)), seconds(lambda: opened(file)), []
    peer = seconds(lambda: loaded.append(KeyedVectors.load_word2vec_format(file)))
    embeddings, query = opened(file), Query(plus=("word7", "word9"), minus=("word8",))
    search = warm_seconds(lambda: embeddings.predict(query, Monitor()))
    peer_search = warm_seconds(lambda: loaded[0].most_similar(query.plus, query.minus))
    command = [sys.executable, "-m", "seqstudio", "embed", "word7", "--model", file]
    whole = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    print_header(f"{LARGE_WORDS:,} words of {LARGE_WIDTH} numbers", "SeqStudio", "gensim")
    print_row(["Opening it", f"{first:.1f} s", f"{peer:.1f} s"])
    print_row(["Opening it again", f"{again:.2f} s", ""])
    print_row(["A search", f"{1000 * search:.0f} ms", f"{1000 * peer_search:.0f} ms"])
    print_row(["The `embed` command", f"{whole:.2f} s", ""])


def the_map(glove: Path) -> None:
    driver = Driver()
    page = driver.window.show_panel("embed", "use")
    print_header("In the window", "Time")
    print_row(["The first map", f"{seconds(driver.settle):.2f} s"])
    for job, act in (
        ("Opening 10,000 GloVe words", lambda: page.open_paths([glove])),
        ("t-SNE of 1,000", lambda: page.projection.setCurrentText("t-SNE")),
        ("t-SNE of 10,000", lambda: page.map_size.setCurrentText("10,000 words")),
    ):
        print_row([job, f"{seconds(lambda act=act: (act(), driver.settle())):.2f} s"])

    def pan() -> None:
        page.plot.item.vb.translateBy(x=0.05)
        page.plot.view.viewport().repaint()

    print_row(["A frame of panning over 10,000", f"{1000 * warm_seconds(pan, 60):.0f} ms"])
    driver.close()


def main() -> None:
    data = data_folder(__doc__)
    glove = data / "embeddings/glove.6b.50d.10k.txt"
    with scratch_library() as scratch:
        scores(glove)
        training(data, scratch)
        large_file(scratch)
        the_map(glove)


if __name__ == "__main__":
    main()
