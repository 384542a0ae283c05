"""Edits in the real text boxes, on a translation whose every sentence is known."""

import re
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QInputMethodEvent
from PySide6.QtWidgets import QApplication

from seqstudio.data.documents.reader import text_document
from seqstudio.tasks.translate.drafts import Draft, DraftStore
from seqstudio.tasks.translate.formatting import with_marks
from seqstudio.tasks.translate.memory import CorrectionStore, adapted, corrections_for
from seqstudio.tasks.translate.segments import Segment, Translation
from seqstudio.ui.panels.translate.alignment import align, origins
from seqstudio.ui.panels.translate.job import RowMaker, Rows
from seqstudio.ui.panels.translate.panes import Panes
from seqstudio.ui.widgets.basics import span, text_of

DE_EN = "de", "en"
DOG, CAT, RAIN = "Der Hund schläft.", "Die Katze isst 😀 Fisch.", "Morgen regnet es wieder."
MODEL = {
    DOG: "The hound sleeps.",
    CAT: "The cat eats 😀 fish.",
    RAIN: "Tomorrow it rains again.",
    "Neu hier.": "New here.",
}
SOURCE = f"{DOG} {CAT}\n\n{RAIN}"
CTRL = Qt.KeyboardModifier.ControlModifier


class Desk:
    def __init__(self, qtbot, drafts, memory):
        self.qtbot, self.parent = qtbot, QObject()
        self.panes = Panes(self.parent, drafts, memory)
        self.box, self.draft = self.panes.target, drafts.add(Draft(SOURCE, DE_EN))

    def translate(self, text=SOURCE, model=MODEL, size=99, editable=True):
        document, corrections = text_document(text), corrections_for(*DE_EN)
        document.editable = editable
        self.panes.source.load(text, True)
        self.panes.expect_job()
        self.panes.begin(self.draft, document, DE_EN, corrections)
        maker = RowMaker(corrections, document.marks)
        pieces = document.pieces("de")
        rows = [maker.make(Segment(p, Translation(model.get(p.sentence, "")))) for p in pieces]
        for start in range(0, len(rows), size):
            self.panes.add(Rows(rows[start : start + size], start + size >= len(rows)))
        while self.panes.busy:
            QApplication.processEvents()

    def select(self, words):
        self.box.setTextCursor(self.box.document().find(words))

    def type(self, text):
        self.qtbot.keyClicks(self.box, text)

    def key(self, key, modifier=Qt.KeyboardModifier.NoModifier, times=1):
        for _ in range(times):
            self.qtbot.keyClick(self.box, key, modifier)

    def enter(self, text, pasted):
        if pasted:
            QApplication.clipboard().setText(text)
            self.box.paste()
        else:
            self.type(text)

    @property
    def doubts(self):
        return [doubt for row in self.panes.bitext.rows if (doubt := self.panes.doubt(row))]

    @property
    def text(self):
        assert text_of(self.box) == "".join(row.text for row in self.panes.bitext.rows)
        return text_of(self.box)


@pytest.fixture
def desk(qtbot):
    with closing(DraftStore()) as drafts, closing(CorrectionStore()) as memory:
        made = Desk(qtbot, drafts, memory)
        made.translate()
        yield made


def test_typing_corrects_one_sentence_and_undo_outlasts_a_new_model(desk):
    desk.select("hound")
    desk.type("old dog")
    assert corrections_for(*DE_EN) == {DOG: "The old dog sleeps."}
    other = {sentence: text.upper() for sentence, text in MODEL.items()}
    desk.translate(f"Neu hier. {SOURCE}", other, size=2)
    assert desk.text.startswith("NEW HERE. The old dog sleeps. THE CAT")
    while desk.box.can_undo:
        desk.key(Qt.Key.Key_Z, CTRL)
    assert (corrections_for(*DE_EN), desk.text[:27]) == ({}, "NEW HERE. THE HOUND SLEEPS.")
    while desk.box.can_redo:
        desk.box.redo()
    assert corrections_for(*DE_EN) == {DOG: "The old dog sleeps."}


