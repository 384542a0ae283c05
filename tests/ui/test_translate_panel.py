import csv
import shutil
from contextlib import closing

import docx
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QApplication, QLineEdit

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.tmx import write_tmx
from seqstudio.tasks.translate.batch import TranslatorChoice, plan_batch, run_batch
from seqstudio.tasks.translate.drafts import Draft, DraftStore
from seqstudio.tasks.translate.glossary import glossary_for
from seqstudio.tasks.translate.memory import corrections_for, read_corrections
from seqstudio.ui.panels.translate.batch import BatchDialog
from seqstudio.ui.panels.translate.entries import CorrectionsDialog, GlossaryDialog
from seqstudio.ui.panels.translate.job import Rows
from seqstudio.ui.panels.translate.score import ScoreDialog
from seqstudio.ui.panels.update import UpdateDialog

DE_EN = "de", "en"
CTRL = Qt.KeyboardModifier.ControlModifier
Line = QTextCharFormat.UnderlineStyle


@pytest.fixture
def page(hub, user):
    """From German to English, with the shipped model alone."""
    page = user.go("translate")
    page.picker.set_languages(*DE_EN)
    return user.settle()


def choose(box, text):
    box.setCurrentIndex(box.findText(text, Qt.MatchFlag.MatchStartsWith))
    box.activated.emit(box.currentIndex())


def translate(user, text):
    user.window.page.source.setPlainText(text)
    return user.settle().text()


def select(pane, words):
    pane.setTextCursor(found := pane.document().find(words))
    assert not found.isNull(), pane.toPlainText()


def retype(user, old, new):
    select(user.window.page.target, old)
    user.qtbot.keyClicks(user.window.page.target, new)


def click_word(user, pane, word):
    cursor = pane.document().find(word)
    cursor.movePosition(QTextCursor.MoveOperation.Left)
    place = pane.cursorRect(cursor).center()
    user.qtbot.mouseClick(pane.viewport(), Qt.MouseButton.LeftButton, pos=place)


def highlighted(page):
    marks = [pane.extraSelections()[0] for pane in (page.source, page.target)]
    return [mark.cursor.selectedText() for mark in marks]


def underlined(page, style):
    marks = page.target.extraSelections()
    return [mark.cursor.selectedText() for mark in marks if mark.format.underlineStyle() == style]


def restart(user):
    user.quit()
    user.launch()
    assert user.window.current == "translate"
    return user.settle()


def test_typing_changes_only_its_own_sentence_and_the_view_stays(page, user):
    translate(user, "".join(f"Ich habe {number} Hunde.\n" for number in range(2, 80)))
    page.source.moveCursor(QTextCursor.MoveOperation.End)
    scrolled, changes = page.target.verticalScrollBar().value(), []
    assert scrolled
    page.target.document().contentsChange.connect(lambda *change: changes.append(change))
    select(page.source, "78 Hunde")
    user.qtbot.keyClicks(page.source, "78 Katzen")
    user.settle()
    assert "78 cats" in page.text()
    assert sum(removed for _, removed, _ in changes) <= len("dogs")
    assert page.target.verticalScrollBar().value() == scrolled
    assert page.banner.isHidden()


def test_the_language_is_detected_and_another_than_the_chosen_is_noticed(hub, user):
    page = user.go("translate")
    german = "Meine Schwester hat zwei Katzen, und ich habe heute leider keine Zeit."
    assert "sister" in translate(user, german)
    assert page.picker.source.currentText() == "German (detected)"
    page.picker.set_languages("fr", "en")
    user.settle()
    assert "seems to be in German" in page.remark.text.text()
    assert not page.text()
    user.press("Use German", page.remark)
    assert "sister" in user.settle().text()
    assert page.remark.isHidden()


