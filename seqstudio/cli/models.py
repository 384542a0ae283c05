"""`seqstudio models ...`"""

import sys
from argparse import Namespace
from typing import Any

from seqstudio.cli.options import given
from seqstudio.cli.terminal import Terminal, aligned
from seqstudio.core.errors import UserError
from seqstudio.core.paths import require_new
from seqstudio.core.wording import file_size
from seqstudio.library import store
from seqstudio.library.catalogue import METHODS
from seqstudio.library.downloads import fetch
from seqstudio.tasks.model_export import data_in, export_model
from seqstudio.tasks.models import downloads_of, import_model
from seqstudio.tasks.registry import get_task
from seqstudio.training.recipes import Recipe
from seqstudio.training.verdicts import warning_for

_PREVIEWED_ROWS, _PREVIEWED_WIDTH = 5, 48


def models(options: Namespace, terminal: Terminal) -> int | None:
    match options.action:
        case "list":
            terminal.print(_listing())
        case "show":
            terminal.print(store.find(options.model).card().model_dump_json(indent=2))
        case "download":
            for download in downloads_of(options.model):
                fetch(download, terminal.monitor)
            terminal.say(f"“{options.model}” is ready, and needs no network.")
        case "export":
            _export(options, terminal)
        case "import":
            languages = options.source_language or "", options.target_language or ""
            name = import_model(
                options.file, lambda own: options.name or own, terminal.monitor, languages
            )
            terminal.print(name)
        case "rename":
            store.rename(options.model, options.name)
            terminal.say(f"Renamed “{options.model}” to “{options.name}”.")
        case "remove":
            store.remove(options.model)
            terminal.say(f"Deleted “{options.model}”.")
        case "update":
            return _update(options, terminal)
        case "disk":
            from seqstudio.tasks.disk import spaces

            rows = [(each.title, file_size(each.size), each.consequence) for each in spaces()]
            terminal.print(aligned([("WHAT", "SIZE", "IF FREED"), *rows]))
    return None


def _export(options: Namespace, terminal: Terminal) -> None:
    if not options.force:
        if options.file.exists():
            raise UserError(f"{options.file} exists. Choose another name, or add --force.")
        require_new(options.file)
    if held := data_in(options.model):
        terminal.say(f"“{options.model}” holds this of your data:")
        terminal.say("\n".join(f"- {each}" for each in held))
        if not (options.include_data or _agrees("Export it all the same?", terminal)):
            raise UserError("Nothing was exported. Add --include-data to export it with that.")
    export_model(options.model, options.file, terminal.monitor, new=not options.force)
    terminal.say(f"Exported “{options.model}” to {options.file}.")


def _agrees(question: str, terminal: Terminal) -> bool:
    """No, unless a person is there to say yes."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    terminal.say(f"{question} [y/N]")
    return terminal.monitor.wait_for(sys.stdin.readline).strip().lower() in ("y", "yes")


def _update(options: Namespace, terminal: Terminal) -> int:
    from seqstudio.cli.runs import train_recipe
    from seqstudio.tasks.sequels import preview_update, update_of
    from seqstudio.training.trainer import prepared

    recipe, paths = update_of(options.model, options.data)
    recipe = recipe.changed(**dict(options.set), **given(options, "minutes", "encoding"))

    def show(data: Any, settled: Recipe) -> None:
        plan, preview = preview_update(options.model, data, settled)
        rows = [
            [cell[:_PREVIEWED_WIDTH] + "…" * (len(cell) > _PREVIEWED_WIDTH) for cell in row]
            for row in (preview.columns, *preview.rows[:_PREVIEWED_ROWS])
        ]
        tell = terminal.print if options.dry_run else terminal.say
        tell(f"{plan}\n{preview.summary}\n{aligned(rows)}")

    if not options.dry_run:
        return train_recipe(recipe, paths, options.name, terminal, show)
    store.check_name(options.name)
    show(*prepared(get_task(recipe.task), paths, recipe, terminal.monitor))
    return 0


def _listing() -> str:
    rows = [("NAME", "TASK", "SOURCE", "TEST SCORE")]
    for model in store.all_models():
        source = "shipped" if model.shipped else "yours"
        try:
            card = model.card()
            score = get_task(card.task).brief(card.scores)
            if warning := warning_for(card.task, card.scores):
                score += f". {warning.heading}"
            rows.append((model.name, card.task, source, score))
        except UserError as error:
            rows.append((model.name, "?", source, str(error)))
    rows += [(method.name, method.task, "method", "") for method in METHODS]
    return aligned(rows)
