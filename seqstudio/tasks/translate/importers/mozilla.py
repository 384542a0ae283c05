"""Importing Mozilla's translation models from the files that its registry serves."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.files import require_memory
from seqstudio.data.languages import Pair, direction, known_code, language_code
from seqstudio.data.translator_files import (
    MOZILLA_FILE,
    AnyPath,
    entries_of,
    folder_of,
    folders_in,
    is_mozilla_model,
)
from seqstudio.models.mozilla import CREDIT, MODEL_FILE, TERMS, VOCABULARY_FILES, model_name
from seqstudio.models.translation import Engine
from seqstudio.tasks.translate.importers.package import Package, damaged_file, new_model, size_of
from seqstudio.tasks.translate.settings import ImportedSettings

# A copy of the registry has models/PAIR/RUN/exported/.
_MAX_DEPTH = 4
_MEMORY_A_BYTE = 12
_NUMBERS = (
    *("1984", "2017", "365", "4827", "1250", "750", "1939", "2008", "9603", "274"),
    *("1871", "1995", "180", "7315", "598", "420", "1968", "2021", "3469", "816"),
)
# Portuguese models copy all of them, and with the opposite direction's vocabulary up to 8.
_MIN_COPIED = 12


def mozilla_models(package: Package, chosen: Path) -> list[AnyPath]:
    """The files of weights in the package. A `chosen` file stands for its own direction."""
    if chosen.is_file() and is_mozilla_model(chosen):
        return [chosen]
    if chosen != package.path and _kind(chosen) in ("", "model"):
        return []
    folders = folders_in(package.root, _MAX_DEPTH if chosen == package.path else 0)
    found = [file for folder in folders for file in entries_of(folder) if is_mozilla_model(file)]
    return [file for file in found if _tag(file) == _tag(chosen)] or found


def import_mozilla(
    package: Package, models: Sequence[AnyPath], choose_name: Callable[[str], str], given: Pair
) -> str:
    """Add each direction, or those that the `given` languages pick, and return the first name."""
    chosen = _by_direction(package, models, given)
    names = {pair: choose_name(model_name(pair)) for pair in chosen}
    if len(set(names.values())) < len(names):
        raise UserError(
            f"{package.name} holds {_ways(list(chosen))}, which cannot share one name. "
            "Leave out --name, or choose one of them with --from and --to."
        )
    added, failed = [], dict[Pair, UserError]()
    for pair, model in chosen.items():
        try:
            # Each direction is a model of its own, with its own limit.
            _add(Package(package.path, package.root, package.monitor), model, pair, names[pair])
            added.append(names[pair])
        except UserError as error:
            failed[pair] = error
    if not added:
        raise next(iter(failed.values()))
    if added[1:]:
        package.monitor.notice(f"Also imported {listed(added[1:], most=len(added))}.")
    for pair, cause in failed.items():
        package.monitor.notice(f"{direction(*pair)} was not imported. {cause}")
    return added[0]


def _by_direction(package: Package, models: Sequence[AnyPath], given: Pair) -> dict[Pair, AnyPath]:
    """A file for each direction. Of several, the largest is the most accurate."""
    source, target = map(language_code, given)
    found: dict[Pair, AnyPath] = {}
    for model in sorted(models, key=lambda file: (not _is_unfinished(file), size_of(file))):
        pair = _languages(package, model) or (source, target)
        package.require_languages(pair, given)
        found[pair] = model
    chosen = [pair for pair in sorted(found) if source in ("", pair[0]) and target in ("", pair[1])]
    if not chosen:
        raise UserError(
            f"{package.name} holds {_ways(sorted(found))}, not {direction(source, target)}."
        )
    return {pair: found[pair] for pair in chosen}


def _languages(package: Package, model: AnyPath) -> Pair | None:
    """From a name such as model.enzh_hant.…, or else from the metadata or the folder's name."""
    metadata = folder_of(model) / "metadata.json"
    if pair := _split(_tag(model)):
        return pair
    named = [package.json(metadata).get(f"{side}Language") for side in ("source", "target")]
    if all(named):
        return language_code(str(named[0])), language_code(str(named[1]))
    return _split(folder_of(model).name)


