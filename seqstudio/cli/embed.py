"""`seqstudio embed`"""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from seqstudio.cli.options import settings_of
from seqstudio.cli.terminal import Terminal
from seqstudio.core.errors import UserError
from seqstudio.core.export import to_csv
from seqstudio.core.paths import atomic, require_new
from seqstudio.readers.vectors import VectorReading
from seqstudio.readers.word_tests import read_word_test
from seqstudio.tasks.embed import export
from seqstudio.tasks.embed.settings import Query
from seqstudio.tasks.embed.space import open_space


def embed(options: Namespace, terminal: Terminal) -> None:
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
        near = space.apply(Query.parse(sides | {"top": options.top}), monitor)
        rows = [(each.word, round(each.similarity, 4)) for each in near]
        terminal.print(to_csv([("word", "similarity"), *rows]), end="")


def score_vectors(
    name: str, paths: list[Path], settings: dict[str, Any], terminal: Terminal
) -> None:
    reading = VectorReading.parse(settings)
    test = read_word_test(paths, reading.encoding, terminal.monitor)
    terminal.monitor.notice(*test.repairs)
    space = open_space(name, reading, terminal.monitor)
    terminal.print(json.dumps(space.evaluate(test, terminal.monitor)))