def test_alternatives_cost_nothing_until_unfolded_and_a_pick_is_a_correction(page, user):
    translate(user, "😀 Danke! Ich mag Hunde.\nWo ist der Bahnhof?")
    alternatives = page.detail.alternatives
    with user.qtbot.assertNotEmitted(alternatives.runner.started, wait=300):
        click_word(user, page.target, "dogs")
    assert highlighted(page) == ["Ich mag Hunde.", "I like dogs."]
    user.press("Alternatives")
    user.until(lambda: "Hunde." in alternatives.heat_map.attention.source)
    assert not alternatives.attention.isVisible()
    user.press("Which word came from which")
    assert alternatives.attention.isVisible()
    attention = alternatives.heat_map.attention
    looks = attention.weights[attention.target.index("dogs.")]
    assert attention.source[looks.index(max(looks))] == "Hunde."

    other = alternatives.choices.item(1).text()
    user.qtbot.keyClick(alternatives.choices, Qt.Key.Key_Down)
    assert highlighted(page)[1] == other != "I like dogs."
    assert corrections_for(*DE_EN) == {"Ich mag Hunde.": other}
    user.press("Back to the model’s translation")
    assert (highlighted(page)[1], corrections_for(*DE_EN)) == ("I like dogs.", {})
    click_word(user, page.source, "Bahnhof")
    assert highlighted(page)[1].endswith("station?")


def test_a_correction_outlasts_a_restart_and_is_offered_for_a_changed_sentence(page, user):
    translate(user, "Ich habe 12 Hunde. Wo ist der Bahnhof?")
    retype(user, "dogs", "beagles")
    page.source.appendPlainText("Ich bin müde.")
    before = user.settle().text()
    page = restart(user)
    assert page.source.toPlainText().endswith("Ich bin müde.")
    assert page.text() == before
    assert underlined(page, Line.SingleUnderline) == ["I have 12 beagles."]

    select(page.source, "12")
    user.qtbot.keyClicks(page.source, "15")
    assert "beagles" not in user.settle().text()
    assert "“12” is now “15”" in page.detail.status.text()
    user.press("Use it")
    assert page.text().startswith("I have 15 beagles.")
    assert len(corrections_for(*DE_EN)) == 2


def test_a_suggestion_that_misses_a_difference_is_a_doubt_until_it_is_edited(page, user):
    translate(user, "Ich mag die Hunde.")
    retype(user, "dogs", "beagles")
    [own] = (before := corrections_for(*DE_EN)).values()
    translate(user, "Ich mag die Hunde nicht.")
    click_word(user, page.source, "Hunde")
    user.press("Use it")
    page = restart(user)
    assert (underlined(page, Line.WaveUnderline), corrections_for(*DE_EN)) == ([own], before)
    click_word(user, page.source, "Hunde")
    assert "“nicht” is new" in page.detail.status.text()
    retype(user, "like", "dislike")
    assert underlined(page, Line.SingleUnderline) == [own.replace("like", "dislike")]
    assert len(corrections_for(*DE_EN)) == 2


def test_an_edit_for_this_text_only_looks_so_until_it_is_confirmed(page, user):
    translate(user, "Danke! Ich mag Hunde.")
    page.target.selectAll()
    user.qtbot.keyClicks(page.target, "Thanks, I like dogs.")
    assert underlined(page, Line.DotLine) == ["Thanks, I like dogs."]
    assert "this text only" in page.detail.status.text()
    user.press("This is right")
    assert underlined(page, Line.SingleUnderline) == ["Thanks, I like dogs."]


def test_a_correction_holds_whatever_the_formatting(page, user, tmp_path):
    def letter(name, styled, style):
        paragraph = (document := docx.Document()).add_paragraph()
        for words in ("Ich habe ", "zwei", " ", "Katzen", "."):
            setattr(paragraph.add_run(words), style, words == styled or None)
        document.save(tmp_path / name)
        return tmp_path / name

    user.drop(letter("bold.docx", "Katzen", "bold"))
    retype(user, "cats", "kittens")
    assert corrections_for(*DE_EN) == {"Ich habe zwei Katzen.": "I have two kittens."}
    user.press("New text")
    assert translate(user, "Ich habe zwei Katzen.") == "I have two kittens."
    user.drop(other := letter("italic.docx", "zwei", "italic"))
    assert page.text().strip() == "I have two kittens."
    user.save_as(tmp_path / "window")
    user.qtbot.keyClick(page.target, Qt.Key.Key_S, CTRL)
    user.settle()
    batch = plan_batch([other], tmp_path / "batch", "en")
    [file] = run_batch(batch, TranslatorChoice(*DE_EN), "", Monitor())
    for saved in (tmp_path / "window.docx", file.output):
        [paragraph] = docx.Document(saved).paragraphs
        assert paragraph.text == "I have two kittens."
        assert [run.text for run in paragraph.runs if run.italic] == ["two"]


