"""Time to nanoGPT's loss on tiny Shakespeare, each run in a new process. Needs the peers group.

python benchmarks/generate_shakespeare.py --data FOLDER
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from harness import data_folder, print_header, print_row, scratch_library, train_model

from seqstudio.core.jobs import Monitor, Point
from seqstudio.training.learning import start_tensorflow

STEPS = 110


def ours(file: Path, seed: int) -> tuple[float, float]:
    """From reading the file to the last check, compilation included."""
    start_tensorflow(Monitor())
    times = [time.perf_counter()]
    monitor = Monitor(lambda event: isinstance(event, Point) and times.append(time.perf_counter()))
    with scratch_library():
        card = train_model(
            "generate", [file], monitor, minutes=0, steps=STEPS, random_seed=seed
        ).card
    return times[-1] - times[0], card.scores["loss_per_character"]


def theirs(file: Path, seed: int) -> tuple[float, float]:
    import nanogpt

    return nanogpt.train(file.read_text("utf-8"), seed)


def main() -> None:
    file = data_folder(__doc__) / "text/tinyshakespeare.txt"
    print_header("Trainer", "Median time", "Times", "Losses on the last 10%")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, run in (("SeqStudio", ours), ("nanoGPT's recipe", theirs)):
            times, losses = zip(*pool.map(run, [file] * 3, range(3)), strict=True)
            each = ", ".join(f"{t:.1f}" for t in times), ", ".join(f"{x:.3f}" for x in losses)
            print_row([name, f"{median(times):.1f} s", *each])


if __name__ == "__main__":
    main()
