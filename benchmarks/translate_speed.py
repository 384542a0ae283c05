"""t5-small beside `transformers`, the starter's delay, and memory on long documents.

Needs the peers group.

    python benchmarks/translate_speed.py --data FOLDER
"""

import sys
import time
from pathlib import Path

from harness import (
    data_folder,
    lines_of,
    measured,
    print_header,
    print_row,
    scratch_library,
    warm_seconds,
)
from sacrebleu import corpus_bleu

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.translate.routes import find_route

BEAM, PEER_BATCH = 4, 16
TWELVE_WORDS = "Ich weiß nicht, warum mein Bruder gestern so spät nach Hause kam."


def beside_transformers(folder: Path) -> None:
    ours = find_route("en", "de", "t5-small").open(BEAM, {}, Monitor())
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")
    model = AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small", use_kernels=False)

    def theirs(lines: list[str]) -> list[str]:
        found, by_length = {}, sorted(lines, key=len)
        for start in range(0, len(lines), PEER_BATCH):
            batch = by_length[start : start + PEER_BATCH]
            orders = [f"translate English to German: {line}" for line in batch]
            inputs = tokenizer(orders, return_tensors="pt", padding=True)
            outputs = model.generate(**inputs, num_beams=BEAM, max_new_tokens=256)
            found |= zip(
                batch, tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True
            )
        return [found[line] for line in lines]

    print_header("Lines", "Sentences/s", "`transformers`", "Speed-up", "BLEU", "`transformers`")
    for stem, count in (("multi30k/test2016", 200), ("newstest2019", 100)):
        sources, references = (
            lines_of(folder / f"{stem}.{side}")[-count:] for side in ("en", "de")
        )
        speeds, bleus = [], []
        for translate in (lambda lines: ours.translate_each(lines, Monitor()), theirs):
            translate(["Warm up."])
            began = time.perf_counter()
            outputs = translate(sources)
            speeds.append(count / (time.perf_counter() - began))
            bleus.append(corpus_bleu(outputs, [references]).score)
        shown = [f"{each:.1f}" for each in (*speeds, *bleus)]
        print_row([f"{count} of {stem}", *shown[:2], f"{speeds[0] / speeds[1]:.1f}×", *shown[2:]])


def long_documents(folder: Path, scratch: Path) -> None:
    print_header("Command", "Sentences", "Time", "Peak memory")
    for model, side, counts in (
        ("tatoeba-de-en", "de", (1000, 10_000)),
        ("t5-small", "en", (1, 100)),
    ):
        for count in counts:
            file = scratch / "document.txt"
            file.write_text("\n".join(lines_of(folder / f"multi30k/train.{side}")[:count]), "utf-8")
            words = ["-m", "seqstudio", "translate", "--model", model, "--file", file]
            print_row([model, f"{count:,}", *measured([sys.executable, *words])[:2]])


def main() -> None:
    folder = data_folder(__doc__) / "translation"
    with scratch_library() as scratch:
        starter = find_route(model="tatoeba-de-en").open(BEAM, {}, Monitor())
        took = warm_seconds(lambda: starter.translate(TWELVE_WORDS, Monitor()), 21)
        print(f"A warm sentence of 12 words takes {1000 * took:.0f} ms with the starter.")
        beside_transformers(folder)
        long_documents(folder, scratch)


if __name__ == "__main__":
    main()
