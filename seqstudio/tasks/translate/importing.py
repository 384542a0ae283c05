"""Importing other people's translators: CTranslate2 folders and Argos Translate packages."""

import json
import re
import shutil
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seqstudio.core.errors import MissingSettingsError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, direction, known_code, language_code
from seqstudio.data.translator_files import is_part_of_a_folder, is_translator_package
from seqstudio.models import archive, naming, store
from seqstudio.models.store import CARD_FILE, About, Card, damaged
from seqstudio.models.translation import Engine
from seqstudio.tasks.translate.import_mozilla import (
    MODEL_FILE,
    VOCABULARY_FILES,
    import_mozilla,
    mozilla_models,
)
from seqstudio.tasks.translate.package import Package
from seqstudio.tasks.translate.settings import ImportedSettings

AnyPath = Path | zipfile.Path

# A side's own file comes first, and then those that serve both.
_TOKENIZERS = (
    "{}.spm",
    "{}.model",
    "sentencepiece.model",
    "sentencepiece.bpe.model",
    "spiece.model",
)
_SIDE_TOKENIZERS = {"source": ("src.spm.model", "src.spm"), "target": ("tgt.spm.model", "tgt.spm")}
_RUNTIME_FILE = re.compile(r"model\.bin|config\.json|(shared|source|target)_vocabulary\.(json|txt)")
_PAIR_IN_A_NAME = re.compile(r"(?=(?:^|[-_. ])([a-z]{2,3})[-_]([a-z]{2,3})(?:$|[-_. ]))")


def import_package(
    path: Path, choose_name: Callable[[str], str], languages: Pair, monitor: Monitor
) -> str | None:
    """Copy what translating needs into the library, if it works. `languages` may be empty."""
    if not (path.is_dir() or is_translator_package(path)) or _is_exported_here(path):
        return None
    with _opened(path, monitor) as package:
        if models := mozilla_models(package, path):
            return import_mozilla(package, models, choose_name, languages)
        top = package.root
        root = next((p for p in (top, *top.iterdir()) if (p / "metadata.json").is_file()), top)
        return _import(package.path, root, choose_name, languages, monitor)


