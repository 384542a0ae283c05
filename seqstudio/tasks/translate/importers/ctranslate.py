"""Importing the translators that run on CTranslate2: Argos packages, OPUS-MT and converted ones."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.data.languages import Pair, language_code
from seqstudio.data.translator_files import HUB_WEIGHTS, AnyPath, entries_of
from seqstudio.models import store
from seqstudio.models.ctranslate import Runtime, Tokens, read_vocabulary
from seqstudio.models.pretrained_translator import PretrainedEngine, Prompt, T5Engine
from seqstudio.models.subwords import MosesTokenizer, SentencePieceTokenizer, Tokenizer
from seqstudio.tasks.translate.importers.package import Package, new_model
from seqstudio.tasks.translate.importers.prompts import (
    find_languages,
    find_prompt,
    is_t5_prompt,
    require_t5_translates,
)
from seqstudio.tasks.translate.settings import ImportedSettings

_SIDES = ("source", "target")
# A side's own file comes first, and then those that serve both.
_TOKENIZERS = (
    *("{side}.spm", "{side}.model", "{short}.spm.model", "{short}.spm"),
    *("sentencepiece.model", "sentencepiece.bpe.model", "spiece.model", "spm.128k.model"),
    "flores200_sacrebleu_tokenizer_spm.model",
)
_CODES_FILE = "source.bpe"
_RUNTIME_FILE = re.compile(r"model\.bin|config\.json|(shared|source|target)_vocabulary\.(json|txt)")
_SAMPLED_PIECES, _MIN_SHARED = 2000, 0.85


def import_ctranslate(package: Package, choose_name: Callable[[str], str], given: Pair) -> str:
    """Add the package's model, converted if need be, and return its name."""
    write_network = _network_writer(package)
    tokenizer_files = _tokenizer_files(package)
    tags = find_languages(package, given)
    languages = language_code(tags[0]), language_code(tags[1])
    name = choose_name(_usual_name(package, languages, given))
    with new_model(name) as folder:
        try:
            for own_name, file in tokenizer_files.items():
                package.copy(file, folder / own_name)
            write_network(package, folder)
            package.monitor.phase("Checking the model")
            vocabularies = [read_vocabulary(folder, side) for side in _SIDES]
            tokenizers = _tokenizers(folder, vocabularies, languages)
            _require_fit(tokenizers, vocabularies)
            config = package.json(folder / "config.json")
            prompt = find_prompt(package, config, vocabularies[0], tokenizers[0], tags, given)
            _require_it_translates(package, _engine(folder, tokenizers, languages, prompt))
        except ModelFileError as error:
            raise UserError(
                f"{package.name} is damaged: {error}. Download the model again."
            ) from error
        settings = {"source_language": languages[0], "target_language": languages[1]}
        package.write_card(folder, ImportedSettings.parse(settings | prompt._asdict()))
    return name


def open_converted(folder: Path, settings: ImportedSettings) -> PretrainedEngine:
    """The engine for an imported model's folder."""
    languages = settings.source_language, settings.target_language
    vocabularies = [read_vocabulary(folder, side) for side in _SIDES]
    prompt = Prompt(settings.source_prefix, settings.source_suffix, settings.target_prefix)
    return _engine(folder, _tokenizers(folder, vocabularies, languages), languages, prompt)


def _engine(
    folder: Path, tokenizers: Sequence[Tokenizer], languages: Pair, prompt: Prompt
) -> PretrainedEngine:
    try:
        runtime = Runtime(folder)
    # The library raises no narrower classes.
    except (RuntimeError, ValueError, OSError, MemoryError) as error:
        raise ModelFileError("it cannot be loaded as a CTranslate2 translator") from error
    kind = T5Engine if is_t5_prompt(prompt) else PretrainedEngine
    return kind(runtime, tokenizers, languages, prompt)


def _tokenizers(folder: Path, vocabularies: Sequence[Tokens], languages: Pair) -> list[Tokenizer]:
    try:
        if (folder / _CODES_FILE).is_file():
            # Joining a translation's words needs no codes of its own.
            codes, sides = (
                (folder / _CODES_FILE).read_bytes(),
                zip(vocabularies, languages, strict=True),
            )
            return [MosesTokenizer(codes, *side) for side in sides]
        return [
            SentencePieceTokenizer((folder / f"{side}.spm").read_bytes(), vocabulary)
            for side, vocabulary in zip(_SIDES, vocabularies, strict=True)
        ]
    except FileNotFoundError as error:
        raise ModelFileError(f"its {Path(error.filename).name} is missing") from error


