"""The other two decoders on Flickr8k, and what starting from the shipped model gains on 300 photos.

Photo features are cached in the library, so a second run is much faster.

    python benchmarks/caption_training.py --data FOLDER
"""

import tempfile
from pathlib import Path
from typing import Any

from harness import data_folder, flickr8k, print_header, print_row

from seqstudio.core.jobs import Monitor
from seqstudio.models import naming, store
from seqstudio.models.registry import get_task
from seqstudio.training.evaluation import evaluate
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

METRICS = ("bleu1", "bleu2", "bleu3", "bleu4", "cider")
# Words that Flickr8k hardly has, for things that it often shows.
NEW_WORDS = {"dog": "kelpie", "dogs": "kelpies", "man": "bloke", "water": "billabong"}


def trained(paths: list[Path], **settings: Any) -> dict[str, Any]:
    name = naming.free_name("benchmark")
    card = train(get_task("caption"), paths, name, Recipe("caption", settings), Monitor()).card
    store.remove(name)
    return card.scores


def show(title: str, scores: dict[str, Any]) -> None:
    print_row([title, *(f"{scores[key]:.3f}" for key in METRICS)])


def few_photos(data: Path, scratch: Path) -> None:
    """The shipped model has seen none of Flickr8k's test photos, so they are split anew."""
    images, tokens, *_, listed = flickr8k(data)
    names = listed.read_text().split()
    parts = {"train": names[:300], "val": names[300:400], "test": names[400:]}
    lists = [scratch / f"{part}.txt" for part in parts]
    for file, own in zip(lists, parts.values(), strict=True):
        file.write_text("\n".join(own))
    lines = (line.split(" ") for line in tokens.read_text().splitlines())
    captions = scratch / "captions.txt"
    captions.write_text("\n".join(" ".join(NEW_WORDS.get(w, w) for w in line) for line in lines))
    print_header("300 photos, with new words", *METRICS)
    show(
        "Shipped, untrained",
        evaluate("vgg16-flickr8k", [images, captions, lists[2]], {}, Monitor()).scores,
    )
    for title, start in (("From scratch", "none"), ("From the shipped model", "")):
        show(title, trained([images, captions, *lists], start_from=start, minutes=0, epochs=12))


def main() -> None:
    data = data_folder(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        few_photos(data, Path(scratch))
    print_header("Decoder, 4 epochs", *METRICS)
    for decoder in ("merge", "inject"):
        show(decoder, trained(flickr8k(data), decoder=decoder, minutes=0, epochs=4))


if __name__ == "__main__":
    main()