def test_typing_goes_on_undisturbed_while_new_rows_arrive(desk):
    letters = iter("big dog")

    def type_one():
        desk.panes.changed.disconnect(type_one)
        desk.type(next(letters, ""))
        desk.panes.changed.connect(type_one)

    desk.select("cat")
    desk.panes.changed.connect(type_one)
    desk.translate(f"Neu hier. {SOURCE}", {key: text.upper() for key, text in MODEL.items()}, 1)
    desk.panes.changed.disconnect(type_one)
    assert desk.text == (
        "NEW HERE. THE HOUND SLEEPS. The big dog eats 😀 fish.\n\nTOMORROW IT RAINS AGAIN."
    )


def test_an_edit_that_is_typed_away_again_is_no_correction(desk):
    desk.select("sleeps")
    desk.key(Qt.Key.Key_Right)
    desk.type("x")
    desk.key(Qt.Key.Key_Backspace)
    desk.key(Qt.Key.Key_Right)
    desk.key(Qt.Key.Key_Return)
    assert desk.text.startswith("The hound sleeps.\n The cat")
    assert corrections_for(*DE_EN) == {}
    desk.translate()
    assert desk.text.startswith("The hound sleeps.\n The cat")


def test_typing_over_everything_gives_each_sentence_its_own(desk):
    desk.box.selectAll()
    desk.type("The hound is asleep. The cat is eating fish.")
    desk.key(Qt.Key.Key_Return)
    desk.type("It will rain again tomorrow.")
    assert desk.text.endswith("asleep. The cat is eating fish.\nIt will rain again tomorrow.")
    assert corrections_for(*DE_EN) == {
        DOG: "The hound is asleep.",
        CAT: "The cat is eating fish.",
        RAIN: "It will rain again tomorrow.",
    }


def test_a_pasted_revision_corrects_only_what_differs(desk):
    revised = "Our dog sleeps. Our dog snores. The cat eats 😀 fish.\n\nTomorrow it pours again!"
    QApplication.clipboard().setText(revised)
    desk.box.selectAll()
    desk.box.paste()
    assert desk.text == revised
    assert corrections_for(*DE_EN) == {RAIN: "Tomorrow it pours again!"}


def test_an_edit_across_two_sentences_is_for_this_text_only(desk):
    desk.select("sleeps. The")
    desk.type("naps, and the")
    assert desk.text.startswith("The hound naps, and the cat eats")
    assert corrections_for(*DE_EN) == {}
    desk.translate()
    assert desk.text.startswith("The hound naps, and the cat eats")


GREETING = {"Sehr geehrte!": "He is an example.", "Frau Margarida Coelho,": "Lady Coelho,"}
SHOP = {
    "Der Laden ist sonntags zu.": "The store closes on Sunday.",
    "Der Preis ist 300 Euro.": "The price is 300 euros.",
    "Wir liefern nicht.": "We don't make deliveries.",
}


@pytest.mark.parametrize("way", ["paste", "type", "backspace", "delete afterwards"])
def test_one_sentence_in_place_of_two_is_reused_only_once_confirmed(desk, way):
    desk.translate(source := " ".join(GREETING), GREETING)
    desk.box.selectAll()
    if way == "backspace":
        desk.key(Qt.Key.Key_End)
        desk.key(Qt.Key.Key_Backspace, times=len(desk.text))
    elif way == "delete afterwards":
        desk.select("He is an example")
    desk.enter("Dear Ms Coelho", way == "paste")
    if way == "delete afterwards":
        desk.select(" Lady Coelho,")
        desk.key(Qt.Key.Key_Delete)
    typed = desk.text
    desk.translate(source, GREETING)
    assert (desk.text, corrections_for(*DE_EN)) == (typed, {})
    desk.select("Dear")
    assert not desk.panes.bitext.is_reused(desk.panes.current)
    desk.panes.confirm()
    assert (desk.text, *corrections_for(*DE_EN).values()) == (typed, typed)


