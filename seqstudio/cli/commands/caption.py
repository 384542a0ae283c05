"""`seqstudio caption`, and the photos that `evaluate` shows."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqstudio.cli.options import (
    given,
)
from seqstudio.cli.terminal import OutputClosedError, Terminal
from seqstudio.core.errors import UserError
from seqstudio.core.paths import write_text
from seqstudio.core.wording import counted, listed
from seqstudio.data.export import to_csv
from seqstudio.models.registry import find_model, get_task, open_model
from seqstudio.tasks.caption import export, report
from seqstudio.tasks.caption.batch import GENERAL, Batch, default_model, list_photos
from seqstudio.tasks.caption.heritage import SHIPPED
from seqstudio.tasks.caption.results import Captioned, Ranking
from seqstudio.tasks.caption.settings import CaptionRequest


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("photos", metavar="PHOTO_OR_FOLDER", nargs="+", type=Path)
    parser.add_argument(
        "--model", metavar="M", help="default: smolvlm once downloaded, or else vgg16-flickr8k"
    )
    parser.add_argument("--style", choices=("short", "detailed", "alt-text"), help="for smolvlm")
    parser.add_argument("--beam", type=int, metavar="N", help="for VGG models (default: 3)")
    parser.add_argument("--txt", action="store_true", help="also write a .txt beside each photo")
    parser.add_argument("--force", action="store_true", help="replace .txt files that exist")


def run(options: Namespace, terminal: Terminal) -> int:
    request, model = CaptionRequest.parse(given(options, "beam", "style")), _model(options)
    photos = list_photos(options.photos, terminal.monitor)
    batch = Batch(photos, model, request, terminal.monitor)
    again = f" {counted(len(batch.done), 'photo was', 'photos were')} done before."
    terminal.say(f"Captioning with “{model}”.{again if batch.done else ''}")

    def new_results() -> Iterator[Captioned]:
        describer: Any = open_model(model, get_task("caption"), terminal.monitor)
        yield from batch.run(describer, "Captioning", terminal.monitor)

    coming, lines, header = new_results(), [], [("file", "caption")]
    for photo in photos:
        result = batch.done.get(photo.path) or next(coming)
        if result.error:
            place = f" It is in {photo.path.parent}." if str(photo.path) not in result.error else ""
            terminal.say(f"seqstudio: {result.error}{place * (len(photos) > 1)}")
            continue
        if note := result.description.note:
            terminal.say(f"{photo.path}: {note}")
        try:
            terminal.print(to_csv([*header, (str(photo.path), result.caption)]), end="")
        except OutputClosedError:
            if not options.txt:  # Those files are still wanted.
                raise
        header.clear()
        lines.append(export.Line(photo.path, result.caption, model))
    written = not options.txt or _write_beside(lines, options.force, terminal)
    return int(len(lines) < len(photos) or not written)


def show_ranking(
    ranking: Ranking, model: str, summary: str, file: Path | None, terminal: Terminal
) -> None:
    for heading, photos in report.extremes(ranking, 3).items():
        for each in photos:
            terminal.say(f"{heading}: {each.photo.name}, CIDEr {each.cider:.2f}: {each.caption}")
    if file:
        write_text(file, report.gallery(model, summary, ranking, terminal.monitor), new=True)


def _model(options: Namespace) -> str:
    asked = GENERAL if options.style else SHIPPED if options.beam else default_model()
    model: str = options.model or asked
    find_model(model, "caption")
    if options.style and find_model(model).folder:
        raise UserError(f"Only “{GENERAL}” has styles. “{model}” writes as its training data did.")
    if options.beam and not find_model(model).folder:
        raise UserError(f"“{GENERAL}” has no beam. Leave out --beam.")
    return model


def _write_beside(lines: list[export.Line], force: bool, terminal: Terminal) -> bool:
    files = export.text_files(lines)
    spared = export.write_text_files(files, files if force else ())
    if spared:
        terminal.say(f"seqstudio: Left as they were: {listed(spared)}. --force replaces them.")
    return not spared
