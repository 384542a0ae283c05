"""The captioner that prompts a vision-language model, and its styles."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Self, get_args

from PIL.Image import Image

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.models.answers import Answer, Prompt, VisionLanguageModel
from seqstudio.models.checkpoint import Checkpoint
from seqstudio.tasks.caption.captioner import Captioner, Description, Draft
from seqstudio.tasks.caption.picture_kinds import PictureKind, picture_kind
from seqstudio.tasks.caption.plain_pictures import is_featureless, plain_colour
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.words import COLOURS, FUNCTION_WORDS, NUMBERS, word_set

ALT_TEXT_LIMIT = 125

# A weak sign: docs/benchmarks.md has how many wrong and right captions it marks.
_LEAST_PROBABILITY = 0.2
_WORD = re.compile(r"[^\W\d][\w'-]*")
# A doubt about one of these is a choice between ways to say the same.
_FILLER = word_set("""
    likely possibly probably appears seems featuring features showing shows displaying depicting
    including taken going looking located placed situated surrounded view close-up scene image photo
""")
_UNJUDGED = FUNCTION_WORDS | COLOURS | NUMBERS | _FILLER
_UNREADABLE = "It cannot read small text, so anything that it says of the contents is a guess."
_NONE = Description(
    caption="Nothing was recognised.", doubt="The model gave no answer.", recognised=False
)
_EMPTY = "The picture shows next to nothing, so its subject may be invented."
# Left to begin by itself, it often names a watermark or the weather, and not the subject.
_PHOTO_SHOWS = "This photo shows"
# What the question calls each kind of picture, and how the answer begins.
_KINDS: dict[PictureKind, tuple[str, str]] = {
    "photo": ("photo", _PHOTO_SHOWS),
    "screenshot": ("screenshot", "A screenshot of"),
    "page": ("document", "A scanned page of"),
}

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


class PromptedCaptioner(Captioner):
    """A captioner that has styles. `family` names its `VisionLanguageModel` as `module:Class`."""

    def __init__(self, family: str, checkpoint: Checkpoint, monitor: Monitor) -> None:
        self.network: VisionLanguageModel = resolve_name(family)(checkpoint, monitor)
        self.side = self.network.side

    def describe_many(
        self, photos: Iterable[tuple[Path, Image]], request: CaptionRequest, monitor: Monitor
    ) -> Iterator[Description]:
        """The first comes alone, so that it comes soon. The rest are decoded in batches."""
        pictures, size = (_Picture.of(*each, self.side) for each in photos), 1
        while batch := list(islice(pictures, size)):
            yield from self._describe_batch(batch, STYLES[request.style], monitor)
            size = self.network.batch_size

    def _describe_batch(
        self, batch: Sequence["_Picture"], style: "Style", monitor: Monitor
    ) -> list[Description]:
        made = {
            each: Description(caption=f"A plain {each.colour} background.")
            for each in batch
            if each.colour
        }
        for kind in get_args(PictureKind):
            if alike := [each for each in batch if each.kind == kind and not each.colour]:
                answers = self._answers(alike, style, style.prompt(kind), monitor)
                for picture, answer in zip(alike, answers, strict=True):
                    caption = style.caption(answer.text)
                    doubt = picture.doubt or doubt_of(answer, caption)
                    said_any = answer.text != answer.opening
                    made[picture] = Description(caption=caption, doubt=doubt) if said_any else _NONE
        return [made[each] for each in batch]

    def _answers(
        self, pictures: Sequence["_Picture"], style: "Style", prompt: Prompt, monitor: Monitor
    ) -> list[Answer]:
        def is_enough(index: int, answer: Answer) -> bool:
            if not (enough := style.is_enough(answer.text)):
                monitor.report(Partial(Draft(pictures[index].path, _without_opening(answer.text))))
            return enough

        encoded = self.network.encode([each.image for each in pictures], monitor)
        return self.network.answer(encoded, prompt, is_enough, monitor)


@dataclass(frozen=True, eq=False)
class _Picture:
    """A picture, with what can be told of it without the network."""

    path: Path
    image: Image
    kind: PictureKind
    colour: str
    """Its only colour, if it is blank."""
    doubt: str

    @classmethod
    def of(cls, path: Path, photo: Image, side: int) -> Self:
        # A batch of large scans would fill the memory.
        factor = max(photo.width // (3 * side), 1), max(photo.height // (3 * side), 1)
        kind, image = picture_kind(photo), photo.reduce(factor)
        doubt = _UNREADABLE if kind != "photo" else _EMPTY if is_featureless(image) else ""
        return cls(path, image, kind, plain_colour(image), doubt)


def doubt_of(answer: Answer, caption: str) -> str:
    """Why the caption that was made of an answer may be wrong, or nothing.

    It goes by the weakest content word of the first sentence, which names the subject.
    """
    words = _WORD.finditer((_sentences(answer.text) or [answer.text])[0])
    kept = set(_WORD.findall(caption.lower())) - _UNJUDGED
    scored = [(answer.probability(*m.span()), m[0]) for m in words if m[0].lower() in kept]
    probability, word = min(scored, default=(1, ""))
    return f"It was unsure of “{word}”." if probability < _LEAST_PROBABILITY else ""


@dataclass(frozen=True)
class Style:
    """The question that asks for a kind of caption, and how its answer is ended."""

    question: str
    """With {} for the kind of picture."""
    max_tokens: int
    is_enough: Callable[[str], bool]
    finish: Callable[[str], str]

    def prompt(self, kind: PictureKind) -> Prompt:
        noun, opening = _KINDS[kind]
        return Prompt(self.question.format(noun), self.max_tokens, opening)

    def caption(self, text: str) -> str:
        """The caption that an answer makes. A photo is not called one."""
        return self.finish(_without_opening(text))


def _without_opening(text: str) -> str:
    text = text.removeprefix(_PHOTO_SHOWS).lstrip()
    return text[:1].upper() + text[1:]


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


_ONE_SENTENCE = "Write a short one-sentence caption for this {}."

STYLES = {
    "short": Style(_ONE_SENTENCE, 64, _is_past_a_sentence, _first_sentence),
    "detailed": Style("Describe this {} in detail.", 200, _has_strayed, _whole_sentences),
    # Asked for alt text by name, it writes fragments.
    "alt-text": Style(_ONE_SENTENCE, 64, _is_past_a_sentence, alt_text),
}
