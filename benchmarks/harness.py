"""What the benchmarks share: the data folder, a scratch library and Markdown output."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median


def data_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    return parser.parse_args().data.resolve()


def lines_of(file: Path) -> list[str]:
    return file.read_text("utf-8").splitlines()


def flickr8k(data: Path) -> list[Path]:
    lists = (f"flickr8k.{part}.txt" for part in ("token", "train", "dev", "test"))
    return [data / "captioning" / name for name in ("images", *lists)]


@contextmanager
def scratch_library() -> Iterator[Path]:
    """Keeps the benchmark's models and caches out of the user's own library."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SEQSTUDIO_HOME"] = folder
        yield Path(folder)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def warm_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median, after one run that is not counted."""
    work()
    return median(seconds(work) for _ in range(repeats))


def print_header(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)


def print_row(cells: Sequence[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
