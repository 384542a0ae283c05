"""What every format of document shares: its pieces, and the interface that writes them back."""

import codecs
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import sentencex

from seqstudio.data.text import has_letter

EMOJI_CODE = r"(?<![\w:]):(?:[a-z][a-z\d_+-]{0,40}|[+-]1|100):(?![\w])"
VERBATIM = (
    r"(?:https?://|www\.)[^\s<>]*[^\s.,;:!?)\]\"'”“»<>*_]|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
    r"|\b(?:[a-z\d-]{2,40}\.){1,4}(?:com|org|net|io|edu|gov|info|eu|de|fr|uk)\b(?:/[^\s<>]*\w/?)?"
    r"|``.{1,300}?``|`[^`]+`|<(?:code|kbd|samp|var)\b.{0,300}?</(?:code|kbd|samp|var)>"
    r"|</?[A-Za-z][^<>]{0,600}>|\[\^[\w-]+\]|(?<!\w)[@#][^\W\d]\w+"
    r"|\[![A-Z]+\]|!?\[\[[^\[\]]{1,200}\]\]|<!--.{0,300}?-->|&#?\w{2,8};|<\d[\d:.]{4,12}>"
    r"|\$\$.{1,300}?\$\$|(?<![\w\\$%])\$(?![\s{]|\d[\d.,]*\s+[^\W\d]{2})[^$]{1,300}(?<![\s\\(])\$(?!\w)"
    r"|\\\(.{1,300}?\\\)|\$?\{+[^{}]{1,120}\}+|(?<![\w$])\$[A-Za-z_]\w+"
    r"|(?<!\d)%(?:\(\w+\)|\d\$)?[-+#0]?\d{0,2}(?:\.\d+)?(?:ll?|z)?[sdiufgxcr@](?![a-z]{2})"
    r"|(?<![\w%])%[1-9n](?![\w.,]?\d|\w)|\b[^\W_]{1,40}(?:_[^\W_]+)+|_{4,}|\.{5,}"
    rf"|{EMOJI_CODE}"
)
"""Addresses, code, tags, maths, footnote marks, handles, placeholders, blanks and emoji codes."""

_VERBATIM = re.compile(VERBATIM)
_MAY_BE_VERBATIM = re.compile(r"[:@`<\[#&$\\{%_]|\.[\w.]")
_EDGE = re.compile(r"[\s*\u2190-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]*")
# At the start of a line, what follows these spaces would open a list, a heading or a quotation.
_SPACE = re.compile(r" (?![-+*#]+ |>|\d+[.)] )")
# Abbreviations of letters and addresses that the segmenter lacks, and that end no sentence.
_ABBREVIATIONS = (
    "Exm[ao]s?|Ilm[ao]s?|Excm[ao]|Sr(?:a|ta)?s?|Dra|Dña|Arq|Eng|Prof|Profa|Lic|Av|Avda|Avv|Ing|Dott"
    "|Egr|Gent|Spett|Sig|Mme|Mlle|[Bb]d|[Dd]hr|[Mm]evr|Hr|Fr|Dipl|Sz|[Uu]l|Nr|Tel|Pça|ул|просп"
)
_RUNS_ON = re.compile(
    rf"\b(?:{_ABBREVIATIONS})\.\s*\0|\w\.\0[a-zà-ÿºª°]|(?<![\w'’])[A-Z][a-z]{{0,2}}\.\s*\0\s*[a-z]"
)
"""Where a full stop ends nothing, in a text that has \\0 at the cut."""
_WRITTEN_NUMBER = re.compile(r"\d[.,]\d")
_SAMPLE_CHARACTERS = 5000


