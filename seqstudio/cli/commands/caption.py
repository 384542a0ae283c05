"""`seqstudio caption`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from seqstudio.cli.options import given
from seqstudio.cli.terminal import OutputClosedError, Terminal
from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted, listed
from seqstudio.data.export import to_csv
from seqstudio.models.downloads import all_on_disk
from seqstudio.models.registry import declared_models, find_model
from seqstudio.tasks.caption import export
from seqstudio.tasks.caption.settings import REQUEST_OPTIONS, CaptionRequest
from seqstudio.tasks.caption.store import CaptionBatch, list_photos
from seqstudio.tasks.caption.task import SMOLVLM, TASK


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
    """Print a caption for each photo as CSV. The status is 1 if any was not made or written."""
    request, model = CaptionRequest.parse(given(options, *REQUEST_OPTIONS)), _model(options)
    photos = list_photos(options.photos, terminal.monitor)
    batch = CaptionBatch(photos, model, request, terminal.monitor)
    again = f" {counted(len(batch.done), 'photo was', 'photos were')} done before."
    terminal.say(f"Captioning with “{model}”.{again if batch.done else ''}")

    results, records, header = batch.run("Captioning", terminal.monitor), [], [("file", "caption")]
    for photo in photos:
        result = batch.done.get(photo.path) or next(results)
        if result.error:
            is_unclear = len(photos) > 1 and str(photo.path) not in result.error
            folder = f" It is in {photo.path.parent}." if is_unclear else ""
            terminal.say(f"seqstudio: {result.error}{folder}")
            continue
        if note := result.description.note:
            terminal.say(f"{photo.path}: {note}")
        try:
            terminal.print(to_csv([*header, (str(photo.path), result.caption)]), end="")
        except OutputClosedError:
            if not options.txt:  # Those files are still wanted.
                raise
        header.clear()
        records.append(export.CaptionRecord(photo.path, result.caption, model))
    written = not options.txt or _write_beside(records, options.force, terminal)
    return int(len(records) < len(photos) or not written)


def _model(options: Namespace) -> str:
    """The name of the model to use, which must take the options that were given."""
    general = options.style or (not options.beam and all_on_disk(SMOLVLM.files))
    name: str = options.model or (SMOLVLM.name if general else TASK.starter)
    capabilities = find_model(name, TASK.name).capabilities
    if options.style and "style" not in capabilities:
        styled = listed(f"“{s.name}”" for s in declared_models() if "style" in s.capabilities)
        raise UserError(f"Only {styled} has styles. “{name}” writes as its training data did.")
    if options.beam and "beam" not in capabilities:
        raise UserError(f"“{name}” has no beam. Leave out --beam.")
    return name


def _write_beside(records: list[export.CaptionRecord], force: bool, terminal: Terminal) -> bool:
    files = export.text_files(records)
    skipped = export.write_text_files(files, files if force else ())
    if skipped:
        terminal.say(f"seqstudio: Left as they were: {listed(skipped)}. --force replaces them.")
    return not skipped
