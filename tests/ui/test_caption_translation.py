from contextlib import closing

import pytest
from PySide6.QtCore import Qt

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Phase
from seqstudio.tasks.caption.store import Photo
from seqstudio.tasks.caption.translations import (
    TranslationStore,
    translate_captions,
    translation_summary,
)
from seqstudio.tasks.translate.glossary import GlossaryStore
from seqstudio.tasks.translate.memory import CorrectionStore
from seqstudio.tasks.translate.texts import TextTranslator
from seqstudio.ui import workers
from seqstudio.ui.panels.caption.translation import CaptionTranslator
from tests import mozilla_registry

registry = mozilla_registry.registry

CAT, DOG = "A cat is sleeping on the bed.", "A dog runs on the beach."
GERMAN = "Ein kleiner Hund läuft mit einem Ball über die Wiese und die Kinder spielen im Garten."


@pytest.fixture
def cat(tmp_path):
    return Photo(tmp_path / "cat.jpg", "cat")


@pytest.fixture
def launch(qtbot):
    def launch():
        widget = CaptionTranslator()
        qtbot.addWidget(widget)
        qtbot.addWidget(widget.offer)
        widget.show()
        return widget

    yield launch
    workers.stop_all()
    qtbot.waitUntil(lambda: not workers._running, timeout=60_000)


def choose(widget, title):
    menu = widget.others_button.menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == title).trigger()


def test_a_language_is_offered_downloaded_and_used(qtbot, launch, registry, cat, monitor):
    def until(condition):
        qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)

    widget = launch()
    widget.show_caption(cat, CAT)
    assert widget.box.isHidden()
    assert widget.translations_job({cat: CAT})(monitor) == {}
    qtbot.keyClicks(widget.languages, "Portug")
    qtbot.keyClick(widget.languages, Qt.Key.Key_Return)
    until(widget.offer.isVisible)
    assert "MB" in widget.offer.banner.text.text()
    assert "not downloaded" in widget.note.text()
    assert not registry.requests
    widget.offer.banner.buttons[0].click()
    until(lambda: "gato" in widget.box.toPlainText())
    assert widget.note.isHidden()

    widget.box.selectAll()
    qtbot.keyClicks(widget.box, "Um gatinho")
    choose(widget, "The model’s translation")
    until(lambda: "cama" in widget.box.toPlainText())
    choose(widget, "Yours: Um gatinho")
    dog = Photo(cat.path.with_name("dog.jpg"), "dog")
    found = widget.translations_job({cat: CAT, dog: DOG})(monitor)
    assert found[cat].exported == "Um gatinho"
    assert "praia" in found[dog].exported


def test_a_correction_is_kept_and_goes_stale_with_its_caption(qtbot, launch, cat, monitor):
    widget = launch()
    widget.set_language("fr")
    widget.show_caption(cat, CAT)
    qtbot.keyClicks(widget.box, "Un chat <b>dort")

    widget = launch()
    moved = Photo(cat.path.with_name("moved.jpg"), cat.digest)
    for photo in (moved, Photo(cat.path, "rewritten"), cat):
        widget.show_caption(photo, CAT)
        assert widget.box.toPlainText() == "Un chat <b>dort"
        assert widget.keep_button.isHidden()

    widget.show_caption(cat, DOG)
    assert widget.box.toPlainText() == "Un chat <b>dort"
    assert "has changed" in widget.note.text()
    found = widget.translations_job({cat: DOG})(monitor)
    assert not found[cat].exported
    assert "Left out 1 translation" in translation_summary(found.values())
    qtbot.mouseClick(widget.keep_button, Qt.MouseButton.LeftButton)
    assert widget.translations_job({cat: DOG})(monitor)[cat].exported == "Un chat <b>dort"

    for text in ("Un chien", "Le chien"):
        widget.box.selectAll()
        qtbot.keyClicks(widget.box, text)
    with closing(TranslationStore()) as store:
        assert store.own_translations(cat, "fr") == ["Le chien", "Un chien", "Un chat <b>dort"]
    widget.show_caption(cat, CAT)
    assert widget.box.toPlainText() == "Un chat <b>dort"


def test_what_cannot_be_saved_is_saved_later(qtbot, launch, cat, home, monitor):
    (home / TranslationStore.file_name).write_bytes(b"not a database" * 99)
    widget = launch()
    widget.set_language("fr")
    widget.show_caption(cat, CAT)
    qtbot.keyClicks(widget.box, "Un chat")
    assert "cannot be kept" in widget.note.text()
    widget.show_caption(None, "")
    (home / TranslationStore.file_name).unlink()
    assert widget.translations_job({cat: CAT})(monitor)[cat].exported == "Un chat"


def test_captions_get_the_glossary_and_corrections_of_translate(tmp_path, monitor):
    texts = [CAT, f"{GERMAN} Er ist nass.", "Собака на пляже", " "]
    captions = {Photo(tmp_path / f"{at}.jpg", str(at)): text for at, text in enumerate(texts)}

    def translated():
        return list(translate_captions(captions, TextTranslator("English"), monitor).values())

    english, german, russian = found = translated()
    assert english.exported == CAT
    assert "garden" in german.exported
    assert not russian.exported
    assert "Russian to English is not downloaded" in translation_summary(found)
    monitor.events.clear()
    assert translated() == found
    assert Phase("Translating") not in monitor.events

    with closing(GlossaryStore()) as terms, closing(CorrectionStore()) as corrections:
        terms.save(("de", "en"), {"Garten": "backyard"})
        corrections.save(("de", "en"), {"Er ist nass.": "Soaked!"})
    german = translated()[1].text
    assert "backyard" in german
    assert german.endswith(". Soaked!")


def test_a_doubt_is_shown_until_the_translation_is_corrected(qtbot, launch, cat):
    widget = launch()
    widget.set_language("en")
    widget.show_caption(cat, "Der Quastenflosser und die Schwertlilien ǂ sind in der Zwingburg.")
    qtbot.waitUntil(lambda: bool(widget.box.toPlainText()), timeout=60_000)
    assert widget.note.text().startswith("This may be wrong: ")
    qtbot.keyClicks(widget.box, "So: ")
    assert widget.note.isHidden()
    assert widget.own_mark.isVisible()


def test_an_unknown_language_is_refused(monitor):
    with pytest.raises(UserError, match="No model translates"):
        TextTranslator("Klingon").check(monitor)
