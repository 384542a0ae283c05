"""An engine that only shouts, so that a test can see exactly what was translated."""

from itertools import chain

from seqstudio.core.jobs import Monitor
from seqstudio.data.documents.reader import render_as
from seqstudio.models.translation import TAUGHT_PLACEHOLDERS, Engine, Hypothesis
from seqstudio.tasks.translate.segments import Translation
from seqstudio.tasks.translate.translator import Translator


class Shouter(Engine):
    reads_numbers, max_tokens = True, 30
    placeholders = TAUGHT_PLACEHOLDERS

    def __init__(self, source="en", target="de"):
        self.source, self.target, self.seen = source, target, []

    def unseen(self, text):
        return [c for c in dict.fromkeys(text) if ord(c) > 255 and not "\ue000" <= c <= "\ue007"]

    def count_tokens(self, sentence):
        return len(sentence.split())

    def decode(self, sentences, beam, monitor):
        self.seen += sentences
        return [[Hypothesis(sentence.upper())] for sentence in sentences]


def sentences(document, *languages):
    pieces = list(document.pieces(*(languages or ["en"])))
    assert "".join(piece.text for piece in pieces) == document.text
    return [piece.sentence for piece in pieces if piece.sentence]


def shouted(document, engine=None, known=None, suffix=""):
    """The file that the document becomes. `known` gives translations of some sentences."""
    engine = engine or Shouter()
    known = {sentence: Translation(text) for sentence, text in (known or {}).items()}
    segments = list(chain.from_iterable(Translator([engine]).stream(document, known, Monitor())))
    pieces, texts = [s.piece for s in segments], [s.translation.text for s in segments]
    return render_as(suffix or document.suffix, document, pieces, texts, engine.target)


def typed(document, text, language="de"):
    """The file that the document becomes if someone types this for every sentence."""
    pieces = list(document.pieces("en", language))
    return document.render(pieces, [text if piece.sentence else "" for piece in pieces], language)
