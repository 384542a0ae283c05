"""The gallery: doubts, styles, what photos came with, search, and the next launch."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest
from PIL import Image
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QToolButton

from seqstudio.core.jobs import Monitor
from seqstudio.data.photo_metadata import read_metadata
from seqstudio.tasks.caption.captioner import Captioner, CaptionResult, Description
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.store import CaptionBatch, CaptionStore, Review, list_photos
from seqstudio.tasks.caption.task import SMOLVLM, TASK
from seqstudio.tasks.caption.translations import TranslationStore
from seqstudio.ui import workers
from seqstudio.ui.panels.caption import page as page_module
from seqstudio.ui.panels.caption import translation
from seqstudio.ui.panels.caption.page import CaptionPage
from seqstudio.ui.panels.caption.rows import TRANSLATION_FILTER

Key = Qt.Key
CAPTIONS = {
    "1.png": Description(caption="A cat is looking at the camera."),
    "2.png": Description(caption="A woman is walking.", doubt="It is unlike what it learned."),
    "10.png": Description(caption="A man is running."),
    "11.png": Description(caption="Nothing was recognised.", recognised=False, doubt="No subject."),
}


def store_captions(folder, captions, model=TASK.starter):
    """Make a photo for each, and store its caption as that model's."""
    folder.mkdir(exist_ok=True)
    variant = CaptionBatch([], model, CaptionRequest(), Monitor()).variant
    with closing(CaptionStore()) as store:
        for name, description in captions.items():
            pixels = f"{folder.name}/{name}".encode().ljust(64)
            Image.frombytes("L", (8, 8), pixels).save(folder / name)
            [photo] = list_photos([folder / name], Monitor())
            store.save_description(photo, variant.key, description)
    return folder


class Measurer(Captioner):
    """A general captioner that tells a photo's size."""

    side = 1000

    def describe_many(self, photos, _request, _monitor):
        return (Description(caption=f"It is {photo.width} pixels wide.") for _, photo in photos)


class Desk:
    """One Caption page at a time, without the rest of the window."""

    def __init__(self, qtbot):
        self.qtbot, self.page = qtbot, None

    def launch(self):
        self.quit()
        self.page = CaptionPage()
        self.page.resize(1000, 600)
        self.page.show()
        self.page.activateWindow()
        self.until(lambda: self.page._was_painted and self.page.isActiveWindow())
        QApplication.processEvents()
        return self.settle()

    def quit(self):
        if self.page:
            self.page.shut_down()
            self.settle()
            self.page.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)

    def settle(self):
        self.until(lambda: self.page.finder.indexer.flush() or not workers._running)
        return self.page

    def open(self, folder):
        self.page.open_paths([folder])
        return self.settle()

    def type(self, field, text):
        field.setFocus()
        field.selectAll()
        self.qtbot.keyClicks(field, text)
        self.settle()

    def names(self):
        return [entry.name for entry in self.page.gallery.model.shown]

    def choose(self, row):
        self.page.gallery.list.setCurrentIndex(self.page.gallery.model.index(row))


@pytest.fixture
def desk(hub, qtbot):
    desk = Desk(qtbot)
    yield desk
    desk.quit()


@pytest.fixture
def album(hub, tmp_path):
    return store_captions(tmp_path / "album", CAPTIONS)


@pytest.fixture
def page(desk, album):
    desk.launch()
    return desk.open(album)


def pick(box, name):
    box.setCurrentIndex(box.findData(name))


def test_doubts_are_shown_sorted_filtered_and_counted(desk, page):
    gallery, detail = page.gallery, page.detail
    assert desk.names() == list(CAPTIONS)
    assert gallery.count.text() == "0 of 4 checked · 2 doubtful"
    pick(gallery.sort, "Doubtful first")
    assert desk.names() == ["2.png", "11.png", "1.png", "10.png"]
    assert detail.verdict.text() == "Doubtful. It is unlike what it learned."
    assert "unlike" in gallery.model.index(0).data(Qt.ItemDataRole.AccessibleTextRole)
    pick(gallery.filter, "Doubtful")
    desk.qtbot.keyClick(gallery.list, Key.Key_Space)
    gallery.filter.activated.emit(gallery.filter.currentIndex())
    assert (desk.names(), gallery.filter.currentText()) == (["11.png"], "Doubtful (1)")
    assert detail.verdict.text() == "No caption. No subject."
    assert not detail.editor.toPlainText()
    assert [bool(record.doubt) for record in page.photo_list.records()] == [False] * 3
    desk.type(detail.editor, "A wall")
    assert (desk.names(), gallery.filter.currentText()) == (["11.png"], "Doubtful (0)")
    pick(gallery.filter, "Unreadable")
    assert (detail.isVisible(), page.nothing.text()) == (False, "None of them is unreadable.")


