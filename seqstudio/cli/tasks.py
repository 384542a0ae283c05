"""The commands that use, train and score models. Each returns its exit status, or None for 0."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any, get_args

from seqstudio.cli.terminal import Terminal
from seqstudio.core.errors import UserError
from seqstudio.core.wording import listed
from seqstudio.library import store
from seqstudio.readers.files import require_new
from seqstudio.readers.text import decode
from seqstudio.tasks import models
from seqstudio.tasks.registry import get_task
from seqstudio.training import trainer
from seqstudio.training.recipes import Recipe, read_recipe


def generate(options: Namespace, terminal: Terminal) -> None:
    from seqstudio.tasks.generate.settings import GenerateRequest

    request = GenerateRequest.parse(_given(options, "seed", "length", "temperature", "random_seed"))
    model = models.open_model(options.model, "generate", terminal.monitor)
    unprinted = [request.seed]  # Held back, so that notices do not land inside the text.

    def show(piece: str) -> None:
        terminal.print((unprinted.pop() if unprinted else "") + piece, end="")

    terminal.on_partial = show
    model.apply(request, terminal.monitor)
    terminal.print("")


def caption(options: Namespace, terminal: Terminal) -> int:
    from seqstudio.cli.caption import run_caption

    return run_caption(options, _given(options, "beam", "style"), terminal)


def translate(options: Namespace, terminal: Terminal) -> None:
    from seqstudio.readers.corpus import read_document
    from seqstudio.tasks.translate.settings import TranslateRequest

    name = _translator(options)
    text = options.text
    if options.file:
        repairs: list[str] = []
        text = read_document(options.file, options.encoding or "", repairs)
        for repair in repairs:
            terminal.say(repair)
    elif text is None and sys.stdin and not sys.stdin.isatty():
        text = decode(sys.stdin.buffer.read(), "Standard input", options.encoding or "").text
    if not (text or "").strip():
        raise UserError("There is nothing to translate. Give a text, or a file with --file.")
    request = TranslateRequest.parse({"text": text, **_given(options, "beam")})
    model = models.open_model(name, "translate", terminal.monitor)
    terminal.print(model.apply(request, terminal.monitor).removesuffix("\n"))


def forecast(options: Namespace, terminal: Terminal) -> None:
    from seqstudio.cli.forecast import run_forecast

    run_forecast(options, _settings(options), terminal)


def train(options: Namespace, terminal: Terminal) -> int:
    task = get_task(options.task)
    recipe = read_recipe(options.recipe, task.name) if options.recipe else Recipe(task.name)
    settings = {**task.presets[options.preset].values, **recipe.settings, **_settings(options)}
    recipe = replace(recipe, settings=settings | _given(options, "minutes"))
    trained = trainer.train(task, options.data, options.name, recipe, terminal.monitor)
    terminal.say(trained.summary)
    terminal.print(json.dumps({"name": trained.name, **trained.card.scores}, ensure_ascii=False))
    return int(trained.diverged)


def evaluate(options: Namespace, terminal: Terminal) -> None:
    task, partials = get_task(models.task_of(options.model)), list[Any]()
    if options.gallery:
        models.require_task(options.model, "caption")
        require_new(options.gallery)
    if task.name == "caption":
        terminal.on_partial = partials.append
    scores = models.evaluate(
        options.model, options.data, _settings(options), terminal.monitor, options.held_out
    )
    terminal.print(json.dumps(scores))
    if partials:
        from seqstudio.cli.caption import show_ranking

        show_ranking(partials[-1], options.model, task.headline(scores), options.gallery, terminal)


def settings(options: Namespace, terminal: Terminal) -> None:
    for key, field in get_task(options.task).settings_type.model_fields.items():
        choices = get_args(field.annotation)
        among = f" One of: {', '.join(choices)}." if choices else ""
        terminal.print(f"{key} = {json.dumps(field.default)}\n    {field.description}{among}")


def _given(options: Namespace, *keys: str) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(options, key)) is not None}


def _settings(options: Namespace) -> dict[str, Any]:
    return dict(options.set) | _given(
        options, "encoding", "horizon", "column", "time", "id", "covariates", "holidays", "start"
    )


def _translator(options: Namespace) -> str:
    """The model asked for or, failing that, the first for the languages asked for."""
    wanted = [(options.source or "").casefold(), (options.target or "").casefold()]
    languages = {
        name: [
            str(card.settings.get(f"{side}_language", "")).casefold()
            for side in ("source", "target")
        ]
        for name, card in store.cards_for("translate").items()
    }
    if options.model:
        own = languages.get(options.model, ["", ""])
        if any(want and have and want != have for want, have in zip(wanted, own, strict=True)):
            raise UserError(f"“{options.model}” translates {own[0]} to {own[1]} only.")
        return str(options.model)
    for name, own in languages.items():
        if all(want in ("", have) for want, have in zip(wanted, own, strict=True)):
            return name
    offered = listed(
        f"{name} ({own[0] or '?'} to {own[1] or '?'})" for name, own in languages.items()
    )
    raise UserError(
        f"No model translates {wanted[0] or 'anything'} to {wanted[1] or 'anything'}. "
        f"The library has {offered}. Train one with `seqstudio train translate`."
    )
