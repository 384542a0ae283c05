import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QLabel,
    QPlainTextEdit,
)

from seqstudio.models import store
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.ui.theme import DARK, LIGHT, theme


def test_typing_a_seed_streams_text_that_can_be_stopped(user):
    page = user.go("generate")
    user.type(page.seed, "<b>KING")
    page.form.set_values({"length": 40})
    page.more.set_values({"random_seed": 5})
    user.click(page.run_button)
    first = user.settle().text()
    assert first.startswith("<b>KING")
    assert len(first) >= 47

    page.form.set_values({"length": 100_000})
    user.click(page.run_button)
    user.until(lambda: len(page.text()) > len(first) and page.activity.isVisible())
    user.click(page.activity.stop_button)
    assert user.settle().text().startswith(first)
    assert len(page.text()) < 100_000


def test_variants_are_edited_continued_regenerated_and_steered(user):
    page = user.go("generate")
    page.form.set_values({"length": 30, "variants": 2})
    page.more.set_values({"random_seed": 1})
    user.type(page.seed, "KING")
    user.click(page.run_button)
    first, second, _ = user.settle().drafts
    assert first.text() != second.text()
    user.qtbot.mouseClick(second.viewport(), Qt.MouseButton.LeftButton)
    edited = "First Citizen:\nBefore we proceed any further, hear me speak. O my lor"
    second.setPlainText(edited)
    user.click(page.continue_button)
    once = user.settle().text()
    user.click(page.again_button)
    assert once != user.settle().text()
    assert once[: len(edited)] == page.text()[: len(edited)] == edited

    cursor = second.textCursor()
    cursor.setPosition(len(edited))
    second.setTextCursor(cursor)
    likeliest = page.inspector.buttons[0]
    user.until(lambda: likeliest.isEnabled() and "Underlined" in page.inspector.remark.text())
    assert likeliest.text().startswith("d ")
    other = page.inspector.buttons[1].text().split()[0].replace("␣", " ")
    user.click(page.inspector.buttons[1])
    assert user.settle().text().startswith(edited + other)


def test_a_download_is_offered_first_and_its_failure_is_explained(user, hub):
    hub.status = 503
    page = user.drop(sample_photo())
    offer = page.choices.vgg_offer
    assert "553 MB, BSD 3-Clause" in offer.banner.text.text()
    assert hub.starts == []
    for title in ("Download", "Try again"):
        user.press(title, within=offer)
        user.until(lambda: not offer.runner.busy)
        assert "503" in offer.banner.text.text()
    assert len(hub.starts) == 2
    user.until(lambda: not page.detail.photo.image.isNull())


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("story.txt", "Once upon a time, there was a story.\n" * 9, ("generate", "train")),
        ("pairs.txt", "Hallo, du\tHello, you\n" * 9, ("translate", "train")),
        ("memory.tmx", "<tmx/>", ("translate", "train")),
        ("film.srt", "1\n00:00:01,000 --> 00:00:02,000\n♪\n", ("translate", "use")),
        ("odd.argosmodel", "not a zip", ("models", "use")),
        ("captions.csv", "a.jpg,A dog\n" * 9, ("caption", "train")),
        ("numbers.txt", "12.5\n13.5\n" * 9, ("forecast", "use")),
        ("odd.seqmodel", "not a zip", ("models", "use")),
    ],
)
def test_a_dropped_file_finds_its_page(user, write, name, content, place):
    user.drop(write(name, content))
    assert (user.window.current, user.window.panel(user.window.current).mode) == place


def test_models_are_exported_imported_renamed_and_deleted(user, tmp_path):
    page = user.go("models")
    page.refresh(select="shakespeare")
    assert "Public domain" in page.facts["Terms"].text()
    assert not page.delete_button.isEnabled()
    user.save_as(tmp_path / "copy.seqmodel")
    user.click(page.export_button)
    user.settle()
    assert user.drop(tmp_path / "copy.seqmodel").selected.name == "shakespeare-2"

    user.answer_dialog(lambda dialog: (dialog.setTextValue("bard"), dialog.accept()))
    user.click(page.rename_button)
    user.settle()
    user.click(page.use_button)
    assert (user.window.current, user.window.page.picker.name) == ("generate", "bard")

    user.go("models")
    for answer, kept in (("Cancel", True), ("Delete", False)):
        user.answer_dialog(lambda dialog, answer=answer: user.press(answer, dialog))
        user.click(page.delete_button)
        user.settle()
        assert ("bard" in [model.name for model in store.all_models()]) == kept
    assert user.go("generate").picker.name == "shakespeare"


def test_controls_have_names_labels_are_plain_and_both_themes_fit_a_small_screen(user):
    window = user.window
    window.toggle_dock()
    for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QPlainTextEdit):
        for control in window.centralWidget().findChildren(kind):
            assert control.accessibleName() or control.focusPolicy() == Qt.FocusPolicy.NoFocus
    for label in window.findChildren(QLabel):
        assert label.textFormat() == Qt.TextFormat.PlainText or not label.text()
    for mode, colours in (("dark", DARK), ("light", LIGHT)):
        theme().set_mode(mode)
        assert window.sidebar.grab().toImage().pixelColor(3, 3).name() == colours.sidebar
        assert window.minimumSizeHint().width() <= 1280
        assert window.minimumSizeHint().height() <= 720
