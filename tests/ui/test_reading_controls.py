"""Where a note says that a sheet or an encoding can be chosen, the control is there."""

import xlsxwriter
from PySide6.QtCore import Qt

from tests.cli.test_direction import GERMAN
from tests.ui.test_models_panel import preview

FRENCH = "Le garçon a mangé une crêpe à la fenêtre de l'hôtel, près de la forêt."


def pick(form, setting, choice):
    field = form.editors[setting]
    assert field.isVisible()
    next(each for each in field.choices.actions() if each.text() == choice).trigger()


def workbook(file, **sheets):
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file


def test_classify_labels_another_sheet(user, tmp_path):
    page = user.go("classify")
    january, february = [["review"], ["A dull mess"], ["It is superb"]], [["text"], ["A fine film"]]
    user.drop(workbook(tmp_path / "r.xlsx", Jan=january, Feb=february))
    pick(page.reading, "sheet", "Feb")
    assert user.settle().file_tab.result.data.items == ["A fine film"]


def test_translate_reads_its_document_again_only_when_the_encoding_changes(hub, user, write):
    page = user.go("translate")
    page.open_paths([write("letter.txt", FRENCH, "cp1252")])
    assert user.settle().source.toPlainText() == FRENCH
    pick(page.reading, "encoding", "cp1250")
    assert user.settle().source.toPlainText() == FRENCH.encode("cp1252").decode("cp1250")
    page.source.appendPlainText("Merci.")
    page.reading.editors["encoding"].editingFinished.emit()
    assert user.settle().source.toPlainText().endswith("Merci.")


def test_an_update_takes_an_encoding_or_a_sheet(user, write, tmp_path, monkeypatch):
    lines = (f"Señor: {german}\t{english}" for german, english in GERMAN)
    dialog = preview(user, monkeypatch, "tatoeba-de-en", write("p.txt", "\n".join(lines), "cp850"))
    (field := dialog.reading.editors["encoding"]).setFocus()
    user.type(field, "cp850")
    user.qtbot.keyClick(field, Qt.Key.Key_Return)
    user.until(dialog.start_button.isEnabled)
    assert dialog.table.item(0, 0).text().startswith("Señor")
    user.press("Cancel", dialog)

    file = workbook(tmp_path / "p.xlsx", Old=GERMAN[:30], New=GERMAN[30:])
    dialog = preview(user, monkeypatch, "tatoeba-de-en", file)
    pick(dialog.reading, "sheet", "New")
    user.until(dialog.start_button.isEnabled)
    assert dialog.table.item(0, 0).text() == GERMAN[30][0]