@pytest.mark.parametrize("pasted", [True, False])
def test_reordered_sentences_find_their_own_sources(desk, pasted):
    shop, price, delivery = SHOP
    desk.translate(source := " ".join(SHOP), SHOP)
    desk.box.selectAll()
    desk.enter(
        typed := "We do not deliver. The shop is closed on Sundays. It costs 30 euros.", pasted
    )
    desk.type(" QUIT")
    sound = {shop: "The shop is closed on Sundays.", delivery: "We do not deliver."}
    assert corrections_for(*DE_EN) == sound
    desk.key(Qt.Key.Key_Backspace, times=5)
    desk.panes.clear()
    desk.translate(source, SHOP)
    assert (desk.text, corrections_for(*DE_EN)) == (typed, sound)
    assert desk.doubts == ["your translation lacks the source’s “300”"]
    desk.panes.source.setTextCursor(desk.panes.source.document().find("Preis"))
    assert desk.panes.current.text == "It costs 30 euros."
    desk.select("30")
    desk.type("300")
    assert corrections_for(*DE_EN) == sound | {price: "It costs 300 euros."}
    desk.panes.revert()
    assert (desk.text, corrections_for(*DE_EN)) == (" ".join(SHOP.values()), {})


@pytest.mark.parametrize(
    "typed",
    [
        "Tomorrow it rains again. quit",
        "It rains. Extra line.",
        "No.",
        "It rains" + " and rains" * 9,
    ],
)
def test_an_addition_or_an_implausible_length_is_not_reused(desk, typed):
    desk.select(MODEL[RAIN])
    desk.type(typed)
    assert desk.text.endswith(typed)
    assert corrections_for(*DE_EN) == {}


def test_a_lost_value_is_marked_after_a_pause_and_dismissed_for_good(desk):
    desk.translate(" ".join(SHOP), SHOP)
    desk.select("300")
    desk.type("30")
    assert (desk.doubts, corrections_for(*DE_EN)) == ([], {})
    desk.qtbot.waitUntil(lambda: bool(desk.doubts))
    desk.panes.confirm()
    desk.select("price")
    desk.type("fee")
    desk.translate(" ".join(SHOP), SHOP)
    assert not any(row.segment.translation.doubt for row in desk.panes.bitext.rows)
    assert list(corrections_for(*DE_EN).values()) == ["The fee is 30 euros."]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.sampled_from(["", "Yes.", *SHOP.values()])] * 2), max_size=25))
def test_every_sentence_has_one_origin(pairs):
    found = origins([new for new, _ in pairs], [old for _, old in pairs])
    assert sorted(index for index, _ in found) == list(range(len(pairs)))


def test_deleting_is_for_this_text_only_and_spares_an_earlier_correction(desk):
    desk.select("again")
    desk.type("too")
    desk.select("hound")
    desk.type("dog")
    desk.key(Qt.Key.Key_End, CTRL)
    desk.key(Qt.Key.Key_Backspace, times=len("Tomorrow it rains too."))
    both = {DOG: "The dog sleeps.", RAIN: "Tomorrow it rains too."}
    assert corrections_for(*DE_EN) == both
    desk.box.selectAll()
    desk.key(Qt.Key.Key_Delete)
    desk.translate()
    assert (desk.text, corrections_for(*DE_EN)) == ("", both)
    desk.panes.restore_deleted()
    assert desk.text == "The dog sleeps. The cat eats 😀 fish.\n\nTomorrow it rains too."


def test_an_input_method_corrects_only_when_it_commits(desk):
    desk.select("cat")
    desk.key(Qt.Key.Key_Right)
    QApplication.sendEvent(desk.box, QInputMethodEvent("ねこ", []))
    assert corrections_for(*DE_EN) == {}
    commit = QInputMethodEvent()
    commit.setCommitString("猫")
    QApplication.sendEvent(desk.box, commit)
    assert corrections_for(*DE_EN) == {CAT: "The cat猫 eats 😀 fish."}


def test_a_repeated_sentence_follows_unless_it_has_its_own_edit(desk):
    desk.translate(f"{DOG} {DOG} {DOG}")
    desk.select("hound")
    desk.type("dog")
    assert desk.text == "The dog sleeps. The dog sleeps. The dog sleeps."
    desk.key(Qt.Key.Key_End, CTRL)
    desk.type("..")
    assert desk.text == "The dog sleeps. The dog sleeps... The dog sleeps..."


