"""Nothing that a user typed for a photo is lost."""

import os
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from PIL import Image
from PySide6.QtCore import Qt

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.models.spec import deferred
from seqstudio.tasks.caption import export
from seqstudio.tasks.caption.captioner import CaptionResult, Description
from seqstudio.tasks.caption.store import CaptionStore, Photo, Review
from seqstudio.tasks.caption.task import SMOLVLM, TASK
from seqstudio.tasks.caption.variants import Variant
from seqstudio.ui.panels.caption.model_captions import variant_name
from seqstudio.ui.panels.caption.page import CaptionPage

MADE = Description(caption="A red square.", alternatives=("A wall.",))

# The layout of format 1, as it was released.
RELEASED = """
CREATE TABLE descriptions (digest TEXT, maker TEXT, description TEXT, PRIMARY KEY (digest, maker));
CREATE TABLE reviews (
    path BLOB, digest TEXT, caption TEXT, edited INTEGER, checked INTEGER,
    PRIMARY KEY (path, digest));
CREATE INDEX reviews_by_digest ON reviews (digest);
PRAGMA user_version = 1;
"""


@pytest.fixture
def photo(write):
    Image.new("RGB", (32, 32), "red").save(file := write("album/red.png", ""))
    return file


@pytest.fixture
def window(hub, user, photo):
    """Open the photo in one more window. No captioner is on disk, so its captions are given."""
    pages = []

    def window():
        pages.append(page := CaptionPage())
        page.show()
        page.open_paths([photo])
        user.until(lambda: page.photo_list.entries and not page.busy)
        page.photo_list.add_captions(page.photo_list.selection.vgg, [CaptionResult(photo, MADE)])
        return page

    yield window
    for page in pages:
        user.until(lambda page=page: not page.busy)
        page.close()
        page.deleteLater()


def offered(page):
    (menu := page.detail.others.menu()).aboutToShow.emit()
    return {action.text(): action for action in menu.actions()}


def text(page):
    return page.detail.editor.toPlainText()


@pytest.mark.parametrize("choice", ["A wall.", "Discard my changes"])
def test_a_typed_caption_comes_back_after_another_was_chosen(choice, window, user):
    page = window()
    user.type(page.detail.editor, "Rex at home")
    offered(page)[choice].trigger()
    assert text(page) in ("A wall.", "A red square.")
    user.press("Undo", page)
    assert text(page) == "Rex at home"

    offered(page)[choice].trigger()
    user.qtbot.keyClick(page.detail.editor, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert text(page) == page.photo_list.entries[0].caption == "Rex at home"

    offered(page)[choice].trigger()
    next_day = window()
    offered(next_day)["Rex at home"].trigger()
    assert text(next_day) == "Rex at home"


def test_typing_over_a_caption_keeps_it_and_not_each_keystroke(window, user):
    page = window()
    for caption in ("Rex at home", "Our dog"):
        user.type(page.detail.editor, caption)
    assert [each for each in offered(page) if each.startswith(("R", "O"))] == ["Rex at home"]


def test_two_windows_keep_each_others_edits(window, user):
    one, other = window(), window()
    user.type(one.detail.editor, "Rex at home")
    other.detail.checked.click()
    assert text(other) == text(window()) == "Rex at home"

    user.type(one.detail.editor, "Rex on the sofa")
    user.type(other.detail.editor, "Our dog")
    assert text(other) == "Our dog"
    user.until(lambda: text(one) == "Our dog")
    assert "Rex on the sofa" in offered(one)


def test_a_caption_that_could_not_be_saved_is_saved_later(window, user, monkeypatch):
    def full(*_):
        raise UserError("The disk is full.")

    page = window()
    with monkeypatch.context() as patch:
        patch.setattr(CaptionStore, "save_reviews", full)
        user.type(page.detail.editor, "Rex at home")
    assert "full" in page.banner.text.text()
    with closing(CaptionStore()) as stored:
        user.until(lambda: stored.own_captions(page.photo_list.entries[0].photo) == ["Rex at home"])


def test_released_captions_open_whole_and_are_kept_when_replaced(home, photo):
    known = Photo(photo, content_hash(photo))
    with closing(sqlite3.connect(home / "captions.sqlite")) as database, database:
        database.executescript(RELEASED)
        row = os.fsencode(photo.resolve()), known.digest
        database.execute("INSERT INTO reviews VALUES (?, ?, 'Rex', 1, 1)", row)
        made = known.digest, MADE.model_dump_json()
        database.execute("INSERT INTO descriptions VALUES (?, 'vgg', ?)", made)
    with closing(CaptionStore()) as stored:
        assert stored.reviews([known]) == {known: Review("Rex", True, True)}
        assert stored.model_captions([known], Monitor())[known.digest]["vgg"].description == MADE
        stored.save_reviews({known: None})
        assert stored.own_captions(known) == ["Rex"]


@pytest.mark.parametrize("kind", ["CSV", "JSON"])
def test_an_export_names_photos_without_their_folders(kind, window, user, tmp_path):
    page, file = window(), tmp_path / f"captions.{kind.lower()}"
    user.save_as(file)
    [action] = [each for each in page.exporter.menu.actions() if kind in each.text()]
    action.trigger()
    user.until(lambda: not page.exporter.runner.busy)
    assert "red.png" in file.read_text("utf-8")
    assert tmp_path.name not in file.read_text("utf-8")


def test_a_text_file_that_appears_while_saving_is_left_alone(tmp_path, recorder):
    files = {tmp_path / "dog.txt": "A dog.\n", tmp_path / "cat.txt": "A cat.\n"}
    meanwhile = recorder(lambda *_: (tmp_path / "dog.txt").write_text("Mine"))
    assert export.write_text_files(files, (), meanwhile) == [tmp_path / "dog.txt"]
    found = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert found == {"dog.txt": "Mine", "cat.txt": "A cat.\n"}


def test_a_picked_caption_is_the_models_and_is_not_yet_checked(window, user):
    page = window()
    user.type(page.detail.editor, "Rex at home")
    user.click(page.detail.checked)
    offered(page)["A wall."].trigger()
    assert (page.detail.checked.isChecked(), page.detail.source.text()) == (False, "· VGG")
    for _ in range(2):
        user.click(page.detail.checked)
    assert (text(page), text(window())) == ("A wall.", "A wall.")


def test_undo_is_not_offered_once_the_caption_has_changed_again(window, user):
    page = window()
    user.type(page.detail.editor, "Rex at home")
    offered(page)["A wall."].trigger()
    assert page.banner.isVisible()
    user.qtbot.keyClick(page.detail.editor, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert (text(page), page.banner.isVisible()) == ("Rex at home", False)


def test_a_second_ready_captioner_can_be_chosen(window, user, photo, monkeypatch):
    Image.effect_noise((32, 32), 60).save(photo)  # No model is asked about a blank one.
    family = "tests.tasks.test_caption:Measurer"
    build = deferred("seqstudio.tasks.caption.prompted:PromptedCaptioner", family, ())
    second = replace(SMOLVLM, name="measurer", title="Measurer", files=(), memory=0, load=build)
    monkeypatch.setattr(type(TASK), "models", (*TASK.models, second))
    page = window()
    page.choices.general_picker.setCurrentText("Measurer")
    user.until(lambda: text(page) == "It is 32 pixels wide.")
    assert page.detail.offered.general_heading.text() == "General caption · Measurer, short"


def test_a_long_model_name_is_shortened():
    variant = Variant("key", "model", "Some-Lab/Tiny-VLM-500M-Instruct-tuned-on-birds", True)
    assert variant_name(variant) == "Tiny-VLM-5…d-on-birds"
