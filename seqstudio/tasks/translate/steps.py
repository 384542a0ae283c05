"""Sentences through one step or a chain of them, choosing among each step's engines."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import language_name
from seqstudio.data.text import tidy
from seqstudio.models.translation import Engine
from seqstudio.tasks.translate.doubts.checks import Verdict, judge
from seqstudio.tasks.translate.masking import Terms
from seqstudio.tasks.translate.sentences import translate_sentences

Step = Sequence[Engine]
"""Engines for one direction. A later one gets the sentences that those before it doubt."""

_MIN_GAIN = 0.3
"""By how much a later engine must lower the risk."""


class Attempt(NamedTuple):
    """What one engine made of a sentence, the best first."""

    engine: Engine
    texts: Sequence[str]
    verdict: Verdict


class Result(NamedTuple):
    """The attempts at a sentence in the last step that it reached, the chosen one first."""

    attempts: Sequence[Attempt]
    doubt: str

    @property
    def text(self) -> str:
        return self.attempts[0].texts[0]

    @property
    def texts(self) -> list[str]:
        """Every candidate, with the engines taking turns."""
        turns = zip_longest(*(attempt.texts for attempt in self.attempts))
        return list(dict.fromkeys(filter(None, chain.from_iterable(turns))))


def translate_steps(
    steps: Sequence[Step],
    sentences: Sequence[str],
    beam: int,
    glossary: Mapping[str, str],
    monitor: Monitor,
    ask_all: bool = False,
) -> list[Result]:
    """The result for each sentence. With `ask_all`, every engine of the last step tries each."""
    finder = Terms(glossary, (steps[0][0].source, steps[0][0].target))
    terms = [_forced_terms(tidy(sentence), finder) for sentence in sentences]
    ask_all_at = len(steps) - 1 if ask_all else -1
    results = _run_step(steps[0], sentences, terms, glossary, beam, monitor, ask_all_at == 0)
    # The first step has written the final form of each term, which must then stay as it is.
    names = [{target: target for target in own.values()} for own in terms]
    for number, step in enumerate(steps[1:], start=1):
        for protected, rows in _by_protected_names(results, names).items():
            # One that never reached the next language is left in its own.
            rows = [r for r in rows if not (results[r].doubt and results[r].text == sentences[r])]
            texts, own = [results[row].text for row in rows], [names[row] for row in rows]
            kept = {name: name for name in protected}
            onward = _run_step(step, texts, own, kept, beam, monitor, ask_all_at == number)
            for row, result in zip(rows, onward, strict=True):
                before = results[row].doubt
                before = before and f"on the way into {language_name(step[0].source)}, {before}"
                results[row] = result._replace(
                    doubt="; ".join(filter(None, (before, result.doubt)))
                )
    return results


def _run_step(
    step: Step,
    sentences: Sequence[str],
    terms: Sequence[Mapping[str, str]],
    glossary: Mapping[str, str],
    beam: int,
    monitor: Monitor,
    ask_all: bool,
) -> list[Result]:
    attempts: list[list[Attempt]] = [[] for _ in sentences]
    rows = list(range(len(sentences)))
    for engine in step:
        found = translate_sentences(engine, [sentences[r] for r in rows], beam, monitor, glossary)
        for row, candidates in zip(rows, found, strict=True):
            monitor.check()
            verdict = judge(engine, sentences[row], candidates, terms[row])
            own = attempts[row]
            wins = bool(own) and _is_better(verdict, own[0].verdict)
            own.insert(0 if wins else len(own), Attempt(engine, candidates.texts, verdict))
        rows = [row for row in rows if ask_all or attempts[row][0].verdict.reason]
    return [Result(own, own[0].verdict.reason) for own in attempts]


def _is_better(new: Verdict, old: Verdict) -> bool:
    return bool(old.reason) and new.risk < old.risk - _MIN_GAIN


def _forced_terms(sentence: str, terms: Terms) -> dict[str, str]:
    return {sentence[span.start : span.end]: span.output for span, _ in terms.find(sentence)}


def _by_protected_names(
    results: Sequence[Result], names: Sequence[Mapping[str, str]]
) -> dict[frozenset[str], list[int]]:
    """The rows in as few groups as possible, each with the names to protect in it.

    The German “Gift”, forced in one sentence, must not shield the English word in another.
    """
    every = frozenset(chain.from_iterable(names))
    groups = defaultdict(list)
    for row, (result, own) in enumerate(zip(results, names, strict=True)):
        folded = result.text.casefold()
        groups[every - {n for n in every if n not in own and n.casefold() in folded}].append(row)
    return groups
