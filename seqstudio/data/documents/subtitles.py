"""SRT, WebVTT and ASS subtitles, translated in place: pysubs2 reads the cues.

Its own writer would drop cue settings, notes and names, so each cue's text is found in the file.
"""

import html
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from seqstudio.core.errors import UserError
from seqstudio.data.documents.document import Document, Piece
from seqstudio.data.documents.inline import find_marks, inside_marks, without_marks
from seqstudio.data.documents.lines import Line, ends_sentence, split_lines
from seqstudio.data.text import has_letter

SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")

_TIMING = r"[ \t]*[\d:]{5,}(?:[.,]\d+)? *--> *\d.*"
_TIMING_LINE = re.compile(f"^{_TIMING}", re.MULTILINE)
_DIALOGUE = r"Dialogue:(?:[^,\n]*,){9}"
_BETWEEN_CUES = re.compile(rf"(\n\s*\n(?:.+\n)?{_TIMING}\n|\n{_DIALOGUE})")
_BLANK_INSIDE_A_CUE = re.compile(rf"\n\s*\n(?!\s*(?:.+\n)?{_TIMING}|\s*\Z|NOTE\b|STYLE\b|REGION\b)")
_END_OF_CUE = re.compile(r"\n[ \t]*\n")
_LINE = re.compile(r"(?:\{[^{}\n]*\}|(?!\\[Nn]).)+|\\[Nn]")
# A dash or a name in capitals opens another speaker's line.
_SPEAKER = re.compile(r"[-–—>♪ ]*(?:(?P<name>[^\W\d][\w .'-]{0,24}): +(?=\S))?")
# These time single words of the source, which the translation does not have.
_WORD_TIME = re.compile(r"<\d[\d:.]+>|\{\\[kK][fo]?\d+\}")
_VTT_SYNTAX = re.compile(
    r"</?(?:[bciuv]|lang|ruby|rt|font)(?:[ .][^<>\n]*)?>|<\d[\d:.]+>|&#?\w+;"
    r"|(?P<stray>[<&]|(?<=--)>)"
)


class _Cue(NamedTuple):
    """The span of a cue's text, and who speaks it."""

    start: int
    end: int
    speaker: str = ""


class SubtitleDocument(Document):
    """Subtitles, in which a sentence can run over lines and cues."""

    def __init__(self, text: str, suffix: str) -> None:
        self.text, self.suffix, self._format = text, suffix, suffix

    def pieces(self, language: str, target: str = "") -> Iterator[Piece]:
        return split_lines(self.text, self._lines(), language, _as_read)

    def render(self, pieces: Sequence[Piece], translations: Sequence[str], language: str) -> bytes:
        text = "".join(map(Piece.filled, pieces, translations))
        emptied = any(
            piece.sentence and len(translation.strip()) <= len(piece.breaks)
            for piece, translation in zip(pieces, translations, strict=True)
        )
        if emptied and self._format in (".srt", ".vtt"):
            text = _BLANK_INSIDE_A_CUE.sub("\n", text)
        return self._encoded(text)

    def plain(self, pieces: Sequence[Piece], translations: Sequence[str]) -> str:
        """What is said, with a line for each cue."""
        text = super().plain(pieces, translations)
        said = (text[cue.start : cue.end] for cue in _cues(text, self._format))
        bare = (without_marks(each, find_marks(each))[0] for each in said)
        return "".join(_as_read(" ".join(re.split(r"\\[Nn]|\n", each))) + "\n" for each in bare)

    def _lines(self) -> Iterator[Line]:
        text, escape = self.text, partial(_escaped, self._format)
        last, last_cue = None, _Cue(0, 0)
        for cue in _cues(text, self._format):
            for found in _LINE.finditer(text, cue.start, cue.end):
                start, end = (found.start() + at for at in inside_marks(found[0]))
                opening = _SPEAKER.match(text, start, end)
                assert opening
                is_name = not opening["name"] or opening["name"].isupper()
                line = Line(opening.end() if is_name else opening.start("name"), end, False, escape)
                if found[0] in ("\\N", "\\n") or not has_letter(text[line.start : end]):
                    continue
                may_continue = line.start == start and cue.speaker == last_cue.speaker
                if last and may_continue and _runs_on(text, last, line, cue is last_cue):
                    line = line._replace(continues=True)
                yield line
                last, last_cue = line, cue


