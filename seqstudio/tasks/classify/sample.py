"""Example data: messages to a shop, put together from parts."""

import random
from itertools import product
from pathlib import Path

from seqstudio.core.paths import write_text
from seqstudio.data.export import to_csv

SAMPLE_TEXT = "The plot is thin, but the acting is wonderful and I loved the music."

_OPENINGS = ("Hello,", "Hi there!", "Good morning.", "Sorry to bother you, but", "")
_THINGS = ("lamp", "kettle", "blue jacket", "desk chair", "radio", "garden hose")
_MESSAGES = {
    "billing": (
        "I was charged twice for the {}.",
        "can you send me an invoice for the {}?",
        "the price of the {} on my card statement is wrong.",
        "my discount code did not work on the {}.",
    ),
    "delivery": (
        "the {} has not arrived yet.",
        "when will you send the {}?",
        "the courier left my {} at the wrong house.",
        "can I change the address for the {}?",
    ),
    "returns": (
        "the {} arrived broken.",
        "how do I send the {} back?",
        "can I change the {} for another one?",
        "the {} did not work, and I want my money back.",
    ),
}


def write_sample(folder: Path) -> list[Path]:
    rows = []
    for topic, messages in _MESSAGES.items():
        for opening, message, thing in product(_OPENINGS, messages, _THINGS):
            text = message.format(thing)
            opens = opening[-1:] in ("", ".", "!")
            rows.append(
                (f"{opening} {text[0].upper() if opens else text[0]}{text[1:]}".strip(), topic)
            )
    random.Random(0).shuffle(rows)
    file = folder / "shop-messages.csv"
    write_text(file, to_csv([("message", "topic"), *rows]))
    return [file]