def _is_exported_here(path: Path) -> bool:
    """Whether it is a .seqmodel file that was renamed to .zip."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        return False
    with zipfile.ZipFile(path) as zipped:
        return any(name.split("/")[1:] == [CARD_FILE] for name in zipped.namelist())


@contextmanager
def _opened(path: Path, monitor: Monitor) -> Iterator[Package]:
    if path.is_dir() or is_part_of_a_folder(path):
        folder = path if path.is_dir() else path.parent
        yield Package(folder, folder, monitor)
    else:
        with archive.opened(path, "a translator’s package") as zipped:
            yield Package(path, zipfile.Path(zipped), monitor)


def imported_engine(model: store.StoredModel) -> Engine:
    """An imported model, loaded."""
    from seqstudio.models.ctranslate import Runtime
    from seqstudio.models.pretrained_translator import PretrainedEngine, Prompt, Tokenizer

    settings = ImportedSettings.parse(model.card().settings)
    languages = settings.source_language, settings.target_language
    if (model.folder / MODEL_FILE).is_file():
        from seqstudio.models.marian_engine import open_marian

        vocabularies = [model.folder / name for name in VOCABULARY_FILES]
        return open_marian(model.folder / MODEL_FILE, vocabularies, languages)
    try:
        tokenizers = [Tokenizer(model.folder / f"{side}.spm") for side in ("source", "target")]
        runtime = Runtime(model.folder)
    # The two libraries raise no narrower classes.
    except (RuntimeError, ValueError, OSError, MemoryError) as error:
        raise damaged(model.name, "it cannot be loaded as a CTranslate2 translator") from error
    prompt = Prompt(settings.source_prefix, settings.source_suffix, settings.target_prefix)
    return PretrainedEngine(runtime, tokenizers, languages, prompt)


def _import(
    path: Path,
    root: AnyPath,
    choose_name: Callable[[str], str],
    languages: Pair,
    monitor: Monitor,
) -> str:
    files = _needed_files(path.name, root)
    metadata = _json(root / "metadata.json")
    source, target = _languages(path, root, metadata, languages)
    if path.is_dir():
        archive.require_size(path, sum(Path(str(file)).stat().st_size for file in files.values()))
    name = choose_name(
        f"argos-{source}-{target}" if metadata.get("from_code") else path.resolve().name
    )
    with naming.reserved(name) as folder, store.new_folder(folder) as scratch:
        for own_name, file in monitor.track(list(files.items()), "Copying the model"):
            with file.open("rb") as original, (scratch / own_name).open("wb") as copy:
                shutil.copyfileobj(original, copy)
        about = About(
            description=f"Translates {direction(source, target)}.",
            data=f"Imported from {path.name}, and trained elsewhere.",
            terms="As its makers give them.",
        )
        prompt = _prompt_tokens(scratch, (source, target), metadata, languages)
        settings = ImportedSettings(source_language=source, target_language=target, **prompt)
        card = Card(task="translate", settings=settings.model_dump(), scores={}, about=about)
        (scratch / CARD_FILE).write_bytes(card.to_bytes())
        try:
            imported_engine(store.StoredModel(name, scratch)).decode(["Test."], 1, monitor)
        except (RuntimeError, ValueError, IndexError) as error:
            raise UserError(f"{path.name} loads, but cannot translate: {error}") from error
    return name


def _needed_files(name: str, root: AnyPath) -> dict[str, AnyPath]:
    """The files that translating needs, by the names that they get in the library."""
    model = root / "model" if (root / "model" / "model.bin").is_file() else root
    if not (model / "model.bin").is_file():
        raise UserError(
            f"{name} holds no CTranslate2 model (model.bin). Convert a model for CTranslate2 "
            "first, and copy its SentencePiece files beside it."
        )
    files = {file.name: file for file in model.iterdir() if _RUNTIME_FILE.fullmatch(file.name)}
    for side, also in _SIDE_TOKENIZERS.items():
        names = (*also, *(pattern.format(side) for pattern in _TOKENIZERS))
        found = [file for at in (root, model) for each in names if (file := at / each).is_file()]
        if found:
            files[f"{side}.spm"] = found[0]
        elif (root / "bpe.model").is_file():
            raise UserError(
                f"{name} splits words with Moses BPE (bpe.model), which SeqStudio does not read. "
                "Choose a version of the package that has a sentencepiece.model."
            )
        else:
            raise UserError(
                f"{name} has no SentencePiece file. Copy source.spm and target.spm, or "
                "sentencepiece.model, from the original model into it."
            )
    return files


def _languages(path: Path, root: AnyPath, metadata: dict[str, Any], given: Pair) -> Pair:
    tokenizer = _json(root / "tokenizer_config.json")
    named = (tuple(map(known_code, pair)) for pair in _PAIR_IN_A_NAME.findall(path.resolve().name))
    guesses = (
        given,
        (metadata.get("from_code"), metadata.get("to_code")),
        (tokenizer.get("source_lang"), tokenizer.get("target_lang")),
        next(filter(all, named), ("", "")),
    )
    source, target = (
        language_code(str(next(filter(None, side), ""))) for side in zip(*guesses, strict=True)
    )
    if not (source and target):
        question = "Which language does the model translate {}? Give a name or a code.".format
        raise MissingSettingsError(
            f"{path.name} does not say which languages it translates. "
            "Name them with --from and --to.",
            {"source_language": question("from"), "target_language": question("into")},
        )
    return source, target


def _prompt_tokens(
    folder: Path, languages: Pair, metadata: dict[str, Any], given: Pair
) -> dict[str, Any]:
    if metadata.get("from_code"):  # Argos gives a model the bare pieces, and this.
        prefix = str(metadata.get("target_prefix") or "")
        return {"target_prefix": (prefix,) if prefix else ()}
    config, tokens = _json(folder / "config.json"), _tokens(folder)
    end = str(config.get("eos_token", "</s>"))
    # Converted from `transformers`, a model starts with the end token, and its tokenizer would
    # have ended the source. The other converters have CTranslate2 add what is needed.
    needs_end = config.get("decoder_start_token") == end and not config.get("add_source_eos")
    into = _language_token(tokens, ">>{}<<", languages[1], given[1])
    sides = [
        _language_token(tokens, "__{}__", *side)
        or _language_token(tokens, "{}_[A-Z][a-z]{{3}}", *side)
        for side in zip(languages, given, strict=True)
    ]
    return {
        "source_prefix": into or sides[0],
        "source_suffix": (end,) if needs_end else (),
        "target_prefix": sides[1],
    }


def _language_token(tokens: Collection[str], layout: str, code: str, typed: str) -> tuple[str, ...]:
    """The token that names a language to a multilingual model: >>deu<<, __de__ or deu_Latn."""
    pattern = re.compile(layout.format("([a-z]{2,3})"))
    named = [found for token in tokens if (found := pattern.fullmatch(token))]
    exact = [found[0] for found in named if typed in (found[0], found[1])]
    return tuple((exact or [found[0] for found in named if language_code(found[1]) == code])[:1])


def _tokens(folder: Path) -> list[str]:
    return [
        str(token)
        for file in sorted(folder.glob("*_vocabulary.*"))
        for token in (
            _json(file, list)
            if file.suffix == ".json"
            else file.read_text("utf-8", "replace").split("\n")
        )
    ]


def _json(file: AnyPath, kind: type = dict) -> Any:
    try:
        content = json.loads(file.read_bytes()) if file.is_file() else kind()
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, kind):
        raise UserError(f"The model’s {file.name} is damaged. Download the model again.")
    return content
