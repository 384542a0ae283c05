"""A sentence that comes back in its own language is never passed off as a translation."""

from itertools import chain

from hypothesis import given
from hypothesis import strategies as st

from seqstudio.__main__ import main
from seqstudio.core.jobs import Monitor, Notice
from seqstudio.models.seq2seq import TrainedEngine
from seqstudio.tasks.translate.translator import Translator
from tests.tasks.test_translate_documents import Shouter


def mute_for(word):
    return Shouter(lambda text: [""] if word in text else [text])


def segments(engines, text, monitor=None):
    chunks = Translator(engines).stream(text, {}, monitor or Monitor())
    return [each for each in chain.from_iterable(chunks) if each.piece.sentence]


@given(st.lists(st.lists(st.sampled_from(["good", "day,", "12", "mute"]), max_size=45), max_size=4))
def test_exactly_the_sentences_with_source_words_left_are_marked(lines):
    text = "\n\n".join(" ".join(["Well", *words]) + "." for words in lines)
    for segment in segments([mute_for("MUTE")], text):
        assert bool(segment.problem) == ("mute" in segment.translation)


def test_the_notice_gives_the_place_and_the_cause(monitor):
    text = "Fine.\n\nA mute one.\nПривет мир.\nhttps://example.com/a\n1, 2, 3"
    found = segments([mute_for("MUTE")], text, monitor)
    assert [each.text for each in found if each.problem] == ["A mute one.", "Привет мир."]
    *_, silent, unreadable = (each.text for each in monitor.of(Notice))
    assert all(part in silent for part in ("no output", "“A mute one.” (line 3)"))
    assert all(part in unreadable for part in ("cannot read", "(line 4)"))


def test_a_failure_on_either_side_of_english_is_marked():
    first, second = segments([mute_for("ONE"), mute_for("TWO")], "Number one.\n\nNumber two.")
    assert (first.text, bool(first.problem)) == ("Number one.", True)
    assert second.problem


def test_the_terminal_says_so_when_translating_and_scoring(hub, write, capsys, monkeypatch):
    monkeypatch.setattr(TrainedEngine, "decode", lambda _, sentences, *__: [[""]] * len(sentences))
    pairs = write(
        "p.tsv", "German\tEnglish\nIch bin eulenmüde.\tI am as tired as an owl.\nDanke!\tThanks!"
    )
    for words in (["translate", "Ich bin eulenmüde."], ["evaluate", "tatoeba-de-en", str(pairs)]):
        main(words)
        assert (
            "untranslated (the model gave no output): “Ich bin eulenmüde.”"
            in capsys.readouterr().err
        )
