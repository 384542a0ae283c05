"""`seqstudio models ...`"""

from argparse import Namespace

from seqstudio.cli.options import given
from seqstudio.cli.terminal import Terminal, aligned
from seqstudio.core.errors import UserError
from seqstudio.core.wording import file_size
from seqstudio.library import archive, store
from seqstudio.library.catalogue import METHODS
from seqstudio.library.downloads import fetch
from seqstudio.tasks.models import downloads_of, import_model
from seqstudio.tasks.registry import get_task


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
            if options.file.exists() and not options.force:
                raise UserError(f"{options.file} exists. Choose another name, or add --force.")
            archive.export_model(options.model, options.file)
            terminal.say(f"Exported “{options.model}” to {options.file}.")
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
            from seqstudio.cli.runs import train_recipe
            from seqstudio.tasks.sequels import update_of

            recipe, paths = update_of(options.model, options.data)
            recipe = recipe.changed(**dict(options.set), **given(options, "minutes", "encoding"))
            return train_recipe(recipe, paths, options.name, terminal)
        case "disk":
            from seqstudio.tasks.disk import spaces

            rows = [(each.title, file_size(each.size), each.consequence) for each in spaces()]
            terminal.print(aligned([("WHAT", "SIZE", "IF FREED"), *rows]))
    return None


def _listing() -> str:
    rows = [("NAME", "TASK", "SOURCE", "TEST SCORE")]
    for model in store.all_models():
        source = "shipped" if model.shipped else "yours"
        try:
            card = model.card()
            rows.append((model.name, card.task, source, get_task(card.task).brief(card.scores)))
        except UserError as error:
            rows.append((model.name, "?", source, str(error)))
    rows += [(method.name, method.task, "method", "") for method in METHODS]
    return aligned(rows)
