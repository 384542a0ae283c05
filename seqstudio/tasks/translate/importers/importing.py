"""Importing published translators: Mozilla's, OPUS-MT, Argos packages and CTranslate2 folders."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair
from seqstudio.data.translator_files import is_part_of_a_folder, is_translator_package, model_root
from seqstudio.models import archive, mozilla, store
from seqstudio.models.translation import Engine
from seqstudio.tasks.translate.importers.mozilla import import_mozilla, mozilla_models
from seqstudio.tasks.translate.importers.package import Package
from seqstudio.tasks.translate.settings import ImportedSettings


def import_package(
    path: Path, choose_name: Callable[[str], str], languages: Pair, monitor: Monitor
) -> str | None:
    """Copy what translating needs into the library, if it works. `languages` may be empty.

    It returns the model's name, or None for a file that is no published translator.
    """
    if not (path.is_dir() or is_translator_package(path)) or _is_exported_here(path):
        return None
    with _opened(path, monitor) as package:
        if models := mozilla_models(package, path):
            return import_mozilla(package, models, choose_name, languages)
        from seqstudio.tasks.translate.importers.ctranslate import import_ctranslate

        return import_ctranslate(package, choose_name, languages)


def imported_engine(model: store.StoredModel) -> Engine:
    """An imported model, loaded."""
    settings = ImportedSettings.parse(model.card().settings)
    if (model.folder / mozilla.MODEL_FILE).is_file():
        languages = settings.source_language, settings.target_language
        return mozilla.open_folder(model.folder, languages)
    from seqstudio.tasks.translate.importers.ctranslate import open_converted

    return open_converted(model.folder, settings)


def _is_exported_here(path: Path) -> bool:
    """Whether it is a .seqmodel file that was renamed to .zip."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        return False
    with zipfile.ZipFile(path) as zipped:
        return any(name.split("/")[1:] == [store.CARD_FILE] for name in zipped.namelist())


@contextmanager
def _opened(path: Path, monitor: Monitor) -> Iterator[Package]:
    if path.is_dir() or is_part_of_a_folder(path):
        folder = path if path.is_dir() else path.parent
        yield Package(folder, model_root(folder) or folder, monitor)
    else:
        with archive.opened(path, "a translator’s package") as zipped:
            top = zipfile.Path(zipped)
            yield Package(path, model_root(top) or top, monitor)
