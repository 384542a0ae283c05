"""`seqstudio embed`: look up, compare, score or export word vectors."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from seqstudio.cli.options import add_settings, settings_of
from seqstudio.cli.terminal import Terminal
from seqstudio.core.errors import UserError
from seqstudio.core.paths import atomic, require_new
from seqstudio.data.export import to_csv
from seqstudio.data.vectors import VectorReading
from seqstudio.tasks.embed.embeddings import open_embeddings, write_projector, write_word2vec
from seqstudio.tasks.embed.settings import Query
from seqstudio.tasks.embed.task import TASK


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("words", metavar="WORD", nargs="*")
    parser.add_argument("--minus", metavar="WORD", action="append", default=[], help="subtract it")
    parser.add_argument("--top", type=int, metavar="N", default=10, help="default: %(default)s")
    parser.add_argument(
        "--model",
        metavar="M",
        default=TASK.starter,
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
    """Do what the options ask, or else print the words' neighbours as CSV."""
    reading = VectorReading.parse(settings_of(options))
    monitor, text = terminal.monitor, " ".join(options.words)
    if options.score:
        test = TASK.read_test([options.score], reading, monitor)
        monitor.notice(*test.repairs)
        scores = open_embeddings(options.model, reading, monitor).evaluate(test, monitor).scores
        terminal.print(json.dumps(scores))
        return
    if options.export:
        require_new(options.export, ".txt", ".vec")
    elif options.projector:
        require_new(options.projector)
    if not (text.strip() or options.export or options.projector):
        raise UserError("Give a word to look up, or one of --score, --export and --projector.")
    embeddings = open_embeddings(options.model, reading, monitor)
    if options.export:
        with atomic(options.export, new=True) as scratch:
            write_word2vec(embeddings, scratch, monitor)
    elif options.projector:
        with atomic(options.projector, new=True) as scratch:
            write_projector(embeddings, scratch, monitor)
    elif options.compare is not None:
        terminal.print(f"{embeddings.similarity(text, options.compare, monitor):.4f}")
    else:
        typed = embeddings.parse(text)
        sides = {"plus": typed.plus, "minus": (*typed.minus, *options.minus)}
        near = embeddings.predict(Query.parse(sides | {"top": options.top}), monitor)
        rows = [(each.word, round(each.similarity, 4)) for each in near]
        terminal.print(to_csv([("word", "similarity"), *rows]), end="")