def test_an_edited_photo_keeps_its_row_while_captions_arrive(desk, page):
    pick(page.gallery.sort, "Doubtful first")
    desk.type(page.detail.editor, "Olga")
    made = CaptionResult(page.photo_list.entries[2].photo.path, CAPTIONS["2.png"])
    page.photo_list.add_captions(page.photo_list.selection.general, [made])
    desk.until(lambda: desk.names() == ["10.png", "2.png", "11.png", "1.png"])
    assert page.gallery.entry.caption == "Olga"


def test_a_general_caption_stays_through_a_stopped_change_of_style(desk, album, monkeypatch):
    ready = replace(SMOLVLM, name="measurer", title="Measurer", files=(), memory=0)
    ready = replace(ready, load=lambda _: Measurer())
    monkeypatch.setattr(type(TASK), "models", (*TASK.models, ready))
    desk.launch().use_model("measurer")
    page = desk.open(album)
    finished = [record.caption for record in page.photo_list.records()]
    assert finished == ["It is 8 pixels wide."] * 4
    pick(page.choices.styles, "detailed")
    page.runner.stop()
    for step in (desk.settle, desk.launch):
        page = step()
        assert [record.caption for record in page.photo_list.records()] == finished
        assert page.detail.source.text() == "· Measurer, short"
        assert "4 photos" in page.banner.text.text()
    page.banner.buttons[0].click()
    assert desk.settle().detail.source.text() == "· Measurer, detailed"


def test_a_caption_does_not_change_under_the_cursor(desk, page):
    def arrive(entry):
        made = CaptionResult(entry.photo.path, Description(caption="Newer."))
        page.photo_list.add_captions(page.photo_list.selection.general, [made])

    first, second, *_ = page.photo_list.entries
    desk.qtbot.keyClick(page.gallery.list, Key.Key_Return)
    arrive(first)
    assert page.detail.editor.toPlainText() == CAPTIONS["1.png"].caption
    desk.qtbot.keyClick(page.detail.editor, Key.Key_Return)
    assert (first.caption, first.checked) == (CAPTIONS["1.png"].caption, True)
    arrive(second)
    assert page.detail.editor.toPlainText() == CAPTIONS["2.png"].caption
    desk.qtbot.keyClick(page.detail.editor, Key.Key_Escape)
    assert page.detail.editor.toPlainText() == "Newer."


def test_a_photos_own_caption_counts_and_typed_keywords_are_kept(desk, album):
    (album / "1.txt").write_text("Tom on the sofa")
    desk.launch()
    detail = desk.open(album).detail
    assert detail.editor.toPlainText() == "Tom on the sofa"
    assert detail.offered.existing_heading.text() == "From 1.txt"
    assert detail.keywords.field.text() == ""
    desk.type(detail.keywords.field, "Tom,  pets")
    desk.type(detail.alt_text.field, "A grey cat")
    page = desk.launch()
    assert page.detail.keywords.field.text() == "Tom,  pets"
    record = page.photo_list.records()[0]
    assert (record.keywords, record.alt_text) == (("Tom", "pets"), "A grey cat")
    page.detail.keywords.reset_button.click()
    assert page.detail.keywords.field.text() == ""
    page.banner.buttons[0].click()
    assert page.detail.keywords.field.text() == "Tom,  pets"