def test_words_are_found_on_both_sides(page, user):
    translate(user, "Tom mag Hunde. Wo ist Tom?")
    before = page.text()
    user.qtbot.keyClick(page.source, Qt.Key.Key_F, CTRL)
    user.qtbot.keyClicks(field := user.window.focusWidget(), "tom")
    user.until(lambda: page.find_bar.count.text() == "2 in the text, 2 in the translation")
    visited = []
    for _ in range(5):
        visited.append((page.source.selected_text(), page.target.selected_text()))
        user.qtbot.keyClick(field, Qt.Key.Key_Return)
    assert visited == [("Tom", "")] * 2 + [("", "Tom")] * 2 + [("Tom", "")]
    user.qtbot.keyClick(field, Qt.Key.Key_Escape)
    assert page.find_bar.isHidden()
    assert page.text() == before


def test_a_text_in_the_target_language_turns_the_target_or_asks(only_t5_small, user):
    page = user.go("translate")
    english = "My sister has two cats, and I have no time for them today."
    swap = page.swap_button.mapTo(page, QPoint())
    assert not translate(user, english)
    assert page.picker.source.currentText() == "English (detected)"
    assert page.banner.property("role") == "info"
    assert page.swap_button.mapTo(page, QPoint()) == swap
    german = "Meine Schwester hat zwei Katzen, und ich habe heute leider keine Zeit."
    assert "sister" in translate(user, german)
    assert "Katzen" in translate(user, english)
    assert page.banner.isHidden()
    choose(page.picker.target, "English")
    assert "Choose the language" in user.settle().banner.text.text()
    assert page.picker.route.target == "en"


def test_using_a_model_for_another_language_leaves_the_text_under_recent(only_t5_small, user):
    page = user.go("translate")
    page.picker.set_languages(*DE_EN)
    translate(user, "Ich mag Hunde.")
    starter = page.picker.route.models[0]
    user.window.use_model("t5-small")
    assert not user.settle().source.toPlainText()
    with closing(DraftStore()) as store:
        assert ("Ich mag Hunde.", DE_EN) in [each[1:] for each in store.recent()]
    user.window.use_model(starter)
    translate(user, "Ich bin müde.")
    user.window.use_model(starter)
    assert "tired" in user.settle().text()


def test_a_tables_columns_line_up(page, user):
    translate(user, "Hund\t111\nMeine alte Katze\t222")
    for box in (page.source, page.target):
        cells = [box.document().find(number) for number in ("111", "222")]
        user.until(lambda box=box, cells=cells: len({box.cursorRect(c).x() for c in cells}) == 1)


def test_doubts_are_stepped_through_dismissed_and_counted_on_copying(page, user):
    hard = "Die Nebenkostenabrechnung ergibt eine Nachzahlung. Die Kaution wird nie verrechnet."
    translate(user, f"Ich mag Hunde. {hard}")
    user.until(lambda: "2 of 3 sentences" in page.summary.text.text())
    first, second = underlined(page, Line.WaveUnderline)
    for key, modifier, wanted in [
        (Qt.Key.Key_F8, Qt.KeyboardModifier.NoModifier, first),
        (Qt.Key.Key_F8, Qt.KeyboardModifier.ShiftModifier, second),
    ]:
        user.qtbot.keyClick(page.source, key, modifier)
        assert highlighted(page)[1] == wanted
    assert page.detail.status.text().startswith("May be wrong: ")
    user.qtbot.keyClick(page.target, Qt.Key.Key_K, CTRL)
    assert underlined(page, Line.WaveUnderline) == [first]
    user.press("Copy")
    assert QApplication.clipboard().text() == page.target.toPlainText()
    assert "1 of 3 sentences may be wrong" in page.banner.text.text()


def test_swapping_back_restores_the_original_even_after_a_restart(only_t5_small, user):
    page = user.go("translate")
    original = "Meine  Schwester hat zwei Katzen!!"
    translation = translate(user, original)
    user.click(page.swap_button)
    assert page.source.toPlainText() == translation
    assert "Katzen" in user.settle().text()
    page = restart(user)
    page.source.appendPlainText("It rains.")
    user.settle()
    user.click(page.swap_button)
    assert (page.source.toPlainText(), user.settle().text()) == (original, translation)
    assert page.picker.detecting
    user.click(page.swap_button)
    assert page.source.toPlainText().endswith("It rains.")
    user.settle()
    user.click(page.swap_button)
    choose(page.picker.target, "French")
    assert "chats" in user.settle().text()
    assert page.through.isVisible()


