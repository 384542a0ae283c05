"""Keywords for a photo, from the words of its caption."""

from seqstudio.tasks.caption.matching import STOP_WORDS
from seqstudio.tasks.caption.words import singular, split_words


def suggest_keywords(caption: str) -> tuple[str, ...]:
    """The things, places and activities that a caption names."""
    words = (singular(word) for word in split_words(caption) if word not in STOP_WORDS)
    return tuple(dict.fromkeys(word for word in words if len(word) > 2))[:8]