def test_what_is_typed_while_a_file_is_rewritten_is_kept(desk, page):
    before = page.gallery.entry.photo
    before.path.write_bytes(before.path.read_bytes() + b"more")
    [after] = list_photos([before.path], Monitor())
    with closing(CaptionStore()) as store:
        store.carry_over(before, after)
    desk.type(page.detail.editor, "Tom")
    page.detail.checked.click()
    page.photo_list.files_changed({after: read_metadata(after.path)})
    assert desk.launch().gallery.entry.review == Review("Tom", True, True)


def test_a_search_matches_whole_words_in_any_order(desk, page):
    desk.choose(1)
    for query, names in (("cat camera", ["1.png"]), ("man", ["10.png"]), ("recognised", [])):
        desk.type(page.gallery.search, query)
        assert desk.names() == names
    assert page.gallery.meaning_offer.isVisible()
    desk.qtbot.keyClick(page.gallery.search, Key.Key_Escape)
    assert (desk.names(), page.gallery.entry.name) == (list(CAPTIONS), "2.png")


def test_photos_of_other_folders_are_found_and_edited(desk, page, album, tmp_path):
    desk.open(store_captions(tmp_path / "trip", {"a.png": Description(caption="A cat sleeps.")}))
    page.search()
    desk.type(page.gallery.search, "cat")
    assert sorted(desk.names()) == ["a.png", "album/1.png"]
    desk.choose(desk.names().index("album/1.png"))
    desk.type(page.detail.editor, "Tom yawns")
    desk.type(page.gallery.search, "yawning")
    assert desk.names() == ["album/1.png"]
    page.gallery.search.clear()
    assert desk.names() == ["a.png"]
    assert desk.open(album).gallery.entry.caption == "Tom yawns"


def test_captions_reviewed_before_there_was_an_index_are_found(desk, album):
    [photo] = list_photos([album / "2.png"], Monitor())
    with closing(CaptionStore()) as store:
        store.save_reviews({photo: Review("Olga the ostrich", True, True)})
    page = desk.launch()
    page.search()
    desk.type(page.gallery.search, "ostrich")
    assert page.detail.editor.toPlainText() == "Olga the ostrich"
    desk.qtbot.keyClick(page.gallery.search, Key.Key_Escape)
    assert page.sample_button.isVisible()


def test_the_gallery_reopens_where_it_was_or_says_that_it_is_gone(desk, tmp_path):
    def seen(gallery):
        boxes = gallery.sort.currentData(), gallery.filter.currentData(), gallery.search.text()
        return desk.names(), gallery.entry.name, gallery.list.verticalScrollBar().value(), boxes

    captions = {f"{n}.png": Description(caption=("A dog.", "A cat.")[n % 2]) for n in range(40)}
    desk.launch()
    gallery = desk.open(folder := store_captions(tmp_path / "pets", captions)).gallery
    pick(gallery.sort, "Caption, A to Z")
    pick(gallery.filter, "Unchecked")
    desk.choose(30)
    before_search = seen(gallery)
    desk.type(gallery.search, "dog")
    desk.choose(9)
    gallery.list.verticalScrollBar().setValue(500)
    left = seen(gallery)
    gallery = desk.launch().gallery
    assert seen(gallery) == left
    gallery.search.clear()
    assert seen(gallery) == before_search

    moved = shutil.move(folder, tmp_path / "elsewhere")
    page = desk.launch()
    assert (page.sample_button.isVisible(), page.banner.property("role")) == (True, "info")
    shutil.move(moved, folder)
    page.banner.buttons[1].click()
    assert seen(desk.settle().gallery) == before_search


def test_a_checked_photo_keeps_its_row_so_that_the_check_can_be_taken_back(desk, page):
    gallery = page.gallery
    pick(gallery.filter, "Doubtful")
    desk.qtbot.keyClick(gallery.list, Key.Key_Space)
    gallery._refresh()
    assert (desk.names(), gallery.filter.currentText()) == (["2.png", "11.png"], "Doubtful (1)")
    for key in (Key.Key_Up, Key.Key_Space):
        desk.qtbot.keyClick(gallery.list, key)
    assert (gallery.entry.name, gallery.entry.status) == ("2.png", "doubtful")