def test_a_word_file_is_edited_and_saved_after_it_has_gone(page, user, tmp_path):
    translate(user, "Ich bin müde.")
    letter = docx.Document()
    paragraph = letter.add_paragraph("Ich habe zwei ")
    paragraph.add_run("Katzen").bold = True
    paragraph.add_run(".")
    letter.sections[0].header.paragraphs[0].text = "Wo ist der Bahnhof?"
    letter.save(file := tmp_path / "Brief.docx")
    user.drop(file)
    assert page.source.isReadOnly()
    retype(user, "cats", "kittens")
    assert "I have two kittens." in page.target.toPlainText()
    file.unlink()

    page = restart(user)
    user.save_as(tmp_path / "out")
    user.press("Save…")
    user.settle()
    saved = docx.Document(tmp_path / "out.docx")
    assert [run.text for run in saved.paragraphs[0].runs if run.bold] == ["kittens"]
    assert "station" in saved.sections[0].header.paragraphs[0].text
    user.save_as(tmp_path / "out.srt")
    user.press("Save…")
    assert "cannot be saved" in user.settle().banner.text.text()
    assert not (tmp_path / "out.srt").exists()

    user.press("New text")
    assert not page.source.isReadOnly()
    (menu := page.texts.recent_button.menu()).aboutToShow.emit()
    assert [each.text().split("\t")[0] for each in menu.actions()[:2]] == [
        "Brief.docx",
        "Ich bin müde.",
    ]
    menu.actions()[1].trigger()
    assert "tired" in user.settle().text()


def test_a_long_paste_is_loaded_in_parts_and_one_past_the_limit_is_refused(page, user):
    translate(user, "Danke!")
    page.source.moveCursor(QTextCursor.MoveOperation.End)
    for lines, wanted in ((400_000, "Danke!"), (20_000, "Danke!" + "\nIch mag Hunde." * 20_000)):
        QApplication.clipboard().setText("\r\nIch mag Hunde." * lines)
        page.source.paste()
        assert user.settle().source.toPlainText() == wanted
        assert ("limit of 5 MB" in page.banner.text.text()) == (lines == 400_000)
    assert page.text().count("I like dogs.") == 20_000


def test_two_windows_that_change_one_text_keep_both_versions():
    with closing(DraftStore()) as one, closing(DraftStore()) as other:
        mine = one.add(Draft("Hallo.", DE_EN))
        theirs = other.load(mine.id)
        mine.text, theirs.text = "Hallo, Eva.", "Hallo, Tom."
        one.save_text(mine)
        other.save_text(theirs)
        assert [title for _, title, _ in one.recent()] == ["Hallo, Tom.", "Hallo, Eva."]


def test_subtitles_are_stopped_carried_on_and_saved(page, user, write, tmp_path):
    cue = "{0}\r\n00:00:01,000 --> 00:00:02,000\r\nIch mag Tom und {0} Hunde.\r\n\r\n"
    file = write("Film.srt", "".join(map(cue.format, range(1, 301))), "cp1252")

    def stop(event):
        if isinstance(event, Partial) and isinstance(event.value, Rows):
            page.runner.stop()

    page.runner.reported.connect(stop)
    user.drop(file)
    page.runner.reported.disconnect(stop)
    assert 0 < page.text().count("dogs") < 300
    retype(user, "Tom", "Thomas")
    user.press("Carry on", within=page.banner)
    user.settle()
    user.save_as(tmp_path / "out")
    user.press("Save…")
    user.settle()
    lines = (tmp_path / "out.srt").read_text().split("\n")
    assert lines[0::4][:-1] == list(map(str, range(1, 301)))
    assert all("dogs" in line for line in lines[2::4])
    assert "Thomas" in lines[2]


