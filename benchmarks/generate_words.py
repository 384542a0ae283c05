"""A word model of the Republic beside the textbook recipe, on the same tokens and split.

python benchmarks/generate_words.py --data FOLDER
"""

import math
import time

import numpy as np
import textbook
from harness import data_folder, print_header, print_row, scratch_library, seconds, train_model

from seqstudio.core.jobs import Monitor, Point
from seqstudio.models import store
from seqstudio.tasks.generate.model import target_texts
from seqstudio.tasks.generate.task import TASK
from seqstudio.training.loop import LossEvaluator


def main() -> None:
    file, monitor = data_folder(__doc__) / "text/republic.txt", Monitor()
    checks: list[tuple[float, float]] = []

    def note(event: object) -> None:
        if isinstance(event, Point) and event.curve == "validation":
            checks.append((time.perf_counter() - began, math.exp(event.loss)))

    with scratch_library():
        began = time.perf_counter()
        trained = train_model("generate", [file], Monitor(note), tokens="word", minutes=2)
        stored = store.find(trained.name)
        settings = TASK.settings_of(stored)
        training = TASK.build_model(settings, stored.assets())
        training.network.load_state_dict(stored.weights())
    split = TASK.split(TASK.read([file], settings, monitor), settings, monitor)
    loss, count = LossEvaluator(training.network).total(
        training.data_loaders(split, monitor).validation(), monitor
    )
    vocabulary = training.model.vocabulary
    encoded = (
        vocabulary.encode_all(target_texts(part, settings.unit), monitor)
        for part in (split.train, split.validation, split.test)
    )
    train, validation, test = (
        np.lib.stride_tricks.sliding_window_view(np.concatenate(list(part)), 51) for part in encoded
    )
    assert count >= len(validation), "both must be checked on all of the validation part"
    print(f"{len(vocabulary):,} tokens; {len(train):,} to train on", flush=True)

    peer = textbook.word_model(len(vocabulary))

    def perplexity(windows: np.ndarray) -> float:
        return math.exp(peer.evaluate(windows[:, :-1], windows[:, -1], 512, verbose=0))

    times, found, best = [], [], None
    while not found or found[-1] == min(found):
        best = peer.get_weights()
        times.append(seconds(lambda: peer.fit(train[:, :-1], train[:, -1], 128, verbose=0)))
        found.append(perplexity(validation))
        print(f"Textbook epoch {len(found)}: {times[-1]:.0f} s, {found[-1]:.1f}", flush=True)
    peer.set_weights(best)

    # Every epoch counts as its quickest, so that other work on the machine cannot flatter us.
    theirs = min(times) * (len(times) - 1)
    ours = next(at for at, reached in checks if reached <= min(found))
    print_header("Trainer", "Time to the textbook's best", "Best validation perplexity", "Test")
    own = math.exp(loss / count), trained.card.scores["perplexity"]
    print_row(["SeqStudio", f"{ours:.0f} s", *(f"{each:.1f}" for each in own)])
    print_row(["Textbook", f"{theirs:.0f} s", f"{min(found):.1f}", f"{perplexity(test):.1f}"])


if __name__ == "__main__":
    main()
