"""Fitting what the user has typed to the sentences and formatting marks that it replaces."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel, Levenshtein

# Against a similarity of 0 to 100: for each old sentence that gets no new one, or a second.
_UNEVEN_COST = 20
_MAX_COMPARISONS = 10_000
_TOKEN = re.compile(r"\w+|.", re.DOTALL)


def align(new: Sequence[str], old: Sequence[str]) -> list[int]:
    """For each new sentence, the index of the old one that it stands for. They keep their order."""
    if len(new) * len(old) <= _MAX_COMPARISONS:
        return _best_alignment(new, old)
    places: list[int] = []
    done = 0
    # In a long text, only what lies between the unchanged sentences is compared.
    for start, old_start, size in Indel.editops(new, old).as_matching_blocks():
        changed, replaced = new[len(places) : start], old[done:old_start]
        if not replaced:
            places += [max(done - 1, 0)] * len(changed)
        elif len(changed) * len(replaced) <= _MAX_COMPARISONS:
            places += (done + index for index in _best_alignment(changed, replaced))
        else:
            places += (done + i * len(replaced) // len(changed) for i in range(len(changed)))
        done = old_start + size
        places += range(old_start, done)
    return places


def _best_alignment(new: Sequence[str], old: Sequence[str]) -> list[int]:
    # By the last old sentence that it has used: the best alignment so far, with its score.
    best: dict[int, tuple[float, list[int]]] = {-1: (0, [])}
    for sentence in new:
        ahead: dict[int, tuple[float, list[int]]] = {}
        moved_on = best.get(-1, (float("-inf"), []))
        for index, other in enumerate(old):
            stayed = best.get(index, (float("-inf"), []))
            score, places = max(moved_on, (stayed[0] - _UNEVEN_COST, stayed[1]), key=_score)
            ahead[index] = score + fuzz.ratio(sentence, other), [*places, index]
            moved_on = max(stayed, (moved_on[0] - _UNEVEN_COST, moved_on[1]), key=_score)
        best = ahead
    return max(best.values(), key=_score)[1]


def _score(alignment: tuple[float, list[int]]) -> float:
    return alignment[0]


def with_marks(text: str, marked: str, marks: re.Pattern[str]) -> str:
    """A text with the marks of its earlier version, each beside the word that took its place."""
    old, new = _TOKEN.findall(marks.sub("", marked)), _TOKEN.findall(text)
    old_starts, starts = ([0, *accumulate(map(len, tokens))] for tokens in (old, new))
    # For each boundary between old tokens, the first and last places that it could now have.
    earliest, latest = {0: 0}, {len(old): len(text)}
    for step in Levenshtein.opcodes(old, new):
        for index in range(step.src_start, step.src_end):
            place = min(step.dest_start + index - step.src_start, step.dest_end)
            latest[index] = starts[place]
            earliest[index + 1] = starts[min(place + 1, step.dest_end)]
    parts, done, hidden = [], 0, 0
    for mark in marks.finditer(marked):
        at, hidden = mark.start() - hidden, hidden + len(mark[0])
        token = bisect_right(old_starts, at) - 1
        opens = not (mark[0].startswith("</") or mark[0].endswith("/>"))
        # A pair that was emptied takes in what is typed in its place.
        if marked.startswith("</", mark.end()) and opens:
            place = earliest[token]
        elif marked.endswith(mark[0].replace("</", "<"), 0, mark.start()) or opens:
            place = latest[token]
        else:
            place = earliest[token]
        if inside := at - old_starts[token]:
            place = min(latest[token] + inside, earliest[token + 1])
        parts += [text[done : (place := max(place, done))], mark[0]]
        done = place
    return "".join(parts) + text[done:]
