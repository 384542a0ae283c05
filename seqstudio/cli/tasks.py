"""The commands that use and score models. Each returns its exit status, or None for 0."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any, get_args

from seqstudio.cli.options import given, settings_of
from seqstudio.cli.terminal import Terminal
from seqstudio.core.paths import write_text
from seqstudio.readers.files import require_new
from seqstudio.tasks import models
from seqstudio.tasks.registry import get_task


def generate(options: Namespace, terminal: Terminal) -> None:
    from seqstudio.tasks.generate.settings import GenerateRequest

    request = GenerateRequest.parse(given(options, *GenerateRequest.model_fields))
    if options.output:
        require_new(options.output)
    model = models.open_model(options.model, "generate", terminal.monitor)
    if options.output:
        write_text(options.output, model.apply(request, terminal.monitor) + "\n")
        return
    unprinted = [request.seed]  # Held back, so that notices do not land inside the text.

    def show(piece: str) -> None:
        terminal.print((unprinted.pop() if unprinted else "") + piece, end="")

    terminal.on_partial = show
    model.apply(request, terminal.monitor)
    terminal.print("".join(unprinted))


def caption(options: Namespace, terminal: Terminal) -> int:
    from seqstudio.cli.caption import run_caption

    return run_caption(options, given(options, "beam", "style"), terminal)


def translate(options: Namespace, terminal: Terminal) -> None:
    from seqstudio.cli.translate import run_translate

    run_translate(options, terminal)


def forecast(options: Namespace, terminal: Terminal) -> None:
    from seqstudio.cli.forecast import run_forecast

    run_forecast(options, settings_of(options), terminal)


def classify(options: Namespace, terminal: Terminal) -> None:
    from seqstudio.cli.classify import run_classify

    run_classify(options, settings_of(options), terminal)


def embed(options: Namespace, terminal: Terminal) -> None:
    from seqstudio.cli.embed import run_embed

    run_embed(options, settings_of(options), terminal)


def evaluate(options: Namespace, terminal: Terminal) -> None:
    if Path(options.model).is_file() and Path(options.model).suffix:
        from seqstudio.cli.embed import score_vectors

        score_vectors(options.model, options.data, settings_of(options), terminal)
        return
    task, partials = get_task(models.task_of(options.model)), list[Any]()
    if options.gallery:
        models.require_task(options.model, "caption")
        require_new(options.gallery)
    if options.table:
        models.require_task(options.model, "translate")
        require_new(options.table, ".csv", ".xlsx")
    terminal.on_partial = partials.append
    scores = models.evaluate(
        options.model, options.data, settings_of(options), terminal.monitor, options.held_out
    )
    terminal.print(json.dumps(scores))
    if options.table:
        from seqstudio.tasks.translate.scoring import judge, write_table

        write_table(options.table, list(judge(partials[-1], terminal.monitor)), terminal.monitor)
    if task.name == "caption":
        from seqstudio.cli.caption import show_ranking

        show_ranking(partials[-1], options.model, task.headline(scores), options.gallery, terminal)


def settings(options: Namespace, terminal: Terminal) -> None:
    for key, field in get_task(options.task).settings_type.model_fields.items():
        choices = [each for each in get_args(field.annotation) if isinstance(each, str)]
        among = f" One of: {', '.join(choices)}." if choices else ""
        terminal.print(f"{key} = {json.dumps(field.default)}\n    {field.description}{among}")