@dataclass(frozen=True, slots=True)
class Piece:
    """A part of the source. Joined in order, pieces give it back."""

    text: str
    sentence: str = ""
    """What there is to translate, on one line. Empty for layout, which stays as it is."""
    breaks: tuple[tuple[float, str], ...] = ()
    """The line breaks inside the sentence: how far along each comes, and its text."""
    escape: Callable[[str], str] = field(default=str, compare=False)
    """Makes any text valid in its place in the file."""
    unspaced: bool = False
    """Whether the next sentence follows with no space, as in Chinese."""

    def filled(self, translation: str) -> str:
        """What takes its place: the translation, with line breaks as far along as they were."""
        if not self.sentence:
            return self.text
        text = self._broken(translation) if self.breaks else translation
        return self.escape(text) + self.space_after(translation)

    def space_after(self, translation: str) -> str:
        """The space that the translation needs and the source did without."""
        last = translation[-1:].strip()
        return (
            " " if self.unspaced and last and unicodedata.east_asian_width(last) not in "WF" else ""
        )

    def _broken(self, translation: str) -> str:
        solid = _masked(translation, lambda found: "X" + "\0" * (len(found[0]) - 1))
        gaps = [gap.span() for gap in _SPACE.finditer(solid)]
        if len(gaps) < len(self.breaks):
            # Too few words, or a script without spaces. An empty line would end a subtitle.
            gaps = [(at, at + (c == " ")) for at, c in enumerate(solid) if at and c != "\0"]
        parts, done = [], 0
        for index, (share, text) in enumerate(self.breaks):
            spare = len(self.breaks) - index - 1
            ahead = [gap for gap in gaps if gap[0] > done]
            start, end = min(
                ahead[: max(len(ahead) - spare, 1)],
                key=lambda gap: _break_cost(translation, gap[0], share),
                default=(len(translation),) * 2,
            )
            parts += [translation[done:start], text]
            done = end
        return "".join(parts) + translation[done:]


class Document(ABC):
    """A text in some format."""

    text: str
    """What a person reads of it."""
    suffix: str
    """That of the format which `render` writes."""
    editable: bool = True
    """Whether `text` is all of it, so that an edit of that is a document of the same format."""
    marks: re.Pattern[str] | None = None
    """The marks in its sentences that stand for styles and objects, and are no part of the text."""
    line_end: str = "\n"
    has_byte_order_mark: bool = False

    @abstractmethod
    def pieces(self, language: str, target: str = "") -> Iterator[Piece]:
        """Its sentences and the layout between them. Joined in order, they give `text`."""

    def render(self, pieces: Sequence[Piece], translations: Sequence[str], language: str) -> bytes:
        """The file in `language`, given a translation for each piece. Layout has an empty one."""
        return self._encoded("".join(map(Piece.filled, pieces, translations)))

    def plain(self, pieces: Sequence[Piece], translations: Sequence[str]) -> str:
        """Its translation as plain text."""
        return "".join(map(Piece.filled, pieces, translations))

    def prose(self, language: str = "", target: str = "") -> str:
        """Its first sentences without what lies between them, to tell their language by."""
        sample = ""
        for piece in self.pieces(language, target):
            if piece.sentence:
                sample += without_verbatim(piece.sentence) + "\n"
            if len(sample) > _SAMPLE_CHARACTERS:
                break
        return sample

    def _encoded(self, text: str) -> bytes:
        """Text as UTF-8, with the line ends and the byte-order mark of the source."""
        mark = codecs.BOM_UTF8 if self.has_byte_order_mark else b""
        return mark + text.replace("\n", self.line_end).encode(errors="replace")


def without_verbatim(text: str) -> str:
    """The text without its addresses, code and the like."""
    return _masked(text, lambda _found: "")


def _masked(text: str, mask: Callable[[re.Match[str]], str]) -> str:
    # Most sentences hold none of these signs, and the whole pattern is slow.
    return _VERBATIM.sub(mask, text) if _MAY_BE_VERBATIM.search(text) else text


def needs_translating(text: str) -> bool:
    """Whether it has words, or a number whose separators another language would misread."""
    return has_letter(text) or bool(_WRITTEN_NUMBER.search(text))


def sentence_spans(text: str, language: str) -> Iterator[tuple[int, int]]:
    """Where the sentences of one line are, without the spaces and symbols round them."""
    for start, end in pairwise([0, *_sentence_ends(text, language), len(text)]):
        start += _edge_length(text[start:end])
        end -= _edge_length(text[start:end][::-1])
        if needs_translating(text[start:end]):
            yield start, end


def _sentence_ends(line: str, language: str) -> Iterator[int]:
    """Where the segmenter cuts. It is not trusted to keep every character."""
    # The marks inside an address or a piece of code end no sentence.
    searched, line = 0, _masked(line, lambda found: "X" * len(found[0]))
    code = language.partition("-")[0] or "en"
    for sentence in sentencex.segment(code, line.encode(errors="replace").decode()):
        if (found := line.find(sentence, searched)) >= 0:
            searched = found + len(sentence)
            around = f"{line[max(searched - 12, 0) : searched]}\0{line[searched : searched + 3]}"
            if not _RUNS_ON.search(around):
                yield searched


def _edge_length(text: str) -> int:
    found = _EDGE.match(text)
    return found.end() if found else 0


def _break_cost(text: str, offset: int, share: float) -> float:
    """How far a break is from `share` of the way along. One after a comma is worth a detour."""
    distance = abs(offset - share * len(text))
    return distance - 6 if text[offset - 1] in ",;" else distance
