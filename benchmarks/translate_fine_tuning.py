"""Fine-tuning translators: the Keras port's fidelity, the terms learned, and what is forgotten.

    python benchmarks/translate_fine_tuning.py --data FOLDER [port] [mozilla] [starter]

Settings were chosen with --validation: other terms, and NTREX's first 300 lines.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from harness import lines_of, print_header, print_row, scratch_library, train_model
from mozilla_weights import unpack
from sacrebleu import corpus_chrf
from term_pairs import Example, german_examples, new_examples, training_examples

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair
from seqstudio.data.pairs import Pairs
from seqstudio.models import store
from seqstudio.models.marian import SHIFT, MarianModel, read_marian
from seqstudio.models.marian_engine import marian_engine
from seqstudio.models.registry import open_model
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.translator import Translator
from seqstudio.training.leakage import seen_by
from seqstudio.training.resume import update_of
from seqstudio.training.sharing import import_model

NEWS = {"pt": "ntrex-1000.por.txt", "en": "ntrex-1000.eng.txt"}
OWN_PAIRS = Path(__file__).parents[1] / "tests" / "tasks" / "own-pairs.tsv"
PORT_SENTENCES, MAX_PASSES = 200, 128
HEADINGS = "Model", "Steps", "Seconds", "Terms in new sentences", "General chrF", "Change"


def keras_decoder(
    model: MarianModel, vocabulary: bytes, rounds: bool
) -> Callable[[Sequence[str], Sequence[str]], list[str]]:
    """Greedy decoding with the Keras network, which rounds as the engines do if asked to.

    It starts from a guess, and mends the first token that the network would not have chosen
    until there is none. The result does not depend on the guess.
    """
    from keras import ops
    from sentencepiece import SentencePieceProcessor

    from seqstudio.layers.network import graph, integers
    from seqstudio.models.vocabulary import END
    from seqstudio.tasks.translate.finetuning.marian_network import MarianNetwork
    from seqstudio.tasks.translate.settings import TranslateSettings
    from seqstudio.tasks.translate.training import pack

    class Rounding(MarianNetwork):
        def _product(self, inputs: Any, matrix: Any, name: str) -> Any:
            """In whole numbers, whose sums float32 holds exactly."""
            table = model.weights.get(name, model.weights[model.config.tables[1]])
            step, matrix_step = 1 / model.activation_scales[name], np.abs(table).max() / 127
            integers = ops.clip(ops.round(inputs / np.float32(step)), -128, 127)
            product = super()._product(integers, ops.round(matrix / matrix_step), name)
            return product * (np.float32(step) * matrix_step)

    network = (Rounding if rounds else MarianNetwork)(TranslateSettings(), model.config)
    network.load_state_dict(model.weights)
    tokenizer = SentencePieceProcessor(model_proto=vocabulary)

    @cache
    def likeliest(length: int) -> Callable[..., Any]:
        signature = integers(1, 7, length)
        return graph(lambda rows: ops.argmax(network.logits((rows,), False)[0], -1), signature)

    def encode(text: str) -> list[int]:
        return [token + SHIFT for token in tokenizer.encode(text)]

    def decode(sentence: str, guess: str) -> str:
        source, target = encode(sentence), encode(guess)
        for _ in range(MAX_PASSES):
            length = 2 ** max(len(source), len(target), 8).bit_length()
            rows = pack([(source, target)], length, Monitor())
            chosen = network.choices[
                likeliest(length)(rows).numpy()[0, : len(target) + 1] - 1
            ].tolist()
            if chosen == [*target, END]:
                break
            target = chosen[: chosen.index(END)] if END in chosen else chosen
        return tokenizer.decode([token - SHIFT for token in target])

    return lambda sentences, guesses: list(map(decode, sentences, guesses))


def port(data: Path, folders: dict[str, Path]) -> None:
    import fxtranslate

    print_header("Direction", "Text", "Keras", "Our float32", "Our 8 bits", "fxtranslate")
    english = [line.split("\t")[0] for line in lines_of(data / "deu.txt")]
    everyday = {"en": random.Random(0).sample(english, PORT_SENTENCES)}
    for pair in ("en-pt", "pt-en"):
        source, target = languages = pair[:2], pair[3:]
        file, spm = (next(folders[pair].glob(f"{name}.*")) for name in ("model", "vocab"))
        model, vocabulary = read_marian(file), spm.read_bytes()
        reference = fxtranslate.Translator(file.read_bytes(), vocabulary, vocabulary)
        engines = [
            marian_engine(each, (vocabulary, vocabulary), languages)
            for each in (replace(model, activation_scales={}), model)
        ]
        decoders = {
            "float32": keras_decoder(model, vocabulary, rounds=False),
            "rounded": keras_decoder(model, vocabulary, rounds=True),
        }
        texts = {
            "news": lines_of(data / NEWS[source])[-PORT_SENTENCES:],
            "everyday": everyday[source],
        }
        for kind, lines in texts.items():
            outputs = [[own[0].text for own in e.decode(lines, 1, Monitor())] for e in engines]
            outputs.append(list(map(reference.translate, lines)))
            for (name, decode), guesses in zip(decoders.items(), outputs, strict=False):
                own = decode(lines, guesses)
                shares = (np.mean(list(map(str.__eq__, own, other))) for other in outputs)
                print_row([pair, kind, name, *(f"{share:.0%}" for share in shares)])
        # Everyday Portuguese is Mozilla's translation of the everyday English.
        everyday[target] = outputs[1]


def translated(name: str, languages: Pair, sentences: Sequence[str]) -> list[str]:
    engine = open_model(name, TASK, Monitor()).engine(*languages)
    return Translator([engine]).translate_each(sentences, Monitor())


def update_row(
    title: str, base: str, file: Path, new: Sequence[Example], general: Sequence[Pair], **more: Any
) -> None:
    """Update `base` with its default settings, and print how it does before and after."""
    result = train_model("translate", [file], **update_of(base, [file])[0].settings | more)
    source, target = languages = tuple(
        result.card.settings[f"{s}_language"] for s in ("source", "target")
    )
    sources, references = zip(*general, strict=True)
    used, scores = [], []
    for name in (base, result.name):
        outputs = translated(name, languages, [each.sentence[source] for each in new])
        found = (e.term[target].lower() in o.lower() for e, o in zip(new, outputs, strict=True))
        used.append(f"{np.mean(list(found)):.0%}")
        scores.append(corpus_chrf(translated(name, languages, sources), [references]).score)
    trained, both = result.card.training, " → ".join(f"{score:.1f}" for score in scores)
    change = f"{scores[1] - scores[0]:+.2f}"
    print_row([title, trained.steps, round(trained.seconds), " → ".join(used), both, change])


def mozilla(data: Path, folders: dict[str, Path], library: Path, part: str, **more: Any) -> None:
    print_header(*HEADINGS)
    lines = slice(300) if part == "validation" else slice(300, None)
    for title, pair in (("pt-en, alone", "pt-en"), ("en-pt", "en-pt"), ("pt-en", "pt-en")):
        if not store.exists(f"mozilla-{pair}"):
            import_model(folders[pair], str, Monitor())
        source, target = pair[:2], pair[3:]
        rows = [{source: source, target: target}, *(e.sentence for e in training_examples(part))]
        file = library / f"{pair}.tsv"
        file.write_text("".join(f"{row[source]}\t{row[target]}\n" for row in rows), "utf-8")
        news = zip(*(lines_of(data / NEWS[side])[lines] for side in (source, target)), strict=True)
        update_row(title, f"mozilla-{pair}", file, new_examples(part), list(news), **more)


def starter(data: Path, **more: Any) -> None:
    """Its general text is the part of Tatoeba that it was never trained or validated on."""
    print_header(*HEADINGS)
    pairs = [(de, en) for en, de in (line.split("\t") for line in lines_of(data / "deu.txt"))]
    known = seen_by(store.find(TASK.starter), Monitor())
    unseen = TASK.select(Pairs(pairs), ~TASK.seen(Pairs(pairs), known, Monitor())).pairs
    for title, replay in ((TASK.starter, "auto"), ("with replay=off", "off")):
        update_row(title, TASK.starter, OWN_PAIRS, german_examples(), unseen, replay=replay, **more)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["port", "mozilla", "starter"])
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--minutes", type=float, default=3, help="more, if the cores are busy")
    parser.add_argument("--mozilla", type=Path, help="a folder to keep Mozilla's files in")
    options = parser.parse_args()
    texts = options.data / "translation"
    with scratch_library() as library:
        files = unpack(options.mozilla or library / "mozilla")
        if "port" in options.parts:
            port(texts, files)
        if "mozilla" in options.parts:
            part = "validation" if options.validation else "test"
            mozilla(texts, files, library, part, minutes=options.minutes)
        if "starter" in options.parts:
            starter(texts, minutes=options.minutes)
