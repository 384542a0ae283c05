"""The recurrent training step, writing speed, and memory on a large corpus. Needs the peers group.

python benchmarks/generate_speed.py --data FOLDER
"""

import random
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from harness import (
    data_folder,
    measured,
    print_header,
    print_row,
    scratch_library,
    train_model,
    warm_seconds,
)

from seqstudio.core.jobs import Monitor
from seqstudio.data.corpus import Corpus
from seqstudio.models.registry import open_model
from seqstudio.tasks.generate.settings import (
    GenerateRequest,
    GenerateSettings,
    ResolvedSettings,
    resolve,
)
from seqstudio.tasks.generate.task import TASK

ROWS, LENGTH, LETTERS, EMBEDDING, WIDTH = 32, 64, 65, 64, 256
TOKENS = np.random.default_rng(0).integers(1, LETTERS, (ROWS, LENGTH + 1), np.int32)
BATCH = TOKENS[:, :-1], TOKENS[:, 1:]


def our_step() -> Callable[[], object]:
    from seqstudio.tasks.generate.network import LanguageNetwork
    from seqstudio.training.loop import TrainStep

    given = GenerateSettings(width=WIDTH, embedding=EMBEDDING, memory=0, dropout=0)
    settings = ResolvedSettings.of(resolve(Corpus("a" * 1000), given))
    network = LanguageNetwork(settings, LETTERS)
    return partial(TrainStep(network, settings).train, BATCH, network.zeros(ROWS), 1, 1e-3)


def keras_step(with_xla: bool) -> Callable[[], object]:
    import keras
    from keras import layers

    recurrent = layers.LSTM(WIDTH, return_sequences=True)
    model = keras.Sequential(
        [layers.Embedding(LETTERS, EMBEDDING), recurrent, layers.Dense(LETTERS)]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, jit_compile=with_xla)
    return partial(model.train_on_batch, *BATCH)


def torch_step() -> Callable[[], object]:
    import torch
    from torch import nn

    recurrent = nn.LSTM(EMBEDDING, WIDTH, batch_first=True)
    parts = nn.ModuleList([nn.Embedding(LETTERS, EMBEDDING), recurrent, nn.Linear(WIDTH, LETTERS)])
    optimizer = torch.optim.Adam(parts.parameters())
    inputs, targets = (torch.tensor(each).long() for each in BATCH)

    def step() -> None:
        optimizer.zero_grad()
        logits = parts[2](recurrent(parts[0](inputs))[0])
        nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten()).backward()
        optimizer.step()

    return step


def training_steps() -> None:
    print_header("LSTM 256, batch 32 × 64", "Tokens/s")
    for name, make in {
        "SeqStudio": our_step,
        "Stock Keras": partial(keras_step, False),
        "Stock Keras with XLA": partial(keras_step, True),
        "PyTorch": torch_step,
    }.items():
        print_row([name, f"{ROWS * LENGTH / warm_seconds(make(), 21):,.0f}"])


def writing(name: str) -> None:
    import textbook

    model, times = open_model(name, TASK, Monitor()), list[float]()
    peer = textbook.generator(len(model.vocabulary))
    theirs = 30 / warm_seconds(lambda: peer(30), 3)
    request = GenerateRequest(seed="And so", length=500)
    ours = 500 / warm_seconds(lambda: model.predict(request, Monitor()), 3)
    for _ in model.pieces(GenerateRequest(length=10_001), Monitor()):
        times.append(time.perf_counter())
    print_header("Words/s", "`predict` loop", "Speed-up", "First 1,000 of 10,000", "Last 1,000")
    ends = f"{times[1000] - times[0]:.2f} s", f"{times[-1] - times[-1001]:.2f} s"
    print_row([f"{ours:,.0f}", f"{theirs:.0f}", f"{ours / theirs:.0f}×", *ends])


def main() -> None:
    republic = data_folder(__doc__) / "text/republic.txt"
    with scratch_library() as scratch:
        large, lines = scratch / "large.txt", republic.read_text("utf-8").split("\n")[100:-400]
        with large.open("w", encoding="utf-8") as file:
            while file.tell() < 100e6:
                file.write("\n".join(random.Random(file.tell()).sample(lines, len(lines))) + "’")
        command = [sys.executable, "-m", "seqstudio", "train", "generate", large, "--name", "large"]
        print_header("100 MB, the default network, 200 steps", "Peak memory")
        print_row(measured([*command, "--set", "steps=200"])[:2])
        writing(train_model("generate", [republic], tokens="word", steps=20).name)
    training_steps()


if __name__ == "__main__":
    main()
