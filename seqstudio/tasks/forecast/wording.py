"""Plain words for a calendar's steps and spans, and for the naive rules."""

import numpy as np

from seqstudio.data.tables.calendars import Calendar
from seqstudio.tasks.forecast.planning.periods import step_titles
from seqstudio.tasks.forecast.recurrence import step_days


def step_noun(calendar: Calendar) -> str:
    """What one step is called: "month", or "step" where it has no name of its own."""
    unit = calendar.unit(1)
    return "step" if unit.startswith("×") else unit


def error_title(calendar: Calendar) -> str:
    """The name of the backtest's error: "error on past months"."""
    return f"error on past {step_noun(calendar)}s"


def rule_title(rule: str, calendar: Calendar, season: int) -> str:
    """What a naive rule does: "same as last year". Any other name comes back as it is."""
    if rule not in ("naive", "seasonal naive"):
        return rule
    noun = step_noun(calendar)
    if rule == "seasonal naive" and season > 1:
        days = season * step_days(calendar)
        nouns = (("day", 0.99, 1.45), ("week", 6.9, 7.1), ("year", 360, 370))
        noun = next((name for name, least, most in nouns if least < days < most), "season")
    if noun == "day":
        return "same as yesterday"
    return "same as the last value" if noun == "step" else f"same as last {noun}"


def span_title(calendar: Calendar, start: int, stop: int) -> str:
    """The steps between two positions: "Mar 2026 to Jun 2026"."""
    first, last = step_titles(calendar, np.array([start, stop - 1]))
    return first if stop - start == 1 else f"{first} to {last}"