def subtitle_suffix(text: str) -> str:
    """The format of these subtitles, or nothing if the text is something else."""
    opening = text[:5000].lstrip()
    if opening.startswith("[Script Info]"):
        return ".ass" if "v4.00+" in opening.lower() or "[V4 Styles]" not in opening else ".ssa"
    if opening.startswith("WEBVTT"):
        return ".vtt"
    return ".srt" if _TIMING_LINE.search(opening) else ""


def _cues(text: str, suffix: str) -> Iterator[_Cue]:
    return _dialogue(text, suffix) if suffix in (".ass", ".ssa") else _timed_cues(text, suffix)


def _timed_cues(text: str, suffix: str) -> Iterator[_Cue]:
    from pysubs2 import SSAFile

    timings = list(_TIMING_LINE.finditer(text))
    if suffix == ".srt" and timings and has_letter(text[: timings[0].start()]):
        yield _Cue(0, timings[0].start())  # Such as a note that was pasted with them.
    for timing, limit in zip(timings, [*(t.start() for t in timings[1:]), len(text)], strict=False):
        block = text[timing.end() : limit]
        if suffix == ".vtt":
            # Notes and the next cue's name follow a blank line. YouTube opens cues with a space.
            block = block[:2] + _END_OF_CUE.split(block[2:])[0] if block[:2] != "\n\n" else ""
        # A cue at a time, and with no times in it, as pysubs2 takes any two for a new cue.
        source = "00:00:00,000 --> 00:00:00,000" + block.replace(":", ";")
        [event] = SSAFile.from_string(source, "srt", keep_html_tags=True)
        if first := event.text.partition("\\N")[0] or event.text:
            start = timing.end() + block.replace(":", ";").find(first)
            breaks = event.text.count("\\N") - block.count("\\N")
            yield _Cue(start, start + len(event.text) - breaks)


def _dialogue(text: str, suffix: str) -> Iterator[_Cue]:
    from pysubs2 import SSAFile

    events = list(re.finditer(r"^[ \t]*Dialogue:.*\S", text, re.MULTILINE))
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = SSAFile.from_string("\n".join(line[0] for line in events), suffix[1:])
    except (ValueError, IndexError, TypeError) as error:
        raise UserError(f"A Dialogue line of these subtitles is damaged: {error}.") from error
    for line, event in zip(events, parsed, strict=True):
        if not event.is_drawing:
            yield _Cue(line.end() - len(event.text), line.end(), f"{event.style} {event.name}")


def _runs_on(text: str, one: Line, other: Line, in_one_cue: bool) -> bool:
    if ends_sentence(text, one) or text[one.end - 1] in "])":
        return False
    if in_one_cue:
        return True
    is_next = len(_BETWEEN_CUES.findall(text, one.end, other.start)) == 1
    in_lower_case = text[other.start].islower() and ends_sentence(text, other)
    return is_next and (in_lower_case or text[one.end - 1] == ",")


def _as_read(sentence: str) -> str:
    if _WORD_TIME.search(sentence):
        sentence = re.sub(r"</?c(?:\.[^<>]*)?>", "", _WORD_TIME.sub("", sentence))
    sentence = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), sentence)
    return " ".join(sentence.replace("\\h", " ").split())


def _escaped(suffix: str, text: str) -> str:
    """A translation as the text of its cues. A style that runs over two is given to both."""
    parts = _BETWEEN_CUES.split(text)
    marks = [mark for mark in find_marks(text) if mark.is_pair] if len(parts) > 1 else []
    start = 0
    for index, part in enumerate(parts):
        end = start + len(part)
        if index % 2:
            over = [m for m in marks if m.opening[1] <= start and end <= m.closing[0]]
            closing = "".join(text[slice(*mark.closing)] for mark in reversed(over))
            parts[index] = closing + part + "".join(text[slice(*mark.opening)] for mark in over)
        else:
            parts[index] = _as_cue_text(suffix, part)
        start = end
    return "".join(parts)


def _as_cue_text(suffix: str, text: str) -> str:
    lines = list(filter(str.strip, text.splitlines()))
    if suffix == ".srt":
        return "\n".join(lines).replace("-->", "→")
    if suffix == ".vtt":
        return _VTT_SYNTAX.sub(
            lambda s: html.escape(s[0]) if s["stray"] else s[0], "\n".join(lines)
        )
    return "\\N".join(lines)
