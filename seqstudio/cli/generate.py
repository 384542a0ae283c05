"""`seqstudio generate`"""

from argparse import Namespace

from seqstudio.cli.options import given
from seqstudio.cli.terminal import Terminal
from seqstudio.core.paths import require_new, write_text
from seqstudio.tasks import models
from seqstudio.tasks.generate.settings import GenerateRequest


def generate(options: Namespace, terminal: Terminal) -> None:
    request = GenerateRequest.parse(given(options, *GenerateRequest.model_fields))
    if options.output:
        require_new(options.output)
    model = models.open_model(options.model, "generate", terminal.monitor)
    if options.output:
        write_text(options.output, model.apply(request, terminal.monitor) + "\n", new=True)
        return
    unprinted = [request.seed]  # Held back, so that notices do not land inside the text.

    def show(piece: str) -> None:
        terminal.print((unprinted.pop() if unprinted else "") + piece, end="")

    terminal.on_partial = show
    model.apply(request, terminal.monitor)
    terminal.print("".join(unprinted))
