"""`seqstudio embed`"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from seqstudio.cli.options import (
    add_settings,
    settings_of,
)
from seqstudio.cli.terminal import Terminal
from seqstudio.core.errors import UserError
from seqstudio.core.paths import atomic, require_new
from seqstudio.data.export import to_csv
from seqstudio.data.vectors import VectorReading
from seqstudio.data.word_tests import read_word_test
from seqstudio.tasks.embed import export
from seqstudio.tasks.embed.settings import Query
from seqstudio.tasks.embed.space import open_space


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("words", metavar="WORD", nargs="*")
    parser.add_argument("--minus", metavar="WORD", action="append", default=[], help="subtract it")
    parser.add_argument("--top", type=int, metavar="N", default=10, help="default: %(default)s")
    parser.add_argument(
        "--model",
        metavar="M",
        default="vgg16-flickr8k",
        help="a model, or a GloVe or word2vec file",
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--compare", metavar="TEXT", help="print its similarity to the words")
    for option, what, summary in (
        ("--score", "FILE", "score on analogies, or on rated word pairs"),
        ("--export", "FILE", "write the vectors as word2vec text"),
        ("--projector", "FOLDER", "write them for TensorBoard's projector"),
    ):
        instead.add_argument(option, type=Path, metavar=what, help=summary)
    add_settings(parser, "member=NAME picks a file in a zip")


def run(options: Namespace, terminal: Terminal) -> None:
    settings = settings_of(options)
    monitor, text = terminal.monitor, " ".join(options.words)
    if options.score:
        score_vectors(options.model, [options.score], settings, terminal)
        return
    if options.export:
        require_new(options.export, ".txt", ".vec")
    elif options.projector:
        require_new(options.projector)
    if not (text.strip() or options.export or options.projector):
        raise UserError("Give a word to look up, or one of --score, --export and --projector.")
    space = open_space(options.model, VectorReading.parse(settings), monitor)
    if options.export:
        with atomic(options.export, new=True) as scratch:
            export.write_word2vec(space, scratch, monitor)
    elif options.projector:
        with atomic(options.projector, new=True) as scratch:
            export.write_projector(space, scratch, monitor)
    elif options.compare is not None:
        terminal.print(f"{space.similarity(text, options.compare, monitor):.4f}")
    else:
        typed = space.parse(text)
        sides = {"plus": typed.plus, "minus": (*typed.minus, *options.minus)}
        near = space.predict(Query.parse(sides | {"top": options.top}), monitor)
        rows = [(each.word, round(each.similarity, 4)) for each in near]
        terminal.print(to_csv([("word", "similarity"), *rows]), end="")


def score_vectors(
    name: str, paths: list[Path], settings: dict[str, Any], terminal: Terminal
) -> None:
    reading = VectorReading.parse(settings)
    test = read_word_test(paths, reading.encoding, terminal.monitor)
    terminal.monitor.notice(*test.repairs)
    space = open_space(name, reading, terminal.monitor)
    terminal.print(json.dumps(space.evaluate(test, terminal.monitor).scores))
