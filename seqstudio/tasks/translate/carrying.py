"""Carrying addresses, numbers and foreign script through a translation unchanged.

Each is swapped for a marker, which the model copies to the right place. Models trained here are
taught these markers.
"""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.data.pairs import Pair


class Markers(NamedTuple):
    names: Sequence[str]
    numbers: Sequence[str]
    """Their own, as “three dogs” and “Tom’s dogs” are not built alike."""


MARKERS = Markers("\ue000\ue001\ue002\ue003", "\ue004\ue005\ue006\ue007")
ALL_MARKERS = "".join(chain(*MARKERS))

VERBATIM = (
    r"(?:https?://|www\.)[^\s<>]*[^\s.,;:!?)\]\"'”“»<>*_]|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
    r"|\b(?:[a-z\d-]{2,40}\.){1,4}(?:com|org|net|io|edu|gov|info|eu|de|fr|uk)\b(?:/[^\s<>]*\w/?)?"
    r"|`[^`]+`|</?[A-Za-z][^<>]{0,200}>|\[\^\w+\]|(?<!\w)[@#][^\W\d]\w+"
    r"|\[![A-Z]+\]|!?\[\[[^\[\]]{1,200}\]\]|<!--.{0,300}?-->|&#?\w{2,8};|<\d[\d:.]{4,12}>"
    r"|\{+[^{}]{1,60}\}+|%\(\w+\)[sd]|(?<!\w)%[sd]\b|\b[^\W_]{1,40}(?:_[^\W_]+)+"
)
"""Addresses, code, tags, footnote marks, handles, placeholders and names with underscores."""
_NUMBER = r"\d+(?:[.,:/-]\d+)*"
# Emoji and other symbols, with the joiners and modifiers that bind them.
_SYMBOLS = r"[\u2190-\u2bff\ufe0f\u200d\ue000-\uf8ff\U0001f000-\U0001faff]+"
_PIECE = re.compile(rf"(?P<fixed>{VERBATIM}|{_SYMBOLS})|(?P<number>{_NUMBER}|[$€£¥])|[^\W\d]+|\S")
_AMOUNT = re.compile(r"[\d.,:/$€£¥ -]+")
_WORD = re.compile(rf"{_NUMBER}|[^\W\d]+")
_PLAIN = str.maketrans("„“”«»‹›‚‘’´–—‐‑−", '"""""""\'\'\'\'-----', "¿¡") | {ord("…"): "..."}

_NAME_SHARE = 0.12
_UNPUNCTUATED_SHARE = 0.06
_LOWER_CASE_SHARE = 0.06


def conceal(
    sentence: str, unseen: Callable[[str], list[str]], markers: Markers, numbers: bool
) -> tuple[str, dict[str, str]] | None:
    """The sentence with markers, and what each stands for. None if there are too few."""
    for letter in unseen(sentence):
        if not unseen(plain := letter.translate(_PLAIN)):
            sentence = sentence.replace(letter, plain)
    foreign = set(unseen(sentence))
    spans: list[list[int]] = []
    for piece in _PIECE.finditer(sentence):
        if piece["fixed"] or (numbers and piece["number"]) or not foreign.isdisjoint(piece[0]):
            if spans and not sentence[spans[-1][1] : piece.start()].strip():
                spans[-1][1] = piece.end()
            else:
                spans.append([piece.start(), piece.end()])
    carried: dict[str, str] = {}
    for start, end in spans:
        kind = markers.numbers if _AMOUNT.fullmatch(sentence, start, end) else markers.names
        # A marker that the sentence itself holds could not be told from ours.
        if not (free := [m for m in kind if m not in carried and m not in sentence]):
            return None
        carried[free[0]] = sentence[start:end]
    for marker, (start, end) in reversed(list(zip(carried, spans, strict=True))):
        sentence = sentence[:start] + marker + sentence[end:]
    return sentence, carried


def reveal(translation: str, carried: Mapping[str, str]) -> str:
    """Put each carried piece back once. One whose marker the model lost goes at the end."""
    waiting = dict(carried)

    def put_back(found: re.Match[str]) -> str:
        piece = waiting.pop(found[2], None)
        return "" if piece is None else found[1] + piece

    revealed = re.sub(f"( ?)({'|'.join([*ALL_MARKERS, *carried])})", put_back, translation).strip()
    return " ".join(filter(None, [revealed, *waiting.values()]))


def lost_numbers(sentence: str, translation: str) -> bool:
    """Separators and leading zeros may change, as they do between languages."""
    digits = re.sub(r"\D", "", translation)
    return any(run.lstrip("0") not in digits for run in re.findall(r"[0-9]+", sentence))


def vary(pairs: Sequence[Pair], seed: int, monitor: Monitor) -> list[Pair]:
    """Teach markers, and text as people type it: in lower case, with no full stop."""
    chance = random.Random(seed).random
    varied = []
    for source, target in monitor.track(pairs, "Preparing the sentences"):
        source, target = _mark_shared(source, target, names=chance() < _NAME_SHARE)
        if chance() < _UNPUNCTUATED_SHARE and source[-1] in ".!?" and target[-1] in ".!?":
            source, target = source[:-1] or source, target[:-1] or target
        varied.append((source.lower() if chance() < _LOWER_CASE_SHARE else source, target))
    return varied


def _mark_shared(source: str, target: str, names: bool) -> Pair:
    if not names and not any(map(str.isdigit, source)):
        return source, target
    in_source, in_target = _WORD.findall(source), _WORD.findall(target)
    shared = [
        word
        for word in in_source
        if (word[0].isdigit() or (names and word[0].isupper()))
        and in_source.count(word) == in_target.count(word) == 1
    ]
    markers = dict(
        zip((word for word in shared if word[0].isdigit()), MARKERS.numbers, strict=False)
    )
    markers |= zip((word for word in shared if word[0].isupper()), MARKERS.names, strict=False)
    source, target = (
        _WORD.sub(lambda word: markers.get(word[0], word[0]), side) for side in (source, target)
    )
    return source, target