def _split(tag: str) -> Pair | None:
    """Two codes that are run together. One of them is English, or else both are known."""
    cuts = [(tag[:at].strip("-"), tag[at:].strip("-")) for at in range(2, len(tag) - 1)]
    codes = [cut for cut in cuts if all(re.fullmatch(r"[a-z]{2,3}(_[a-z]+)?", s) for s in cut)]
    fitting = [cut for cut in codes if all(map(known_code, cut))] or [c for c in codes if "en" in c]
    return (language_code(fitting[0][0]), language_code(fitting[0][1])) if fitting else None


def _add(package: Package, model: AnyPath, languages: Pair, name: str) -> None:
    from seqstudio.models.marian import read_marian
    from seqstudio.models.marian_engine import marian_engine

    vocabularies, monitor = _vocabularies(model, languages), package.monitor
    for file in filter(_is_unfinished, (model, *vocabularies)):
        raise UserError(f"The download of {file.name} has not finished. Import it once it has.")
    with new_model(name) as folder:
        for file, own in zip((model, *vocabularies), (MODEL_FILE, *VOCABULARY_FILES), strict=True):
            package.copy(file, folder / own)
        monitor.phase(f"Checking {direction(*languages)}")
        require_memory(model.name, _MEMORY_A_BYTE * size_of(folder / MODEL_FILE))
        try:
            weights = read_marian(folder / MODEL_FILE)
        except ModelFileError as error:
            raise damaged_file(model.name, str(error)) from error
        contents = [(folder / own).read_bytes() for own in VOCABULARY_FILES]
        try:
            engine = monitor.wait_for(lambda: marian_engine(weights, contents, languages))
            _require_sense(engine, monitor)
        except ModelFileError as error:
            used = listed(dict.fromkeys(file.name for file in vocabularies))
            raise UserError(
                f"{model.name} does not work with {used}: {error}. "
                "Download the model and its vocabulary again, from the same place."
            ) from error
        package.write_card(
            folder,
            ImportedSettings(source_language=languages[0], target_language=languages[1]),
            credit=CREDIT,
            terms=TERMS,
        )


def _vocabularies(model: AnyPath, languages: Pair) -> tuple[AnyPath, AnyPath]:
    """Those beside it with its languages in their names. Two directions can share theirs."""
    beside = sorted(entries_of(folder_of(model)), key=_is_unfinished)
    alone = len({_tag(file) for file in beside if is_mozilla_model(file)}) == 1
    tests: list[Callable[[AnyPath], bool]] = [
        lambda file: _tag(file) == _tag(model),
        lambda file: _split(_tag(file)) == languages[::-1] and _kind(file) == "vocab",
        lambda _file: alone,
    ]
    for fits in tests:
        found = {_kind(file): file for file in reversed(beside) if fits(file)}
        if {"srcvocab", "trgvocab"} <= found.keys():
            return found["srcvocab"], found["trgvocab"]
        if "vocab" in found:
            return found["vocab"], found["vocab"]
    tag = _tag(model)
    raise UserError(
        f"{model.name} has no vocabulary beside it. Put vocab.{tag}.spm in the same folder, or "
        f"both srcvocab.{tag}.spm and trgvocab.{tag}.spm."
    )


def _require_sense(engine: Engine, monitor: Monitor) -> None:
    """Refuse another model's vocabulary of the same size. With its own, a model copies numbers."""
    found = engine.decode(_NUMBERS, 1, monitor)
    digits = ("".join(str(unicodedata.decimal(c, "")) for c in best.text) for best, *_ in found)
    if sum(map(str.__contains__, digits, _NUMBERS)) < _MIN_COPIED:
        raise ModelFileError("its vocabulary belongs to another model")


def _part(file: AnyPath, name: str) -> str:
    found = MOZILLA_FILE.fullmatch(file.name)
    return (found[name] or "").lower() if found else ""


def _tag(file: AnyPath) -> str:
    return _part(file, "pair")


def _kind(file: AnyPath) -> str:
    return _part(file, "kind")


def _is_unfinished(file: AnyPath) -> bool:
    return bool(_part(file, "unfinished"))


def _ways(pairs: Sequence[Pair]) -> str:
    return listed((direction(*pair) for pair in pairs), most=8)
