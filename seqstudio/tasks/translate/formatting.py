"""The marks that stand for a Word or HTML sentence's formatting, which corrections are without."""

import re
from bisect import bisect_right
from itertools import accumulate

_TOKEN = re.compile(r"\w+|.", re.DOTALL)


def unformatted(sentence: str, marks: re.Pattern[str] | None) -> str:
    """A sentence as the memory has it."""
    return re.sub(" +", " ", marks.sub("", sentence)).strip() if marks else sentence


def with_marks(text: str, marked: str, marks: re.Pattern[str]) -> str:
    """A text with the marks of its earlier version, each beside the word that took its place."""
    from rapidfuzz.distance import Levenshtein

    if not marks.search(marked):
        return text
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
