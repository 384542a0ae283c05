import csv
import shutil

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor

from seqstudio.ui.panels.translate.page import ScoreDialog


def choose(box, text):
    box.setCurrentText(text)
    assert box.currentText() == text
    box.activated.emit(box.currentIndex())


def click_word(user, pane, word):
    cursor = pane.document().find(word)
    cursor.movePosition(QTextCursor.MoveOperation.Left)
    place = pane.cursorRect(cursor).center()
    user.qtbot.mouseClick(pane.viewport(), Qt.MouseButton.LeftButton, pos=place)


def highlighted(page):
    panes = page.source, page.target
    return [mark.cursor.selectedText() for pane in panes for mark in pane.extraSelections()]


def test_text_is_translated_as_it_is_typed_and_the_better_model_is_offered_once(hub, user):
    page = user.go("translate")
    assert (page.picker.source.currentText(), page.picker.target.currentText()) == (
        "German",
        "English",
    )
    user.type(page.source, "Ich habe einen Hund.")
    page.run()
    user.type(page.source, "Ich habe eine Katze.")
    user.until(lambda: "cat" in page.text())
    assert "dog" not in page.text()
    assert "flan-t5-base is better" in page.offer.banner.text.text()
    user.press("Not now", within=page.offer)
    page.run()
    assert not page.offer.isVisible()
    assert page.banner.isHidden()

    choose(page.picker.source, "English")
    assert "needs t5-small" in page.offer.banner.text.text()
    assert (page.text(), hub.starts) == ("", [])


def test_a_sentence_shows_its_partner_alternatives_and_attention(hub, user):
    page = user.go("translate")
    page.source.setPlainText("😀 Danke! Ich mag Hunde.\nWo ist der Bahnhof?")
    user.until(lambda: "station" in page.text())
    click_word(user, page.target, "dogs")
    assert highlighted(page) == ["Ich mag Hunde.", "I like dogs."]
    user.until(lambda: "Hunde." in page.detail.heat_map.attention.source)
    attention = page.detail.heat_map.attention
    looks = attention.weights[attention.target.index("dogs.")]
    assert attention.source[looks.index(max(looks))] == "Hunde."

    other = page.detail.alternatives.item(1).text()
    user.qtbot.keyClick(page.detail.alternatives, Qt.Key.Key_Down)
    assert highlighted(page)[1] == other != "I like dogs."
    click_word(user, page.source, "Bahnhof")
    assert highlighted(page)[1].endswith("station?")
    page.source.appendPlainText("Ich bin müde.")
    user.until(lambda: "tired" in page.text())
    assert other in page.text()


def test_swapping_and_going_through_english(only_t5_small, user):
    page = user.go("translate")
    user.type(page.source, "Meine Schwester hat zwei Katzen.")
    user.until(lambda: "cats" in page.text() and not page.runner.busy)
    user.click(page.swap_button)
    assert page.source.toPlainText() == "My sister has two cats."
    user.until(lambda: "Katzen" in page.text() and not page.runner.busy)
    user.click(page.swap_button)
    choose(page.picker.target, "French")
    user.until(lambda: "chats" in page.text())
    assert page.through.isVisible()


def test_subtitles_are_stopped_carried_on_and_saved(hub, user, write, tmp_path):
    cue = "{0}\r\n00:00:01,000 --> 00:00:02,000\r\nIch mag Tom und {0} Hunde.\r\n\r\n"
    file = write("Film.srt", "".join(map(cue.format, range(1, 1201))), "cp1252")
    page = user.go("translate")
    page.runner.reported.connect(stop := lambda _: page.text() and page.runner.stop())
    user.drop(file)
    page.runner.reported.disconnect(stop)
    assert 0 < page.text().count("dogs") < 1200
    user.press("Carry on", within=page.banner)
    user.settle()
    user.save_as(tmp_path / "out")
    user.click(page.save_button)
    lines = (tmp_path / "out.srt").read_text().split("\n")
    assert lines[0::4][:-1] == list(map(str, range(1, 1201)))
    assert all("dogs" in line for line in lines[2::4])


def test_scoring_gives_a_table_that_sorts_and_saves(hub, user, write, tmp_path):
    page = user.go("translate")
    new = ["Ich mag zwölf Hunde.", "I like twelve dogs."]
    lines = [new, ["Wo ist er, Emil?", "=Cats purr, Emil."], ["Ich bin müde.", "I am tired."]]
    pairs = write("p.tsv", "\n".join(map("\t".join, lines)))
    dialog = ScoreDialog(page, page.picker.route, 4, [pairs])
    dialog.show()
    user.until(lambda: dialog.rows)
    assert "BLEU" in dialog.summary.text()
    assert "tok:13a" in dialog.signature.text()
    dialog.table.sortByColumn(3, Qt.SortOrder.AscendingOrder)
    assert dialog.table.texts()[1] == [*new, new[1], "100.0"]
    assert "has seen 1 of these 3" in dialog.banner.text.text()
    user.save_as(tmp_path / "table.csv")
    user.click(dialog.save_button)
    rows = list(csv.reader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines()))
    assert rows[2][1] == "'=Cats purr, Emil."
    dialog.close()


def test_an_imported_folder_is_asked_about_and_opens_its_language(
    hub, user, foreign_model, tmp_path
):
    def answer(*texts):
        def fill(dialog):
            dialog.setTextValue(texts[0])
            dialog.accept()
            if texts[1:]:
                answer(*texts[1:])

        user.answer_dialog(fill)

    answer("Spanish", "English")
    page = user.drop(shutil.copytree(foreign_model, tmp_path / "theirs"))
    assert page.selected.name == "theirs"
    user.click(page.use_button)
    page = user.window.page
    assert page.picker.source.currentText() == "Spanish"
    page.source.setPlainText("Mi madre compra una casa blanca.")
    user.until(lambda: "house" in page.text())


def test_a_question_about_a_files_encoding_can_be_answered(hub, user, write):
    names = ["ナミビア", "タンザニア", "オセアニア", "リベリア", "ミャンマー"]
    file = write("a.txt", "".join(f"{name}\tNumber {n}\n" for n, name in enumerate(names)), "cp932")
    page = user.go("translate")
    page.open_paths([file])
    user.until(lambda: page.banner.buttons)
    user.press("ナミビア (Japanese)", page.banner)
    user.until(lambda: "タンザニア" in page.source.toPlainText())

    dialog = ScoreDialog(page, page.picker.route, 1, [file])
    dialog.show()
    user.until(lambda: dialog.banner.buttons)
    user.press("ナミビア (Japanese)", dialog)
    user.until(lambda: dialog.rows)
    assert "タンザニア" in [side for row in dialog.rows for side in row]
    dialog.close()
