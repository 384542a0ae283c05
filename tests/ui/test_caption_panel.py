import csv
import json

import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.ui.panels.caption.page import ScoreDialog

FLOWER = sample_photo().with_name("flower.jpg")
Key = Qt.Key


@pytest.fixture
def album(tmp_path, write):
    """Six photos, two with one name and two with one stem; and a file that is none."""
    names = ("a/same.jpg", "b/same.jpg", "c.jpg", "c.png", "d.jpg", "e.jpg")
    for turn, name in enumerate(names):
        Image.open(FLOWER).rotate(40 * turn).resize((96, 64)).save(write(f"album/{name}", ""))
    write("album/z.jpg", "no photo")
    return tmp_path / "album"


def export(user, page, title):
    [action] = [each for each in page.exporter.menu.actions() if title in each.text()]
    action.trigger()
    user.until(lambda: not page.exporter.runner.busy)


def test_a_photo_dropped_on_a_text_field_is_captioned_and_so_is_a_pasted_one(only_vgg, user, write):
    seed = user.window.page.seed
    page = user.drop(sample_photo(), onto=seed)
    dropped = page.detail.editor.toPlainText()
    assert (user.window.current, seed.toPlainText()) == ("caption", "")
    assert dropped == page.detail.offered.words.caption
    assert "517 MB" in page.choices.general_offer.banner.text.text()
    assert not page.choices.vgg_offer.isVisible()
    user.drop(write("notes.jpg", "not a photo"))
    assert "notes.jpg is not a photo" in page.banner.text.text()
    assert page.detail.editor.toPlainText() == dropped

    user.qtbot.mouseMove(page.detail.offered.words, QPoint(60, 8))
    user.qtbot.keyClick(page.detail.offered.words, Key.Key_Right)
    assert page.detail.photo.shade.size().toTuple() == (7, 7)

    QApplication.clipboard().setImage(QImage(str(FLOWER)))
    user.qtbot.keyClick(page, Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    assert user.settle().detail.editor.toPlainText() not in ("", dropped)
    assert "daisy" in page.detail.offered.objects.text()
    QApplication.clipboard().clear()
    user.press("Not now")
    assert not user.settle().choices.general.isChecked()
    assert only_vgg.starts == []


def test_the_general_caption_is_the_one_copied_unless_switched_off(
    vgg_weights, smolvlm_weights, user
):
    page = user.drop(FLOWER)
    general, vgg = page.detail.offered.general.text(), page.detail.offered.words.caption
    assert "flower" in general
    assert vgg not in ("", general)
    user.press("Copy")
    assert QApplication.clipboard().text() == general
    page.choices.general.click()
    user.settle()
    user.press("Copy")
    assert QApplication.clipboard().text() == vgg


def test_a_batch_is_stopped_resumed_reviewed_and_kept(only_vgg, user, album, tmp_path):
    page = user.go("caption")
    page.photo_list.captioned.connect(
        stop := lambda: (
            any(each.captions for each in page.photo_list.entries) and page.runner.stop()
        )
    )
    user.drop(album)
    page.photo_list.captioned.disconnect(stop)
    assert "to go" in page.banner.text.text()
    user.press("Resume")
    entries = user.settle().photo_list.entries
    assert [each.name.replace("\\", "/") for each in entries[:2]] == ["a/same.jpg", "b/same.jpg"]
    assert [bool(each.caption) for each in entries] == [True] * 6 + [False]
    assert "z.jpg" in page.banner.text.text()

    for key in (Key.Key_Space, Key.Key_Return):
        user.qtbot.keyClick(page.gallery.list, key)
    assert page.detail.editor.hasFocus()
    for text in ("=Rex and a woman", "Man and <b>man"):
        user.type(page.detail.editor, text)
        user.qtbot.keyClick(page.detail.editor, Key.Key_Return)
    assert [each.checked for each in entries[:4]] == [True, True, True, False]

    user.type(page.gallery.search, "man and")
    assert user.settle().gallery.entry is entries[2]
    user.type(page.gallery.search, "man")
    page.gallery.replacement.setText(r"boy\1")
    page.gallery.replace_button.click()
    assert [each.caption for each in entries[1:3]] == ["=Rex and a woman", r"Boy\1 and <b>boy\1"]
    user.press("Undo")
    before = [(each.caption, each.checked) for each in entries]
    assert before[2] == ("Man and <b>man", True)

    user.quit()
    user.launch()
    page = user.go("caption")
    user.until(lambda: page.photo_list.entries)
    user.settle().choices.beam.editors["beam"].setValue(1)
    entries = user.settle().photo_list.entries
    assert [(each.caption, each.checked) for each in entries[:3]] == before[:3]

    user.save_as(tmp_path / "out.csv")
    export(user, page, "CSV")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert (len(rows), rows[1]["caption"], rows[1]["source"]) == (6, "'=Rex and a woman", "edited")
    user.save_as(tmp_path / "out.json")
    export(user, page, "JSON")
    assert json.loads((tmp_path / "out.json").read_bytes())[1]["caption"] == "=Rex and a woman"


def test_captions_become_text_files_a_training_set_and_a_score(only_vgg, user, album, write):
    page = user.drop(album)
    mine = write("album/d.txt", "My own words")
    export(user, page, ".txt")
    assert not (album / "e.txt").exists()
    user.press("Keep and write the rest")
    user.until(lambda: "Saved 5" in page.banner.text.text())
    assert mine.read_text() == "My own words"
    assert (album / "c.png.txt").read_text().strip() == page.photo_list.entries[3].caption

    dialog = ScoreDialog(page, "vgg16-flickr8k", [album])
    user.until(lambda: dialog.html)
    shown = dialog.view.toPlainText()
    assert "On 6 photos" in shown
    assert shown.index("Worst") < shown.index("My own words")
    dialog.close()

    user.press("Train on these")
    assert "0 so far" in page.banner.text.text()
    for _ in range(5):
        user.qtbot.keyClick(page.gallery.list, Key.Key_Space)
    user.press("Train on these")
    train = user.settle()
    assert train.card.summary.text() == "5 photos with 5 captions"
    assert "starts from “vgg16-flickr8k”" in train.banner.text.text()
    assert train.start_button.isEnabled()
    (junk := album.parent / "junk.txt").write_text("no photo is named here")
    user.drop(junk)
    assert "names no photos" in train.banner.text.text()
    assert train.card.preview.isVisible()
