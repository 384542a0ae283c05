"""The captioner that prompts a vision-language model, and its styles."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

from PIL.Image import Image

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.models.downloads import Download
from seqstudio.tasks.caption.captioner import Captioner, Description, Draft
from seqstudio.tasks.caption.settings import CaptionRequest

ALT_TEXT_LIMIT = 125

_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:St|Mr|Ms|Dr|Mt|No|vs|Jr))(?<!\bMrs)[.!?][\"”)]?(?=\s)"
)
_LIST_OR_HEADING = re.compile(r"\n\s*[#*\d-]")
_PICTURE = r"(?:image|photo|photograph|picture|pic)"
_PREAMBLE = re.compile(
    rf"^(?:in th(?:is|e) {_PICTURE},? (?:(?:we|i|you) can see |there (?:is|are) )?"
    rf"|th(?:is|e) {_PICTURE} (?:shows|depicts|features|displays|captures|contains|is of|is) )",
    re.IGNORECASE,
)
# Only as an opening: a mug with a picture of a cat is no cat.
_PICTURE_OF = re.compile(
    r"^(?:(?:this|there|it) is )?(?:(?:an?|the|this) )?"
    rf"(?:black and white |(?:[\w-]+,? ){{0,2}})(?<!\ba )(?<!\ban )(?<!\bthe ){_PICTURE} of "
    rf"|^(?:(?:this|there|it) is )?(?:an?|the) {_PICTURE} of ",
    re.IGNORECASE,
)
# Where a sentence can end and still stand, the cleanest first.
_BREAKS = (
    r"[;:]| (?:while|which|such as|but|where|and (?:an?|the|there|it|he|she|they))\b"
    r"|, (?:with|\w+ing)\b",
    r" (?:with|against|near|next to|in front of|behind|on|in|at|under|by|from)\b",
    r",",
    r" ",
)
_DANGLING = re.compile(
    r"(?:[\s,;:-]+(?:an?|the|and|or|of|to|is|are|with|that|in|on|at)\b)*[\s,;:-]*$", re.IGNORECASE
)


class VisionLanguageModel(Protocol):
    """A pretrained family that answers questions about a photo."""

    side: int

    def answers(self, photo: Image, question: str, monitor: Monitor) -> Iterator[str]: ...


class PromptedCaptioner(Captioner):
    """A captioner that has styles. `family` names its `VisionLanguageModel` as `module:Class`."""

    def __init__(self, family: str, files: Sequence[Download], monitor: Monitor) -> None:
        self.network: VisionLanguageModel = resolve_name(family)(files, monitor)
        self.side = self.network.side

    def describe(
        self, path: Path, photo: Image, request: CaptionRequest, monitor: Monitor
    ) -> Description:
        style, text = STYLES[request.style], ""
        for text in islice(self.network.answers(photo, style.question, monitor), style.max_tokens):
            if style.is_enough(text):
                break
            monitor.report(Partial(Draft(path, text)))
        return Description(caption=style.finish(text))


@dataclass(frozen=True)
class Style:
    """The question that asks for a kind of caption, and how its answer is ended."""

    question: str
    max_tokens: int
    is_enough: Callable[[str], bool]
    finish: Callable[[str], str]


def _sentences(text: str) -> list[str]:
    """The finished sentences of a text."""
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(text + " "))]
    return [text[start:end] for start, end in pairwise(ends)]


def alt_text(text: str) -> str:
    """One sentence within the limit. A screen reader has already said that it is an image."""
    sentence = _PICTURE_OF.sub("", _PREAMBLE.sub("", _first_sentence(text)))
    sentence = re.sub(r"\b(a)n(?= image of )", r"\1", sentence, flags=re.IGNORECASE)
    sentence = re.sub(r"image(?=s? of\b)", "picture", sentence, flags=re.IGNORECASE)
    sentence = re.sub(r"[.!? ]+([\"”)]?)$", r"\1", sentence)
    if len(sentence) >= ALT_TEXT_LIMIT:
        room = range(ALT_TEXT_LIMIT // 3, ALT_TEXT_LIMIT)
        cuts = (
            [m.start() for m in re.finditer(at, sentence) if m.start() in room] for at in _BREAKS
        )
        cut = max(next(filter(None, cuts), [ALT_TEXT_LIMIT - 1]))
        sentence = _DANGLING.sub("", sentence[:cut])
    return f"{sentence[:1].upper()[:1]}{sentence[1:]}."


def _first_sentence(text: str) -> str:
    return " ".join((_sentences(text) or [text])[0].split())


def _is_past_a_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text))


def _has_strayed(text: str) -> bool:
    said = [sentence.strip() for sentence in _sentences(text)]
    return len(set(said)) < len(said) or bool(_LIST_OR_HEADING.search(text))


def _whole_sentences(text: str) -> str:
    prose = _LIST_OR_HEADING.split(text)[0]
    said = {sentence.strip(): sentence for sentence in _sentences(prose)}
    return "".join(said.values()).strip() or text


_ONE_SENTENCE = "Write a short one-sentence caption for this photo."

STYLES = {
    "short": Style(_ONE_SENTENCE, 64, _is_past_a_sentence, _first_sentence),
    "detailed": Style("Describe this photo in detail.", 200, _has_strayed, _whole_sentences),
    # Asked for alt text by name, it writes fragments.
    "alt-text": Style(_ONE_SENTENCE, 64, _is_past_a_sentence, alt_text),
}
