"""This tree beside a released one: cold commands, scores, and the window's memory and delays.

git worktree add ../released ebe079a
pip install loky  # The release needs it.
python benchmarks/beside_release.py --data FOLDER --release ../released [PART]...
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from harness import flickr8k, generated_table, print_header, print_row, seconds
from PIL import Image

HERE = Path(__file__).resolve().parent
REPEATS = 5


class Tree:
    """A copy of SeqStudio's source, with an empty library of its own."""

    def __init__(self, source: Path, scratch: Path) -> None:
        shutil.copytree(
            source / "seqstudio", scratch / "seqstudio", ignore=lambda *_: ["resources"]
        )
        shutil.copytree(source / "resources", scratch / "seqstudio/resources")
        self.folder = scratch
        self._environment = os.environ | {
            "PYTHONPATH": str(scratch),
            "SEQSTUDIO_HOME": str(scratch / "home"),
            "QT_QPA_PLATFORM": "offscreen",
            "PYTHONDONTWRITEBYTECODE": "",
        }

    def python(self, *words: object) -> str:
        command = [sys.executable, *map(str, words)]
        done = subprocess.run(
            command, env=self._environment, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run(self, *words: object) -> str:
        return self.python("-m", "seqstudio", *words)


def cold_commands(trees: list[Tree], data: Path) -> None:
    """A new process each time, and a new photo, since captions are kept."""
    photos = sorted(data.glob("captioning/samples/*.jpg"))
    commands = {
        "generate": lambda _: ("generate", "ROMEO:"),
        "caption, VGG": lambda n: ("caption", photos[n], "--model", "vgg16-flickr8k"),
        "caption, SmolVLM": lambda n: ("caption", photos[n], "--model", "smolvlm"),
        "forecast": lambda _: ("forecast", data / "forecasting/monthly-car-sales.csv"),
    }
    print_header("Cold command", "Release", "Now", "Ratio", "First use: release", "Now")
    for title, words in commands.items():
        turns = [
            [seconds(lambda t=tree, w=words, n=turn: t.run(*w(n))) for tree in trees]
            for turn in range(1 + REPEATS)
        ]
        then, now = map(median, zip(*turns[1:], strict=True))
        firsts = (f"{each:.1f} s" for each in turns[0])
        print_row([title, f"{then:.2f} s", f"{now:.2f} s", f"{then / now:.1f}×", *firsts])


def many_photos(trees: list[Tree], data: Path) -> None:
    """VGG captions. The time for a lone photo is taken off, to leave out the start."""
    photos, large = sorted(data.glob("captioning/images/*.jpg"))[:262], trees[0].folder / "large"
    large.mkdir()
    for photo in photos[202:]:
        Image.open(photo).resize((4000, 3000)).save(large / photo.name, quality=92)

    def times(*paths: Path) -> list[float]:
        words = ("caption", *paths, "--model", "vgg16-flickr8k")
        return [seconds(lambda t=tree: t.run(*words)) for tree in trees]

    times(photos[0])
    starts = times(photos[1])
    print_header("`caption`", "Release", "Now", "Ratio", "Each: release", "Now", "Ratio")
    for title, paths in (("small photos", photos[2:202]), ("of 12 megapixels", [*large.iterdir()])):
        whole = times(*paths)
        each = [
            (took - start) / (len(paths) - 1) for took, start in zip(whole, starts, strict=True)
        ]
        cells = (
            cell
            for then, now in (whole, each)
            for cell in (f"{then:.3g} s", f"{now:.3g} s", f"{then / now:.1f}×")
        )
        print_row([f"{len(paths)} {title}", *cells])


def many_series(trees: list[Tree], data: Path) -> None:
    """Once each, after a first use that converts the network."""
    shops = generated_table(trees[0].folder / "shops.csv", 96, "MS", 12, 500)
    print_header("`forecast`", "Release", "Now", "Ratio")
    for tree in trees:
        tree.run("forecast", data / "forecasting/shampoo.csv")
    for title, file in (
        ("500 generated series of 96 months", shops),
        ("500 car parts", data / "forecasting/car-parts.csv"),
    ):
        then, now = (seconds(lambda t=tree, f=file: t.run("forecast", f)) for tree in trees)
        print_row([title, f"{then:.0f} s", f"{now:.0f} s", f"{then / now:.1f}×"])


def scores(trees: list[Tree], data: Path) -> None:
    held_out = "--held-out"
    tests = [
        ("shakespeare", "loss_per_character", [data / "text/tinyshakespeare.txt", held_out]),
        ("vgg16-flickr8k", "bleu4 cider", [*flickr8k(data), held_out]),
        ("tatoeba-de-en", "bleu chrf", [data / "translation/deu.txt", held_out]),
        ("sentiment", "accuracy", [data / "classification/sst2.test.txt"]),
        ("auto", "mase", [data / "forecasting/monthly-car-sales.csv"]),
        ("auto", "mase", [_first_series(data, trees[0].folder)]),
    ]
    print_header("Model", "Data", "Score", "Release", "Now", "Change")
    for model, keys, words in tests:
        found = [json.loads(tree.run("evaluate", model, *words)) for tree in trees]
        for key in keys.split():
            then, now = (each[key] for each in found)
            change = f"{now / then - 1:+.2%}"
            print_row([model, words[0].name, key, f"{then:.4f}", f"{now:.4f}", change])


def window(trees: list[Tree], data: Path) -> None:
    for tree in trees:  # So that neither is measured while it converts a network.
        tree.run("generate", "A", "--model", "smollm2", "--length", 1)
        tree.run("translate", "Hallo", "--model", "flan-t5-base")
        tree.run("translate", "Hello", "--model", "t5-small", "--to", "de")
        tree.run("caption", data / "captioning/samples/soccer.jpg", "--model", "smolvlm")
        tree.run("forecast", data / "forecasting/shampoo.csv", "--model", "chronos-2")
    for part in ("visit", "train"):
        found = [json.loads(tree.python(HERE / "window_tour.py", data, part)) for tree in trees]
        print_header("In the window", "Release", "Now")
        for title in found[1]:
            print_row([title, *(each.get(title, "") for each in found)])


def _first_series(data: Path, folder: Path) -> Path:
    """The first 30 series of the tourism table."""
    lines = (data / "forecasting/australian-tourism.csv").read_text("utf-8").splitlines()
    (folder / "tourism-30.csv").write_text("\n".join(lines[: 1 + 30 * 80]), "utf-8")
    return folder / "tourism-30.csv"


def _trees(release: Path, scratch: Path) -> Iterator[Tree]:
    for name, source in (("release", release), ("now", HERE.parent)):
        yield Tree(source, scratch / name)


def main() -> None:
    parts = {
        "commands": cold_commands,
        "photos": many_photos,
        "series": many_series,
        "scores": scores,
        "window": window,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--release", type=Path, required=True, help="a checkout of the release")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trees = list(_trees(options.release, Path(scratch)))
        for name in options.parts or parts:
            parts[name](trees, options.data.resolve())


if __name__ == "__main__":
    main()