def test_a_renamed_folder_is_found_with_its_captions_and_named(desk, page, album, monkeypatch):
    assert page.source.text() == "album"
    desk.choose(2)
    desk.type(page.detail.editor, "Ivan runs")
    desk.quit()
    desk.page = None
    renamed = album.rename(album.with_name("summer"))
    page = desk.launch()
    assert str(album) in page.banner.text.text()
    for answer in ([], [renamed]):
        monkeypatch.setattr(page_module, "choose_folder", lambda *_, answer=answer: answer)
        page.banner.buttons[0].click()
    assert (desk.settle().gallery.entry.caption, page.source.text()) == ("Ivan runs", "summer")
    assert desk.launch().gallery.entry.photo.path == renamed / "10.png"


def test_a_pasted_picture_joins_the_gallery(desk, page):
    desk.type(page.gallery.search, "cat")
    image = QImage(8, 8, QImage.Format.Format_RGB888)
    image.fill(Qt.GlobalColor.red)
    QApplication.clipboard().setImage(image)
    page.paste()
    QApplication.clipboard().clear()
    pasted = desk.settle().gallery.entry.name
    assert pasted.startswith("pasted-")
    assert (desk.names(), page.source.text()) == ([*CAPTIONS, pasted], "album")
    desk.launch()
    assert desk.names() == [*CAPTIONS, pasted]


def test_the_clear_button_follows_a_search_that_is_restored_or_dropped(desk, page, album):
    desk.type(page.gallery.search, "cat")
    clear = desk.launch().gallery.search.findChild(QToolButton)
    assert clear.isVisible()
    desk.open(album)
    desk.until(clear.isHidden)


def test_a_word_in_a_file_name_ranks_after_one_in_a_caption(desk, tmp_path):
    captions = {"logo-white.png": "A logo.", "z.png": "A white dog."}
    folder = store_captions(
        tmp_path / "a", {k: Description(caption=v) for k, v in captions.items()}
    )
    (folder / "a-white.png").write_text("no photo")
    desk.launch()
    page = desk.open(folder)
    unread = page.photo_list.entries[0]
    failure = CaptionResult(
        unread.photo.path, Description(caption=""), error="a-white.png is not a photo."
    )
    page.photo_list.add_captions(page.photo_list.selection.vgg, [failure])
    desk.type(page.gallery.search, "white")
    assert desk.names() == ["z.png", "a-white.png", "logo-white.png"]


class Doubter:
    """A translator that doubts what it makes of a running man."""

    used = ()

    def __init__(self, target):
        self.target = target

    def key(self, _text, _monitor):
        return "doubter"

    def translate(self, texts, _monitor):
        return ((text, text.upper(), "it is unsure" * ("running" in text)) for text in texts)


def test_translations_to_check_are_marked_and_filtered(desk, page, monkeypatch):
    monkeypatch.setattr(translation, "_translator", Doubter)
    gallery, translator = page.gallery, page.detail.translator
    assert gallery.filter.findData(TRANSLATION_FILTER) < 0
    with closing(TranslationStore()) as store:
        store.correct(page.photo_list.entries[1].photo, "de", "An earlier caption.", "Alt")
    translator.set_language("de")
    desk.until(lambda: "1 translation to check" in gallery.count.text())
    assert "earlier caption" in gallery.model.index(1).data(Qt.ItemDataRole.AccessibleTextRole)
    pick(gallery.filter, TRANSLATION_FILTER)
    desk.until(lambda: desk.names() == ["2.png", "10.png"])
    translator.keep_button.click()
    desk.until(lambda: gallery.filter.currentText() == "Check translation (1)")
    assert desk.names() == ["2.png", "10.png"]
    translator.set_language("")
    assert (desk.names(), gallery.filter.currentData()) == (list(CAPTIONS), "All")


def test_only_a_measured_captioner_is_said_to_be_more_often_right(desk, monkeypatch):
    added = replace(SMOLVLM, name="mine", title="Mine")
    choices = desk.launch().choices
    choices.offer_downloads()
    assert "more often right" in choices.general_offer.banner.text.text()
    choices.general_offer.withdraw()
    monkeypatch.setattr(type(choices), "general_model", added)
    choices.offer_downloads()
    assert choices.general_offer.banner.text.text().startswith("General captions need Mine.")
