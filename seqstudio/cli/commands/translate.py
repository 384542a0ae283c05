"""The `seqstudio translate` command."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from seqstudio.cli.options import add_encoding, add_shorthands, settings_of
from seqstudio.cli.terminal import Terminal, piped_text
from seqstudio.core.errors import UserError
from seqstudio.core.paths import require_new, write_text
from seqstudio.data.corpus import read_document
from seqstudio.data.documents.reader import text_document
from seqstudio.models.downloads import describe
from seqstudio.models.registry import find_model
from seqstudio.tasks.translate.routes import find_route
from seqstudio.tasks.translate.settings import DEFAULT_BEAM, TranslateRequest, languages_of
from seqstudio.tasks.translate.task import TASK


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", metavar="TEXT", nargs="?")
    source.add_argument("--file", type=Path, metavar="F")
    add_shorthands(parser, [TASK])
    parser.add_argument("--model", metavar="M", help="default: one for the languages given")
    parser.add_argument("--beam", type=int, metavar="N", help="candidates kept (default: 4)")
    parser.add_argument("--output", type=Path, metavar="FILE", help="a new file to write")
    add_encoding(parser)


def run(options: Namespace, terminal: Terminal) -> None:
    """Print the translation, or write it to a new file."""
    if options.model:
        find_model(options.model, TASK.name)
    if options.output:
        require_new(options.output)
        if options.output.suffix.lower() in (".docx", ".pdf", ".gz"):
            raise UserError(
                "The translation is plain text. Give the file a name that ends in .txt."
            )
    route = find_route(*languages_of(settings_of(options)), options.model or "")
    beam = DEFAULT_BEAM if options.beam is None else options.beam
    request = TranslateRequest.parse({"text": _text(options, terminal), "beam": beam})
    terminal.say(f"{route}.")
    for leg in route.better:
        terminal.say(
            f"{leg.model} is better on most text. `seqstudio models download {leg.model}` gets it "
            f"({describe(*leg.downloads)})."
        )
    translator = route.open(request.beam, {}, terminal.monitor)
    if options.output:
        write_text(options.output, translator.translate(request.text, terminal.monitor), new=True)
        return
    # As it comes, so that a stop keeps what is done.
    for chunk in translator.stream(
        text_document(request.text.removesuffix("\n")), {}, terminal.monitor
    ):
        terminal.print("".join(segment.text for segment in chunk), end="")
    terminal.print("")


def _text(options: Namespace, terminal: Terminal) -> str:
    text = options.text or ""
    if options.file:
        repairs: list[str] = []
        text = read_document(options.file, options.encoding or "", repairs)
        terminal.monitor.notice(*repairs)
    elif options.text is None:
        text = piped_text(options.encoding or "", terminal.monitor)
    if not text.strip():
        raise UserError("There is nothing to translate. Give a text, or a file with --file.")
    return text
