"""Updating, exporting and using models whose results need a word of warning."""

import json
import shutil

import pytest
from PySide6.QtWidgets import QFileDialog

from seqstudio.training import runs
from seqstudio.ui.panels.models import DiskDialog
from seqstudio.ui.panels.update import UpdateDialog
from seqstudio.ui.widgets.table import ROW_HEIGHT
from tests.cli.conftest import RELEASED
from tests.cli.test_direction import GERMAN
from tests.training.test_verdicts import classified


def preview(user, monkeypatch, model, file):
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(file)], ""))
    page = user.go("models")
    page.refresh(select=model)
    user.click(page.update_button)
    user.until(lambda: any(each.isVisible() for each in page.findChildren(UpdateDialog)))
    [dialog] = [each for each in page.findChildren(UpdateDialog) if each.isVisible()]
    user.until(lambda: not dialog.runner.busy)
    return dialog


@pytest.mark.parametrize(
    ("heading", "note"),
    [
        ("", "other way round"),
        ("English\tGerman\n", "were swapped"),
        ("German\tEnglish\n", "named German holds English"),
    ],
)
def test_an_update_is_previewed_and_can_be_turned_round(user, write, monkeypatch, heading, note):
    file = write("deu.txt", heading + "\n".join(f"{en}\t{de}" for de, en in GERMAN))
    dialog = preview(user, monkeypatch, "tatoeba-de-en", file)
    assert dialog.table.horizontalHeaderItem(0).text() == "German"
    assert dialog.table.item(0, 0).text() == GERMAN[0][0]
    assert note in dialog.notes.text()
    for side in (1, 0):
        user.click(dialog.swap_button)
        user.until(dialog.start_button.isEnabled)
        assert dialog.table.item(0, 0).text() == GERMAN[0][side]
    user.press("Cancel", dialog)
    assert runs.all_runs() == []


def test_an_update_starts_only_from_a_preview_that_worked(home, user, write, sales, monkeypatch):
    shutil.copytree(RELEASED / "models/forecast", home / "models/shop")
    dialog = preview(user, monkeypatch, "shop", write("empty.csv", ""))
    assert "empty" in dialog.banner.text.text()
    assert not dialog.start_button.isEnabled()
    user.press("Cancel", dialog)

    dialog = preview(user, monkeypatch, "shop", sales)
    assert (dialog.table.rowCount() > 0, dialog.swap_button.isVisible()) == (True, False)
    user.click(dialog.start_button)
    user.until(lambda: [run.record.name for run in runs.readable_runs()] == ["shop-updated"])


def test_an_export_asks_about_the_users_data(home, user, tmp_path):
    shutil.copytree(RELEASED / "models/forecast", home / "models/shop")
    page, file, asked = user.go("models"), tmp_path / "shop.seqmodel", []
    page.refresh(select="shop")
    for answer in ("Cancel", "Export"):

        def reply(box, answer=answer):
            asked.append(box.informativeText())
            user.press(answer, box)
            if answer == "Export":
                user.save_as(file)

        assert not file.exists()
        user.answer_dialog(reply)
        user.click(page.export_button)
        user.settle()
    assert file.exists()
    assert ["“Passengers”" in text for text in asked] == [True, True]


@pytest.mark.parametrize("task", ["generate", "translate", "caption", "classify"])
def test_a_bad_verdict_is_shown_wherever_the_model_is_chosen(hub, home, user, task):
    folder = shutil.copytree(RELEASED / "models" / task, home / "models/poor")
    if task == "classify":  # The others are of no use as they are.
        card = json.loads((folder / "model.json").read_text())
        card["scores"] |= classified(12, 13, 36)
        (folder / "model.json").write_text(json.dumps(card))
    models = user.go("models")
    models.refresh(select="poor")
    verdict = models.warning.text()
    assert models.warning.isVisible()
    assert verdict.startswith(models.table.item(models.table.currentRow(), 2).text())
    user.click(models.use_button)
    picker = user.settle().picker
    assert (picker.warning.isVisible(), picker.warning.text()) == (True, verdict)
    picker.select(user.window.page.task.starter)
    assert not picker.warning.isVisible()


def test_disk_use_shows_each_consequence_whole(hub, home, user):
    (home / "cache/vectors").mkdir(parents=True)
    (home / "cache/vectors/a").write_text("1")
    (dialog := DiskDialog(user.go("models"))).show()
    user.until(dialog.table.rowCount)
    dialog.setFixedWidth(380)
    user.qtbot.waitUntil(lambda: dialog.table.rowHeight(0) > ROW_HEIGHT, timeout=20_000)
