"""Whether a model is any use: its test scores against its task's baseline, in plain words."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from seqstudio.models.task import CLEAR_GAIN, Verdict, compare_with_baseline

Scores = Mapping[str, Any]

# How often luck alone may pass for skill.
_SIGNIFICANCE = 0.05
_ENOUGH_EXAMPLES, _ENOUGH_PHOTOS = 30, 5
_CLEAR_F1_GAIN, _CLEAR_LOG_LOSS_GAIN = 0.1, 0.1
# Unrelated sentences in the right language reach a chrF of about 20, and next to no BLEU.
_LEAST_CHRF, _LEAST_BLEU = 25, 10
_LEAST_CIDER, _CLEAR_CIDER_RATIO = 0.1, 1.5
_LEAST_CONTEXT_ACCURACY = 0.55


_UNTESTED = Verdict(None, "Not tested", "With no test score, it is not known to be of use.")
_TOO_FEW = "Too little test data to tell"


def verdict_on(task: str, scores: Scores) -> Verdict:
    known = {key: value for key, value in scores.items() if value is not None}
    needed, judge = _JUDGES.get(task, ((), None))
    return judge(known) if judge and known.keys() >= set(needed) else _UNTESTED


def warning_for(task: str, scores: Scores) -> Verdict | None:
    """The verdict on a stored model, if it is one to show wherever the model is chosen."""
    try:
        verdict = verdict_on(task, scores)
    except (KeyError, TypeError):  # An imported card can hold any scores.
        return None
    return verdict if verdict.useful is False else None


def _forecast(scores: Scores) -> Verdict:
    # MASE, where there is one, keeps a large series from drowning out the others.
    key = "mase" if "mase" in scores else "mae"
    rules = {"naive": "the last value", "seasonal_naive": "the last season"}
    rule = min(rules, key=lambda each: scores[f"{each}_{key}"])
    own, baseline = scores[key], scores[f"{rule}_{key}"]
    if not baseline:
        reason = f"Repeating {rules[rule]} makes no error at all."
    else:
        ratio = own / baseline
        share = f"{ratio:,.1f} times" if ratio >= 2 else f"{ratio:.0%} of"
        reason = f"Its error is {share} that of repeating {rules[rule]}."
    verdict = compare_with_baseline(own, baseline, "a simple rule", reason)
    if (wins := scores.get(f"wins_over_{rule}")) is None:
        return verdict
    count = f"on {wins:,.0f} of {scores['series']:,.0f} series"
    if wins and not verdict.useful:
        # One series can decide the mean, so the count leads.
        overall = f"Averaged over all of them, it is {verdict.heading.lower()}. {reason}"
        most = 2 * wins > scores["series"]
        heading = f"Beats a simple rule {count}" if most else f"Beats a simple rule only {count}"
        return Verdict(None if most else False, heading, overall)
    return replace(verdict, reason=f"{reason} It wins {count}.")


def _generate(scores: Scores) -> Verdict:
    own, rival = scores["loss_per_character"], "a simple rule"
    baseline, how = scores["ngram_loss_per_character"], "counting which letters follow which"
    if (untouched := scores.get("untouched_loss_per_character", math.inf)) < baseline:
        baseline, rival, how = untouched, "the model it began from", "SmolLM2 with no training"
    reason = f"Its loss on new text is {own:.2f} a character, against {baseline:.2f} for {how}."
    return compare_with_baseline(own, baseline, rival, reason)


def _classify(scores: Scores) -> Verdict:
    own, baseline, count = scores["accuracy"], scores["baseline_accuracy"], int(scores["examples"])
    right = round(own * count)
    reason = (
        f"It got {right:,} of {count:,} test examples right. Always giving the commonest answer "
        f"gets {round(baseline * count):,}."
    )
    if not right:
        return Verdict(False, "No use", f"{reason} Check that the labels were read as you meant.")
    if own > baseline and _chance_of_at_least(right, count, baseline) < _SIGNIFICANCE:
        return Verdict(True, "Beats guessing", reason)
    # Where one class is nearly all, finding the others hardly shows in accuracy.
    if (
        count >= _ENOUGH_EXAMPLES
        and scores["f1"] > scores["baseline_f1"] + _CLEAR_F1_GAIN
        and scores["log_loss"] < scores["baseline_log_loss"] * (1 - _CLEAR_LOG_LOSS_GAIN)
    ):
        return Verdict(True, "Beats guessing on the rarer classes", reason)
    if count < _ENOUGH_EXAMPLES and (own > baseline or right == count):
        return Verdict(None, _TOO_FEW, reason)
    is_worse = 1 - _chance_of_at_least(right + 1, count, baseline) < _SIGNIFICANCE
    return Verdict(False, f"{'Worse' if is_worse else 'No better'} than guessing", reason)


def _chance_of_at_least(right: int, count: int, share: float) -> float:
    """The binomial tail: how often a guesser who gets `share` right would do as well."""
    if not 0 < share < 1:
        return float(right <= share * count)

    # Not SciPy's, as the lists of models would wait for its import on the window's thread.
    def log_chance(hits: int) -> float:
        ways = math.lgamma(count + 1) - math.lgamma(hits + 1) - math.lgamma(count - hits + 1)
        return ways + hits * math.log(share) + (count - hits) * math.log1p(-share)

    return sum(math.exp(log_chance(hits)) for hits in range(right, count + 1))


def _translate(scores: Scores) -> Verdict:
    own = scores["chrf"]
    reason = f"Its likeness to the test translations is {own:.0f} out of 100 (chrF)"
    if own < _LEAST_CHRF and scores["bleu"] < _LEAST_BLEU:
        return Verdict(False, "No use as a translator", f"{reason}. Unrelated text can do as well.")
    if (copied := scores.get("copy_chrf")) is None:
        return Verdict(True, "Better than chance", f"{reason}.")
    against_copy = f"{reason}, against {copied:.0f} for leaving the text as it is."
    if own <= copied * (1 + CLEAR_GAIN):
        return Verdict(False, "No better than leaving the text as it is", against_copy)
    if (untouched := scores.get("untouched_chrf")) is None:
        return Verdict(True, "Beats leaving the text as it is", against_copy)
    rival = "the model it began from"
    reason += (
        f", against {untouched:.0f} for {rival}. Only sentences like yours were tested. On others "
        "it can be much worse than that model, and can put in names from your data."
    )
    if own > untouched * (1 + CLEAR_GAIN):
        return Verdict(True, f"Beats {rival}, on sentences like yours", reason)
    is_worse = own < untouched * (1 - CLEAR_GAIN)
    return Verdict(False, f"{'Worse' if is_worse else 'No better'} than {rival}", reason)


def _caption(scores: Scores) -> Verdict:
    own, shuffled = scores["cider"], scores.get("shuffled_cider")
    reason = f"Its captions’ likeness to the test captions is {own:.2f} (CIDEr)"
    reason += "." if shuffled is None else f", and {shuffled:.2f} when put on the wrong photos."
    if scores["photos"] < _ENOUGH_PHOTOS:
        return Verdict(None, _TOO_FEW, f"It takes at least {_ENOUGH_PHOTOS} test photos.")
    if own < _LEAST_CIDER or own < _CLEAR_CIDER_RATIO * (shuffled or 0):
        return Verdict(False, "No better than chance", reason)
    if shuffled is None:
        return Verdict(None, "Not compared with chance", f"{reason} Run it again to compare.")
    return Verdict(True, "Better than chance", reason)


def _embed(scores: Scores) -> Verdict:
    own = scores["context_accuracy"]
    reason = (
        f"It tells a word’s real neighbour from a random word {own:.0%} of the time. Chance is 50%."
    )
    useful = own >= _LEAST_CONTEXT_ACCURACY
    return Verdict(useful, "Better than chance" if useful else "No better than chance", reason)


# For each task, the scores without which nothing can be said, and what says it.
_JUDGES: dict[str, tuple[tuple[str, ...], Callable[[Scores], Verdict]]] = {
    "forecast": (("mae", "naive_mae"), _forecast),
    "generate": (("loss_per_character", "ngram_loss_per_character"), _generate),
    "classify": (("accuracy", "baseline_accuracy"), _classify),
    "translate": (("chrf", "bleu"), _translate),
    "caption": (("cider", "photos"), _caption),
    "embed": (("context_accuracy",), _embed),
}
