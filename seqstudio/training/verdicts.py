"""Whether a model is any use, as its task judges its test scores."""

from collections.abc import Mapping
from typing import Any

from seqstudio.models.registry import get_task, is_task
from seqstudio.models.task import Verdict

_UNTESTED = Verdict(None, "Not tested", "With no test score, it is not known to be of use.")


def verdict_on(task: str, scores: Mapping[str, Any]) -> Verdict:
    """The task's verdict on a model's test scores."""
    known = {key: value for key, value in scores.items() if value is not None}
    return (get_task(task).verdict(known) if is_task(task) else None) or _UNTESTED


def warning_for(task: str, scores: Mapping[str, Any]) -> Verdict | None:
    """The verdict on a stored model, if it is one to show wherever the model is chosen."""
    try:
        verdict = verdict_on(task, scores)
    except (KeyError, TypeError):  # An imported card can hold any scores.
        return None
    return verdict if verdict.useful is False else None
