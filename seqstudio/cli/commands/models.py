"""`seqstudio models ...`"""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from seqstudio.cli.options import (
    add_new_model,
    add_settings,
    add_shorthands,
    given,
    settings_of,
)
from seqstudio.cli.terminal import Terminal, aligned
from seqstudio.core.errors import UserError
from seqstudio.core.paths import require_new
from seqstudio.core.wording import file_size
from seqstudio.models import hub, naming, store
from seqstudio.models.downloads import all_on_disk, describe, fetch
from seqstudio.models.loader import download_notice, load
from seqstudio.models.registry import (
    all_tasks,
    declared_models,
    downloaded_networks,
    find_model,
    get_task,
)
from seqstudio.models.spec import ModelSpec
from seqstudio.training.recipes import Recipe
from seqstudio.training.sharing import data_in, export_model, import_model
from seqstudio.training.task import get_trainable, trainable_tasks, warning_for

_PREVIEWED_ROWS, _PREVIEWED_WIDTH = 5, 48


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    actions.add_parser("list", help="list all models and methods").add_argument(
        "--all", action="store_true", help="also each of Mozilla's translators that is not here"
    )

    def action(name: str, summary: str) -> ArgumentParser:
        own = actions.add_parser(name, help=summary)
        own.add_argument("model", metavar="M")
        return own

    action("show", "print a model's card as JSON")
    action("download", "fetch what a model needs, for use with no network")
    action("remove", "delete a model, or a download")
    update = action("update", "go on from a model with new data, as a new model")
    add_new_model(update, "it may train")
    update.add_argument(
        "--dry-run", action="store_true", help="show the data as it was read, and do not train"
    )
    add_settings(update)
    actions.add_parser("disk", help="list what else takes up disk space")
    action("rename", "rename a model").add_argument("name", metavar="NEW_NAME")
    export = action("export", "write a model to one .seqmodel file")
    export.add_argument("file", metavar="FILE", type=Path)
    export.add_argument("--force", action="store_true", help="replace FILE if it exists")
    export.add_argument(
        "--include-data",
        action="store_true",
        help="agree to export the words, names or features of your data that the model needs",
    )
    importing = actions.add_parser(
        "import",
        help="add a .seqmodel file; a translator from Mozilla, OPUS-MT, Argos or CTranslate2; "
        "or a SmolVLM checkpoint, by its folder or hub name",
    )
    importing.add_argument("file", metavar="PATH", type=Path)
    importing.add_argument("--name", help="default: the name it was exported with")
    add_shorthands(importing, [task for task in trainable_tasks() if task.imported_settings_type])


def run(options: Namespace, terminal: Terminal) -> int | None:
    """Do one of the actions on the library."""
    match options.action:
        case "list":
            terminal.print(_listing(options.all))
        case "show":
            terminal.print(_facts(options.model))
        case "download":
            _download(options.model, terminal)
            terminal.say(f"“{options.model}” is ready, and needs no network.")
        case "export":
            _export(options, terminal)
        case "import" if hub.is_hub_name(options.file.as_posix()):
            if options.name:
                raise UserError("A model from the hub keeps its name there. Leave out --name.")
            spec = _download(options.file.as_posix(), terminal)
            load(spec, terminal.monitor)
            terminal.print(spec.name)
        case "import":
            name = import_model(
                options.file,
                lambda own: options.name or own,
                terminal.monitor,
                settings_of(options),
            )
            terminal.print(name)
        case "rename":
            naming.rename(options.model, options.name)
            terminal.say(f"Renamed “{options.model}” to “{options.name}”.")
        case "remove":
            _remove(options.model)
            terminal.say(f"Deleted “{options.model}”.")
        case "update":
            return _update(options, terminal)
        case "disk":
            from seqstudio.training.disk import spaces

            rows = [(each.title, file_size(each.size), each.consequence) for each in spaces()]
            terminal.print(aligned([("WHAT", "SIZE", "IF FREED"), *rows]))
    return None


def _download(name: str, terminal: Terminal) -> ModelSpec[Any]:
    spec = find_model(name, monitor=terminal.monitor)
    if notice := download_notice(spec):
        terminal.say(notice)
    for download in (*spec.files, *spec.optional_files):
        fetch(download, terminal.monitor)
    return spec


def _facts(name: str) -> str:
    """A stored model's card, or what a ready one declares, as JSON."""
    if store.exists(name):
        return store.find(name).card().model_dump_json(indent=2)
    spec = find_model(name)
    facts: dict[str, Any] = {"task": spec.task, "about": spec.about}
    if spec.language_pairs:
        facts["languages"] = spec.language_pairs
    if spec.files:
        facts |= {"download": describe(*spec.files), "downloaded": all_on_disk(spec.files)}
    return json.dumps(facts, indent=2, ensure_ascii=False)


def _remove(name: str) -> None:
    from seqstudio.training.disk import download_space

    if store.exists(name):
        store.remove(name)
    elif (spec := find_model(name)).files and (space := download_space(spec)).size:
        space.free()
    else:
        raise UserError(f"SeqStudio has downloaded nothing for “{name}”, so it deletes nothing.")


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
    from seqstudio.cli.commands.train import train_recipe
    from seqstudio.training.resume import preview_update, update_of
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
    naming.check_name(options.name)
    show(*prepared(get_trainable(recipe.task), paths, recipe, terminal.monitor))
    return 0


def _listing(in_full: bool) -> str:
    rows = [("NAME", "TASK", "SOURCE", "TEST SCORE")]
    for model in store.all_models():
        source = "shipped" if model.shipped else "yours"
        try:
            card = model.card()
            score = get_task(card.task).brief_scores(card.scores)
            if warning := warning_for(card.task, card.scores):
                score += f". {warning.heading}"
            rows.append((model.name, card.task, source, score))
        except UserError as error:
            rows.append((model.name, "?", source, str(error)))
    stored = {row[0] for row in rows}
    downloaded = {spec.name for spec in downloaded_networks()}
    families = {task.name: task.family for task in all_tasks() if task.family}
    absent = {spec.name: spec for family in families.values() for spec in family.listed()}
    for spec in declared_models():
        if spec.name in downloaded - stored:
            rows.append((spec.name, spec.task or "-", "downloaded", ""))
        elif spec.task and spec.name not in (*stored, *absent):
            rows.append((spec.name, spec.task, "to download" if spec.files else "method", ""))
    absent = {name: spec for name, spec in absent.items() if name not in stored | downloaded}
    if in_full:
        rows += [(name, spec.task, "to download", "") for name, spec in absent.items()]
        return aligned(rows)
    for task, family in families.items():
        count = sum(spec.task == task for spec in absent.values())
        rows.append((family.pattern, task, "to download", f"({count} more: --all lists them)"))
    return aligned(rows)
