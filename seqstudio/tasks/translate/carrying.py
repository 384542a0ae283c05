"""Carrying addresses, numbers and foreign script through a translation unchanged.

Each is swapped for a marker, which the model has been taught to put in the right place.
"""

import random
import re
from collections.abc import Callable, Sequence

from seqstudio.core.jobs import Monitor
from seqstudio.readers.pairs import Pair

MARKERS = "\ue000\ue001\ue002\ue003"

_ADDRESS = r"(?:https?://|www\.)\S*[^\s.,;:!?)\]\"'”“»]|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
_NUMBER = r"\d+(?:[.,:/-]\d+)*"
# Currency signs, emoji and other symbols, with the joiners and modifiers that bind them.
_SYMBOLS = r"[$€£¥\u2190-\u2bff\ufe0f\u200d\ue000-\uf8ff\U0001f000-\U0001faff]+"
_PIECE = re.compile(rf"(?P<fixed>{_ADDRESS}|{_NUMBER}|{_SYMBOLS})|[^\W\d]+|\S")
_WORD = re.compile(rf"{_NUMBER}|[^\W\d]+")
_MARKER = re.compile(f" ?[{MARKERS}]")
_PLAIN = str.maketrans("„“”«»‚‘’–—", '"""""\'\'\'--')

_NAME_SHARE = 0.12
_UNPUNCTUATED_SHARE = 0.06
_LOWER_CASE_SHARE = 0.06


def conceal(sentence: str, unseen: Callable[[str], list[str]]) -> tuple[str, list[str]]:
    """The sentence with markers, and what each stands for. There may be too few markers."""
    for letter in unseen(sentence):
        if not unseen(plain := letter.translate(_PLAIN)):
            sentence = sentence.replace(letter, plain)
    spans: list[list[int]] = []
    for piece in _PIECE.finditer(sentence):
        if piece["fixed"] or unseen(piece[0]):
            if spans and not sentence[spans[-1][1] : piece.start()].strip():
                spans[-1][1] = piece.end()
            else:
                spans.append([piece.start(), piece.end()])
    carried = [sentence[start:end] for start, end in spans]
    for marker, (start, end) in reversed(list(zip(MARKERS, spans, strict=False))):
        sentence = sentence[:start] + marker + sentence[end:]
    return sentence, carried


def reveal(translation: str, carried: Sequence[str]) -> str:
    """Put each carried piece back once. One whose marker the model lost goes at the end."""
    waiting = dict(zip(MARKERS, carried, strict=False))

    def put_back(found: re.Match[str]) -> str:
        piece = waiting.pop(found[0][-1], None)
        return "" if piece is None else found[0][:-1] + piece

    revealed = _MARKER.sub(put_back, translation).strip()
    return " ".join(filter(None, [revealed, *waiting.values()]))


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
    markers = dict(zip(shared, MARKERS, strict=False))
    source, target = (
        _WORD.sub(lambda word: markers.get(word[0], word[0]), side) for side in (source, target)
    )
    return source, target
