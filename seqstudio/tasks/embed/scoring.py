"""Analogy accuracy and similarity correlation, by the conventions of word2vec and gensim."""

from collections.abc import Mapping

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.word_tests import WordTest
from seqstudio.models.spec import Scores
from seqstudio.tasks.embed.space import Space

_COMMONEST_WORDS = 300_000
_QUESTIONS_AT_ONCE = 128
_LEAST_RATINGS = 3


def score(space: Space, test: WordTest, monitor: Monitor) -> Scores:
    """Letter case is ignored, and a question with an unknown word is not asked."""
    words = [word.upper() for word in space.words[:_COMMONEST_WORDS]]
    first = {word: place for place, word in reversed(list(enumerate(words)))}
    if test.ratings:
        return _correlation(space, test, first)
    return _analogies(space, test, first, np.array([first[word] for word in words]), monitor)


def summary(scores: Scores) -> str:
    covered = f"The vocabulary covers {scores['covered']:,} of {scores['questions']:,}"
    if "accuracy" in scores:
        return f"{scores['accuracy']:.1%} of analogies right. {covered} questions."
    return f"Spearman {scores['spearman']:.3f}, Pearson {scores['pearson']:.3f}. {covered} pairs."


def _correlation(space: Space, test: WordTest, first: Mapping[str, int]) -> Scores:
    from scipy import stats

    rows = [
        (first[one.upper()], first[other.upper()], rating)
        for one, other, rating in test.ratings
        if one.upper() in first and other.upper() in first
    ]
    _require_covered(len(rows), len(test.ratings), _LEAST_RATINGS)
    ones, others, ratings = map(list, zip(*rows, strict=True))
    cosines = (space.units(ones) * space.units(others)).sum(axis=1)
    if len(set(ratings)) == 1 or len(set(cosines)) == 1:
        raise UserError("The known pairs are all equally alike, so there is nothing to correlate.")
    return {
        "spearman": float(stats.spearmanr(ratings, cosines).statistic),
        "pearson": float(stats.pearsonr(ratings, cosines).statistic),
        "covered": len(rows),
        "questions": len(test.ratings),
    }


def _analogies(
    space: Space, test: WordTest, first: Mapping[str, int], same_as: np.ndarray, monitor: Monitor
) -> Scores:
    places = np.array([[first.get(w.upper(), -1) for w in each[1:]] for each in test.analogies])
    covered = (places >= 0).all(axis=1)
    _require_covered(int(covered.sum()), len(places), 1)
    asked, candidates = places[covered], space.units(slice(len(same_as)))
    right = np.zeros(len(asked), bool)
    for start in monitor.track(range(0, len(asked), _QUESTIONS_AT_ONCE), "Answering analogies"):
        batch = asked[start : start + _QUESTIONS_AT_ONCE]
        a, b, c = (candidates[batch[:, column]] for column in range(3))
        cosines = (b + c - a) @ candidates.T
        cosines[np.arange(len(batch))[:, None], batch[:, :3]] = -np.inf
        for row, (own, question) in enumerate(zip(cosines, batch, strict=True)):
            answer = own.argmax()
            # The question's own words, in another case, are no answer either.
            while same_as[answer] in question[:3] and own[answer] > -np.inf:
                own[answer] = -np.inf
                answer = own.argmax()
            right[start + row] = same_as[answer] == question[3]
    sections = np.array([each[0] for each in test.analogies])
    return {
        "accuracy": float(right.mean()),
        "covered": len(asked),
        "questions": len(places),
        "sections": {
            name: {
                "right": int(right[sections[covered] == name].sum()),
                "covered": int((sections[covered] == name).sum()),
                "questions": int((sections == name).sum()),
            }
            for name in dict.fromkeys(sections.tolist())
        },
    }


def _require_covered(covered: int, questions: int, least: int) -> None:
    if covered < least:
        raise UserError(
            f"The vocabulary covers {covered} of the {questions:,} questions, which is too few to "
            "score. Use a test in the language and subject of the vectors."
        )