def test_a_fixed_layout_comes_back_while_its_sentences_change(desk):
    desk.translate(editable=False)
    desk.box.selectAll()
    desk.type("A dog naps. A cat eats fish. Rain tomorrow again.")
    assert desk.text == "A dog naps. A cat eats fish.\n\nRain tomorrow again."
    desk.select("Rain")
    desk.key(Qt.Key.Key_Left)
    with desk.qtbot.waitSignal(desk.panes.layout_restored):
        desk.key(Qt.Key.Key_Backspace)
    assert "fish.\n\nRain" in desk.text


def test_a_subtitles_times_stay_out_of_its_correction(desk):
    times = "\n\n2\n00:00:03,000 --> 00:00:04,000\n"
    cues = f"1\n00:00:01,000 --> 00:00:02,000\nMorgen regnet{times}es wieder.\n"
    desk.translate(cues)
    desk.select("again")
    desk.type("too")
    desk.select("04,000")
    desk.type("05,000")
    assert corrections_for(*DE_EN).get(RAIN, "Tomorrow it rains too.") == "Tomorrow it rains too."
    assert "05,000" in desk.text


edits = st.tuples(
    st.floats(0, 1),
    st.integers(0, 30),
    st.sampled_from(
        ["", "x", " ", "\n", "😀", "Hi. So it is. ", "It rains again. The hound naps."]
    ),
)


@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(edits, max_size=6), st.booleans())
def test_any_edits_are_kept_as_typed_and_can_be_undone(desk, changes, editable):
    desk.translate(editable=editable)
    original = desk.text
    for share, length, text in changes:
        start = round(share * len(before := desk.text))
        ends = (len(before[:at].encode("utf-16-le")) // 2 for at in (start, start + length))
        desk.box.setTextCursor(span(desk.box, *ends))
        desk.box.insertPlainText(text)
        if editable:
            assert desk.text == before[:start] + text + before[start + length :]
        else:
            assert desk.text.count("\n") == 2
    edited = desk.text
    desk.translate(size=2, editable=editable)
    assert desk.text == edited
    while desk.box.can_undo:
        desk.box.undo()
    assert (desk.text, corrections_for(*DE_EN), desk.panes.bitext.edits) == (original, {}, {})


@pytest.mark.parametrize(
    ("marked", "typed", "wanted"),
    [
        ("A <b>big</b> dog<note/>.", "A bigger dog naps.", "A <b>bigger</b> dog<note/> naps."),
        ("A <b>big</b> dog.", "Our huge cat!", "Our <b>huge</b> cat!"),
        ("A <b>b</b> dog.", "A  dog.", "A <b></b> dog."),
        ("A <b></b> dog.", "A x dog.", "A <b>x</b> dog."),
        ("H<b>2</b>O is wet.", "H2O is dry.", "H<b>2</b>O is dry."),
        ("Yes<note/>.", "", "<note/>"),
    ],
)
def test_formatting_stays_with_its_words(marked, typed, wanted):
    assert with_marks(typed, marked, re.compile(r"</?(b|note)/?>")) == wanted


def test_a_long_revision_is_aligned_by_its_unchanged_sentences():
    old = [f"Sentence number {number}." for number in range(400)]
    new = [*old[:100], "Sentence no. 100.", *old[101:300], "One more.", *old[300:]]
    assert align(new, old) == [*range(300), 299, *range(300, 400)]


def test_a_suggestion_takes_the_new_numbers_and_names_and_tells_the_rest():
    old, new = "Frau Weber zahlt 1.200,50 Euro.", "Frau Roth zahlt 13.000,75 Euro."
    assert adapted("Ms Weber pays €1,200.50.", old, new) == ("Ms Roth pays €13,000.75.", [])
    assert adapted("It has two.", "Es hat 2.", "Es hat 3.") == ("It has two.", [("2", "3")])
    assert adapted("It has 2.", "Es hat 2.", "Es hat 2?") == ("It has 2.", [(".", "?")])
