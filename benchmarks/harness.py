"""What the benchmarks share: the data folder, a scratch library and Markdown output."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import psutil

from seqstudio.core.jobs import Monitor


def data_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    return parser.parse_args().data.resolve()


def lines_of(file: Path) -> list[str]:
    return file.read_text("utf-8").splitlines()


def flickr8k(data: Path) -> list[Path]:
    lists = (f"flickr8k.{part}.txt" for part in ("token", "train", "dev", "test"))
    return [data / "captioning" / name for name in ("images", *lists)]


def generated_table(
    file: Path, rows: int, step: str, season: int, series: int = 1, **layout: str
) -> Path:
    random, times = np.random.default_rng(rows), pd.date_range("2010", periods=rows, freq=step)
    wave = 20 * np.sin(np.arange(rows) * 2 * np.pi / season)
    noise = random.normal(0, 3, (series, rows)) + random.normal(
        0, 9 / rows**0.5, (series, rows)
    ).cumsum(1)
    columns = {"time": np.tile(times, series), "value": (100 + wave + noise).ravel().round(3)}
    names = {"shop": np.repeat([f"S{i}" for i in range(series)], rows)} if series > 1 else {}
    pd.DataFrame(names | columns).to_csv(file, index=False, **layout)
    return file


@contextmanager
def scratch_library() -> Iterator[Path]:
    """Keeps the benchmark's models and caches out of the user's own library."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SEQSTUDIO_HOME"] = folder
        yield Path(folder)


def train_model(
    task: str, paths: Sequence[Path], monitor: Monitor | None = None, **settings: Any
) -> Any:
    from seqstudio.models import naming
    from seqstudio.models.registry import get_task
    from seqstudio.training.recipes import Recipe
    from seqstudio.training.trainer import train

    name, recipe = naming.free_name("benchmark"), Recipe(task, settings)
    return train(get_task(task), paths, name, recipe, monitor or Monitor())


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def warm_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median, after one run that is not counted."""
    work()
    return median(seconds(work) for _ in range(repeats))


def measured(command: Sequence[object]) -> tuple[str, str, str]:
    """A command's time and peak memory, in words, and its output."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        assert process.returncode == 0, command
        output.seek(0)
        return f"{time.perf_counter() - began:.1f} s", f"{peak / 1e6:,.0f} MB", output.read()


def print_header(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)


def print_row(cells: Sequence[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
