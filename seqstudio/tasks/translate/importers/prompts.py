"""What an imported model translates, and what it must be told with each sentence."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seqstudio.core.errors import MissingSettingsError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, direction, known_code, language_code
from seqstudio.models.pretrained_translator import Prompt, t5_prompt
from seqstudio.models.subwords import Tokenizer
from seqstudio.models.translation import Engine
from seqstudio.tasks.translate.importers.language_tokens import (
    MADLAD,
    MBART,
    LanguageTokens,
    bare_tag,
    is_one_language,
    language_tokens,
    standard_tag,
)
from seqstudio.tasks.translate.importers.package import Package, language_questions

_PAIR_IN_A_NAME = re.compile(r"(?=(?:^|[-_. ])([a-z]{2,3})[-_]([a-z]{2,3})(?:$|[-_. ]))")
_OPUS_NAME = re.compile(r"opus[-_]mt(?:-tc(?:-bible)?-(?:big|base))?[-_]([\w+]+)-([\w+]+)")
_PAIR_IN_A_LINK = re.compile(r"(?:OPUS|Tatoeba)-MT-models/([\w+]+)-([\w+]+)/")
# Only T5 has these, which it was pretrained to fill in.
_SENTINEL = re.compile(r"▁?<extra_id_\d+>")
# The languages that T5's vocabulary can spell: a sentence in each, with a word that it must have.
_T5_TESTS = {
    "en": ("The house is very small.", "house"),
    "de": ("Das Haus ist sehr klein.", "Haus"),
    "fr": ("La maison est très petite.", "maison"),
    "es": ("La casa es muy pequeña.", "muy"),
    "pt": ("A casa é muito pequena.", "muito"),
    "it": ("La casa è molto piccola.", "molto"),
    "ro": ("Casa este foarte mică.", "foarte"),
}


def find_languages(package: Package, given: Pair) -> Pair:
    """The source and target as the user or else the package names them, scripts included."""
    guesses = [(bare_tag(given[0]), bare_tag(given[1])), *_named_languages(package)]
    source, target = (next(filter(None, side), "") for side in zip(*guesses, strict=True))
    package.require_languages((source, target), given)
    return source, target


def find_prompt(
    package: Package,
    config: Mapping[str, Any],
    vocabulary: Sequence[str],
    tokenizer: Tokenizer,
    languages: Pair,
    given: Pair,
) -> Prompt:
    """The tokens that the model needs, by its CTranslate2 `config` and its source `vocabulary`."""
    metadata = package.metadata()
    if metadata.get("from_code") and metadata.get("target_prefix"):
        return Prompt(target_prefix=[str(metadata["target_prefix"])])
    tokens, end = language_tokens(vocabulary), str(config.get("eos_token", "</s>"))
    # Converted from `transformers`, a model starts with another token than <s>, and its tokenizer
    # would have ended the source. The other converters have CTranslate2 add what is needed.
    start = config.get("decoder_start_token", "<s>")
    is_ended = start == "<s>" or config.get("add_source_eos") or metadata.get("from_code")
    suffix = [] if is_ended else [end]
    if tokens is None:
        if not any(map(_SENTINEL.fullmatch, vocabulary[-200:])):
            return Prompt(source_suffix=suffix)
        codes = language_code(languages[0]), language_code(languages[1])
        if not set(codes) <= _T5_TESTS.keys():
            raise _unknown_instruction(package.name, codes)
        return t5_prompt(tokenizer, codes)
    *source, target = _chosen_tokens(tokens, languages, given)
    if tokens.family == MADLAD:  # Its token is typed into the text, and so follows a space mark.
        typed = tokenizer.encode(target)
        return Prompt(typed if target in typed else [target], suffix)
    if not source or "small100" in package.name.lower():
        return Prompt([target], suffix)
    if tokens.family == MBART and start is None:  # The first mBART, for 25 languages.
        return Prompt([], [*suffix, *source], [target])
    return Prompt(source, suffix, [target])


def is_t5_prompt(prompt: Prompt) -> bool:
    """Whether it is T5's instruction."""
    return "▁translate" in prompt.source_prefix


def require_t5_translates(name: str, engine: Engine, monitor: Monitor) -> None:
    """Refuse a T5 that was trained for other languages, or to another instruction."""
    [[best]] = engine.decode([_T5_TESTS[engine.source][0]], 1, monitor)
    if _T5_TESTS[engine.target][1] not in best.text:
        raise _unknown_instruction(name, (engine.source, engine.target))


def _unknown_instruction(name: str, languages: Pair) -> UserError:
    return UserError(
        f"{name} is a T5 model that does not translate {direction(*languages)} when it is asked "
        "in T5’s usual words. Name the languages that it was trained for, or import an OPUS-MT "
        "model for these."
    )


def _chosen_tokens(tokens: LanguageTokens, languages: Pair, given: Pair) -> list[str]:
    """The source's token if the family has one, and the target's. Where in doubt, it asks."""
    sides = (0, 1) if tokens.family.names_source else (1,)
    fitting = {side: tokens.fitting(languages[side]) for side in sides}
    doubts = {side: tokens.question(languages[side]) for side in sides if len(fitting[side]) != 1}
    if doubts:
        options = " and ".join(("--from", "--to")[side] for side in doubts)
        raise MissingSettingsError(
            f"{' '.join(dict.fromkeys(doubts.values()))} Name one with {options}.",
            language_questions(doubts, given),
        )
    return [tokens.by_tag[tag] for [tag] in fitting.values()]


def _named_languages(package: Package) -> Iterator[Pair]:
    """Each place where the package names its languages, the surest first. A group is left empty."""
    metadata = package.metadata()
    source, target = (str(metadata.get(f"{side}_code") or "") for side in ("from", "to"))
    yield standard_tag(source), standard_tag(target)
    tokenizer, readme = package.json(package.root / "tokenizer_config.json"), package.readme()
    listed_sides = (
        re.search(rf"^\* {side} language\(s\): *(\S+)\s*$", readme, re.MULTILINE)
        for side in ("source", "target")
    )
    named = [
        [str(tokenizer.get(f"{side}_lang") or "") for side in ("source", "target")],
        [found[1] if found else "" for found in listed_sides],
        *_OPUS_NAME.findall(package.name),
        *_PAIR_IN_A_LINK.findall(readme)[:1],
    ]
    for pair in named:
        source, target = (tag if is_one_language(tag) else "" for tag in pair)
        yield source, target
    # The mt in opus-mt is not Maltese.
    pairs = _PAIR_IN_A_NAME.findall(re.sub(r"(?<=opus)[-_]mt|^mt[-_]", "", package.name))
    yield from (pair for pair in pairs if all(map(known_code, pair)))