def _require_fit(tokenizers: Sequence[Tokenizer], vocabularies: Sequence[Tokens]) -> None:
    """Refuse another model's SentencePiece file, whose pieces would reach the model as unknown."""
    pieces = [each.pieces for each in tokenizers if isinstance(each, SentencePieceTokenizer)]

    def mostly_in(tokens: Tokens, others: set[str]) -> bool:
        # Single letters are in any vocabulary, and the commonest pieces come first.
        words = [each for each in tokens if each.startswith("▁") and each[2:]][:_SAMPLED_PIECES]
        return len(others.intersection(words)) >= _MIN_SHARED * len(words)

    # A vocabulary can join two files' pieces, or keep only those that its training text had.
    for own, vocabulary in zip(pieces, vocabularies, strict=False):
        if not (mostly_in(own, set(vocabulary)) or mostly_in(vocabulary, set(chain(*pieces)))):
            raise ModelFileError("its SentencePiece file belongs to another model")


def _require_it_translates(package: Package, engine: PretrainedEngine) -> None:
    try:
        engine.decode(["Test."], 1, package.monitor)
    except (RuntimeError, ValueError, IndexError) as error:
        raise UserError(f"{package.name} loads, but cannot translate: {error}") from error
    if isinstance(engine, T5Engine):
        require_t5_translates(package.name, engine, package.monitor)


def _usual_name(package: Package, languages: Pair, given: Pair) -> str:
    way, metadata = "-".join(languages), package.metadata()
    if metadata.get("from_code"):
        # Its pb and pt are both Portuguese here.
        is_brazilian = "pb" in (metadata["from_code"], metadata.get("to_code"))
        return f"argos-{way.replace('pt', 'pb') if is_brazilian else way}"
    if (package.root / "decoder.yml").is_file():  # These are named by their date alone.
        return f"opus-mt-{way}"
    # A model for many languages is imported once for each pair.
    return f"{package.name}-{way}" if any(given) and store.exists(package.name) else package.name


def _network_writer(package: Package) -> Callable[[Package, Path], None]:
    """What puts the package's network into a folder, in CTranslate2's format."""
    if (_model_folder(package) / "model.bin").is_file():
        return _copy_network
    from seqstudio.tasks.translate.importers import opus

    if opus.is_marian_model(package.root):
        return opus.convert_marian_model
    kind = package.json(package.root / "config.json").get("model_type")
    if kind == "marian" or (not kind and any((package.root / n).is_file() for n in HUB_WEIGHTS)):
        return opus.convert_hub_model
    if kind:
        raise UserError(
            f"{package.name} is a “{kind}” model. Of the hub’s translators, only OPUS-MT imports "
            "as it is. For M2M-100, NLLB, mBART, MADLAD or T5, download a CTranslate2 version."
        )
    raise UserError(
        f"{package.name} holds no translator: no model of Mozilla’s (model.*.bin), no OPUS-MT "
        "model (config.json or decoder.yml) and no CTranslate2 model (model.bin). Choose the "
        "folder that has those files."
    )


def _model_folder(package: Package) -> AnyPath:
    inner = package.root / "model"
    return inner if (inner / "model.bin").is_file() else package.root


def _copy_network(package: Package, folder: Path) -> None:
    for file in entries_of(_model_folder(package)):
        if _RUNTIME_FILE.fullmatch(file.name):
            package.copy(file, folder / file.name)


def _tokenizer_files(package: Package) -> dict[str, AnyPath]:
    """The files that split text into tokens, by the names that they get in the library."""

    def first(*names: str) -> AnyPath | None:
        files = (at / name for at in (package.root, _model_folder(package)) for name in names)
        return next((file for file in files if file.is_file()), None)

    source, target = (
        first(*(name.format(side=side, short=short) for name in _TOKENIZERS))
        for side, short in zip(_SIDES, ("src", "tgt"), strict=True)
    )
    if source and target:
        return {"source.spm": source, "target.spm": target}
    if codes := first("bpe.model", _CODES_FILE):
        return {_CODES_FILE: codes}
    raise UserError(
        f"{package.name} has no SentencePiece file for each language. Copy source.spm and "
        "target.spm, or sentencepiece.model, from the original model into it."
    )
