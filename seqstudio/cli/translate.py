"""`seqstudio translate`"""

from argparse import Namespace

from seqstudio.cli.terminal import Terminal, piped_text
from seqstudio.core.errors import UserError
from seqstudio.core.paths import require_new, write_text
from seqstudio.library.downloads import describe
from seqstudio.readers.corpus import read_document
from seqstudio.tasks.models import require_task
from seqstudio.tasks.translate.opening import open_route
from seqstudio.tasks.translate.routes import plan
from seqstudio.tasks.translate.settings import DEFAULT_BEAM, TranslateRequest


def translate(options: Namespace, terminal: Terminal) -> None:
    if options.model:
        require_task(options.model, "translate")
    if options.output:
        require_new(options.output)
        if options.output.suffix.lower() in (".docx", ".pdf", ".gz"):
            raise UserError(
                "The translation is plain text. Give the file a name that ends in .txt."
            )
    route = plan(options.source_language or "", options.target_language or "", options.model or "")
    beam = DEFAULT_BEAM if options.beam is None else options.beam
    request = TranslateRequest.parse({"text": _text(options, terminal), "beam": beam})
    terminal.say(f"{route}.")
    for leg in route.better:
        terminal.say(
            f"{leg.model} is better on most text. `seqstudio models download {leg.model}` gets it "
            f"({describe(*leg.downloads)})."
        )
    translator = open_route(route, request.beam, terminal.monitor)
    if options.output:
        write_text(options.output, translator.translate(request.text, terminal.monitor), new=True)
        return
    # As it comes, so that a stop keeps what is done.
    for portion in translator.portions(request.text.removesuffix("\n"), {}, terminal.monitor):
        terminal.print("".join(segment.text for segment in portion), end="")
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
