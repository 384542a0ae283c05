"""What a translator's scores mean, in plain words: on the user's pairs, and on general text."""

from collections.abc import Mapping
from typing import Any

from seqstudio.core.wording import counted
from seqstudio.models.task import CLEAR_GAIN, Verdict

_ENOUGH_SENTENCES = 10
# Unrelated sentences in the right language reach a chrF of about 20, and next to no BLEU.
_MIN_CHRF, _MIN_BLEU = 25, 10
# On a hundred sentences, a smaller loss can be chance.
_MAX_GENERAL_LOSS = 2.0
# A made-up sentence has no one right reading, so it shifts more easily.
_MIN_AGREEMENT, _MIN_ASSEMBLED_AGREEMENT = 88, 75
_RIVAL = "the model it began from"
_GENERAL_TEXTS = {
    "earlier": "held-out sentences of its first data",
    "translated": "machine-translated general sentences",
    "assembled": "made-up sentences",
}


def verdict(scores: Mapping[str, Any]) -> Verdict | None:
    """The verdict on a translator's test scores, or None if there are too few."""
    found = _on_test_part(scores) or _on_training_part(scores)
    if not found:
        return None
    if found.useful and (tested := few_sentences(scores)):
        reason = f"The test had only {tested}. {found.reason}"
        found = Verdict(None, "Too little test data to tell", reason)
    if "general_agreement" not in scores:
        return found
    reason = f"{found.reason} {_on_general_text(scores)}"
    if has_forgotten(scores):
        advice = "Use it only for text like yours, or train again with a lower learning rate."
        return Verdict(False, "It has forgotten some of what it knew", f"{reason} {advice}")
    return Verdict(found.useful, found.heading, reason)


def has_forgotten(scores: Mapping[str, Any]) -> bool:
    """Whether a fine-tuned model is clearly further from right on general text than its base."""
    if "untouched_general_chrf" in scores:
        return scores["untouched_general_chrf"] - scores["general_chrf"] > _MAX_GENERAL_LOSS
    is_assembled = scores.get("general_origin") == "assembled"
    least = _MIN_ASSEMBLED_AGREEMENT if is_assembled else _MIN_AGREEMENT
    return scores.get("general_agreement", least) < least


def general_score(scores: Mapping[str, Any]) -> str:
    """The score on general text in a phrase, if there is one."""
    if (chrf := scores.get("general_chrf")) is not None:
        return f"chrF {chrf:.1f} on general text"
    if (agreement := scores.get("general_agreement")) is not None:
        return f"{agreement:.0f}% as before on general text"
    return ""


def few_sentences(scores: Mapping[str, Any]) -> str:
    """The size of the test in words, if it is too small to trust; otherwise nothing."""
    count = scores.get("sentences")
    return (
        counted(count, "sentence") if isinstance(count, int) and count < _ENOUGH_SENTENCES else ""
    )


def _on_test_part(scores: Mapping[str, Any]) -> Verdict | None:
    if not {"chrf", "bleu"} <= scores.keys():
        return None
    own = scores["chrf"]
    reason = f"Its likeness to the test translations is {own:.0f} out of 100"
    reason += "" if "general_agreement" in scores else " (chrF)"
    if own < _MIN_CHRF and scores["bleu"] < _MIN_BLEU:
        reason += ". Unrelated text can do as well."
        return Verdict(False, "No use as a translator", reason)
    if (copied := scores.get("copy_chrf")) is None:
        return Verdict(True, "Better than chance", f"{reason}.")
    against_copy = f"{reason}, against {copied:.0f} for leaving the text as it is."
    if own <= copied * (1 + CLEAR_GAIN):
        return Verdict(False, "No better than leaving the text as it is", against_copy)
    if (untouched := scores.get("untouched_chrf")) is None:
        return Verdict(True, "Beats leaving the text as it is", against_copy)
    reason += f", against {untouched:.0f} for {_RIVAL}."
    if "general_agreement" not in scores:
        reason += (
            " Only sentences like yours were tested. On others it can be much worse than that "
            "model, and can put in names from your data."
        )
    if own > untouched * (1 + CLEAR_GAIN):
        return Verdict(True, f"Beats {_RIVAL}, on sentences like yours", reason)
    is_worse = own < untouched * (1 - CLEAR_GAIN)
    return Verdict(False, f"{'Worse' if is_worse else 'No better'} than {_RIVAL}", reason)


def _on_training_part(scores: Mapping[str, Any]) -> Verdict | None:
    if "trained_chrf" not in scores:
        return None
    own, untouched = scores["trained_chrf"], scores["untouched_trained_chrf"]
    reason = (
        f"Its likeness to your translations went from {untouched:.0f} to {own:.0f} out of 100. "
        "It practised on all of them, so that is no test of new sentences like yours."
    )
    if own > untouched:
        return Verdict(None, "Closer to your translations", reason)
    return Verdict(False, f"No closer to your translations than {_RIVAL}", reason)


def _on_general_text(scores: Mapping[str, Any]) -> str:
    kind = _GENERAL_TEXTS.get(scores.get("general_origin", ""), "general sentences")
    text = f"{scores['general_sentences']:,.0f} {kind}"
    if "general_chrf" in scores:
        before, after = scores["untouched_general_chrf"], scores["general_chrf"]
        return f"On {text} it scores {after:.1f}, against {before:.1f} before."
    return (
        f"On {text} its wording is {scores['general_agreement']:.0f}% as it was, which shows how "
        "much changed, and not whether for the better."
    )