def test_corrections_are_searched_edited_removed_imported_and_exported(page, user, tmp_path):
    translate(user, "Ich mag Hunde. Ich bin müde.")
    retype(user, "dogs", "hounds")
    theirs = [("Ich mag Hunde.", "Dogs are nice."), ("Ich bin müde.", "I am worn out.")]
    write_tmx(file := tmp_path / "theirs.tmx", theirs, DE_EN, Monitor())
    user.press("Corrections…")
    dialog = page.findChild(CorrectionsDialog)
    user.until(lambda: dialog.model.rows)
    dialog.import_file(file)
    user.until(lambda: dialog.banner.buttons)
    assert page.text() == "I like hounds. I am worn out."

    user.type(dialog.search, "HOUND")
    dialog.table.selectRow(0)
    user.press("Edit", dialog)
    user.type(field := dialog.table.findChild(QLineEdit), "I love dogs.")
    user.qtbot.keyClick(field, Qt.Key.Key_Return)
    user.until(lambda: page.text() == "I love dogs. I am worn out.")
    dialog.search.clear()
    dialog.table.selectAll()
    user.press("Remove", dialog)
    assert (page.text()[:12], corrections_for(*DE_EN)) == ("I like dogs.", {})
    user.press("Undo", dialog)
    user.save_as(tmp_path / "mine")
    user.press("Export…", dialog)
    user.until(lambda: "Saved" in dialog.banner.text.text())
    assert read_corrections(tmp_path / "mine.tmx", DE_EN, "", Monitor()) == corrections_for(*DE_EN)
    assert len(corrections_for(*DE_EN)) == 2
    dialog.close()


def test_selected_words_go_into_the_glossary_which_forces_them(page, user, write):
    translate(user, "Wo ist der Bahnhof?")
    select(page.source, "Bahnhof")

    def fill(dialog):
        user.qtbot.keyClicks(dialog.focusWidget(), "depot")
        dialog.accept()

    user.answer_dialog(fill)
    user.qtbot.keyClick(page.source, Qt.Key.Key_G, CTRL)
    assert "depot" in user.settle().text()
    user.press("Glossary…")
    dialog = page.findChild(GlossaryDialog)
    user.until(lambda: dialog.model.rows)
    user.type(dialog.term, "Vogel")
    user.qtbot.keyClick(dialog.term, Qt.Key.Key_Return)
    dialog.import_file(write("terms.csv", "German;English\nBahnhof;terminus\n"))
    user.until(lambda: dialog.banner.buttons)
    assert glossary_for(*DE_EN) == {"Bahnhof": "depot", "Vogel": "Vogel"}
    user.press("Use the file’s instead", dialog)
    dialog.close()
    assert "terminus" in user.settle().text()


def test_one_button_trains_on_the_corrections(page, user):
    user.press("Train on my corrections")
    assert "no corrections" in user.settle().banner.text.text()
    translate(user, "Ich mag Hunde.")
    retype(user, "dogs", "hounds")
    user.press("Train on my corrections")
    user.until(lambda: (found := page.findChild(UpdateDialog)) and found.start_button.isEnabled())
    dialog = page.findChild(UpdateDialog)
    assert dialog.table.item(0, 1).text() == "I like hounds."
    dialog.reject()


def test_a_folder_is_previewed_and_then_translated_with_the_corrections(page, user, tmp_path):
    translate(user, "Ich mag Hunde.")
    retype(user, "dogs", "hounds")
    (folder := tmp_path / "Briefe").mkdir()
    (folder / "a.txt").write_text("Ich mag Hunde.")
    (folder / "b.json").write_text('{"a": "Hund"}')
    user.drop(folder)
    dialog = page.findChild(BatchDialog)
    user.until(dialog.start_button.isEnabled)
    assert dialog.summary.text() == "1 file to translate from German into English"
    assert not (tmp_path / "Briefe-en").exists()
    user.click(dialog.start_button)
    user.until(lambda: "Translated 1 file" in dialog.summary.text())
    assert (tmp_path / "Briefe-en" / "a.txt").read_text() == "I like hounds."
    assert dialog.table.texts()[1][1].startswith("Left out")
    dialog.close()


def test_right_to_left_text_starts_at_the_right_even_with_a_latin_word(page, user):
    page.picker.set_languages("he", "en")
    translate(user, "SeqStudio הוא טוב.")
    page.source.moveCursor(QTextCursor.MoveOperation.End)
    assert page.source.cursorRect().x() > page.source.width() / 2
    page.picker.set_languages(*DE_EN)
    translate(user, "Danke.")
    assert page.source.cursorRect().x() < page.source.width() / 2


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


def test_a_question_about_a_files_encoding_can_be_answered(page, user, write):
    names = ["ナミビア", "タンザニア", "オセアニア", "リベリア", "ミャンマー"]
    file = write("a.txt", "".join(f"{name}\tNumber {n}\n" for n, name in enumerate(names)), "cp932")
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
