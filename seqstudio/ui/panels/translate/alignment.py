"""Fitting what the user has typed to the sentences that it replaces."""

from collections.abc import Sequence

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

# Against a similarity of 0 to 100: for each old sentence that gets no new one, or a second.
_UNEVEN_COST = 20
_MAX_COMPARISONS = 10_000
# Of the runs of three letters that two sentences share, from 0 to 1.
_MIN_LIKENESS, _MIN_LEAD = 0.3, 0.15
_MAX_MOVE = 8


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


def origins(new: Sequence[str], old: Sequence[str]) -> list[tuple[int, bool]]:
    """For each of as many new sentences as old, the old one that it stands for, and if clearly so.

    Sentences keep their places unless they have clearly moved, or made way for one that has.
    """
    theirs, clear = list(map(_trigrams, old)), dict[int, tuple[float, int]]()
    for place, own in enumerate(map(_trigrams, new)):
        near = range(max(place - _MAX_MOVE, 0), min(place + _MAX_MOVE + 1, len(old)))
        scores = {i: 2 * len(own & theirs[i]) / (len(own) + len(theirs[i]) or 1) for i in near}
        best = max(near, key=lambda index: (scores[index], index == place))
        score = scores.pop(best)
        leads = best == place or score - max(scores.values()) >= _MIN_LEAD
        if leads and score >= _MIN_LIKENESS and score > clear.get(best, (0, 0))[0]:
            clear[best] = score, place
    found = {place: index for index, (_, place) in clear.items()}
    spare = iter(sorted(found.keys() - clear.keys()))
    return [
        (found[place], True)
        if place in found
        else (next(spare) if place in clear else place, False)
        for place in range(len(new))
    ]


def is_reordered(new: Sequence[str], old: Sequence[str]) -> bool:
    """Whether there are as many sentences as before, and some have changed places."""
    if len(new) != len(old):
        return False
    order = [index for index, is_clear in origins(new, old) if is_clear]
    return order != sorted(order)


def _trigrams(text: str) -> set[str]:
    padded = f" {text.strip().casefold()} "
    return {padded[start : start + 3] for start in range(len(padded) - 2)}
