import json

import pytest
from PySide6.QtWidgets import QCheckBox, QDialog

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Point
from seqstudio.core.preferences import preferences
from seqstudio.models import store
from seqstudio.models.downloads import fetch
from seqstudio.models.pinned import CHRONOS
from seqstudio.models.registry import get_task
from seqstudio.tasks.generate import lessons
from seqstudio.training import runs
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train
from seqstudio.ui.panels.runs.commands import SideBySide
from seqstudio.ui.panels.runs.plots import smoothed
from seqstudio.ui.training import queue
from seqstudio.ui.widgets.form import SettingsForm

LINEAR = {"network": "linear", "minutes": 0, "steps": 30}


def forecaster(name, sales, monitor=None, **settings):
    recipe = Recipe("forecast", LINEAR | settings)
    return train(get_task("forecast"), [sales], name, recipe, monitor or Monitor())


def cells(table):
    columns = range(table.columnCount())
    return [
        [table.item(r, c).text() for c in columns if table.item(r, c)]
        for r in range(table.rowCount())
    ]


def choose(button, title):
    [action] = [each for each in button.menu().actions() if each.text() == title]
    assert action.isEnabled()
    action.trigger()


def finish(user, name):
    """Wait for the run of that name to end, and to be the one on show."""
    user.until(lambda: name in user.window.queue.names)
    user.until(lambda: not user.window.queue.current)
    page = user.window.page
    user.until(lambda: page.shown[0].title == name and page.shown[0].run.record.status != "running")
    return user.settle()


def test_runs_are_compared_diagnosed_mended_and_exported(user, sales, home, tmp_path):
    forecaster("calm", sales)
    forecaster("wild", sales, learning_rate=20, clip_norm=0)
    (home / "runs/broken").mkdir()
    user.go("runs")
    page = user.settle()
    assert [row[:3:2] for row in page.table.texts()] == [
        ["wild", "Finished"],
        ["calm", "Finished"],
        ["broken", "Cannot be read"],
    ]
    page.table.selectAll()
    user.settle()
    assert [row[0] for row in cells(page.settings)].count("Learning rate") == 1
    raw = page.curves.plot.lines["wild", "validation"]
    page.curves.smoothing.setValue(50)
    page.curves.axis.setCurrentText("Wall time")
    seconds, losses = page.curves.plot.lines["wild", "validation"]
    assert losses == smoothed(raw[1], 0.5) != raw[1]
    assert seconds != raw[0]
    assert ("calm", "training") in page.curves.plot.lines

    page.table.selectRow(0)
    user.settle()
    assert page.verdict.heading.text() == "Worse than a simple rule"
    assert page.verdict.diagnosis.text() == "Diverged"
    user.save_as(tmp_path / "report.html")
    choose(page.commands.export_button, "Report as HTML…")
    user.until(lambda: (tmp_path / "report.html").exists())
    assert "Diverged" in (tmp_path / "report.html").read_text("utf-8")
    user.click(page.verdict.apply_button)
    finish(user, "wild-2")
    assert store.find("wild-2").card().settings["learning_rate"] == 2

    user.click(page.commands.again_button)
    again = user.settle()
    assert (again.paths, again.options.values()["learning_rate"]) == ([sales], 2)


def test_a_run_of_a_task_that_is_gone_hides_no_others(user, sales):
    forecaster("calm", sales)
    with runs.Run.begin(Recipe("gone"), [], {}, name="orphan", data_fingerprint="") as run:
        run.update(status="finished", validation_loss=1.0, scores={"skill": 1})
    user.go("runs")
    page = user.settle()
    assert [row[0] for row in page.table.texts()] == ["orphan", "calm"]
    assert page.verdict.heading.text() == "Not tested"
    assert not page.commands.again_button.isEnabled()
    page.table.selectAll()
    user.settle()
    assert "orphan: not scored" in page.verdict.reason.text()
    assert list(page.boxes.plot.boxes) == ["orphan", "calm"]


def test_tuning_and_repeats_fill_the_trial_table_and_the_boxes(user, tmp_path):
    task = get_task("embed")
    train(
        task,
        task.write_sample(tmp_path),
        "m",
        Recipe("embed", {"epochs": 1, "dimensions": 8}),
        Monitor(),
    )
    user.go("runs")
    page = user.settle()

    def three_trials(dialog):
        dialog.findChild(SettingsForm).set_values({"trials": 3})
        for box in dialog.findChildren(QCheckBox):
            box.setChecked(box.text() == "Learning rate")
        dialog.accept()

    user.answer_dialog(three_trials)
    page.commands.more_button.menu().actions()[1].trigger()
    finish(user, "m-tuned")
    assert sorted(row[1] for row in cells(page.trials)) == ["Best", "Done", "Done"]
    assert page.boxes.view.currentText() == "By learning rate"
    assert len(page.boxes.plot.boxes) == 3

    user.answer_dialog(three_trials)
    choose(page.commands.more_button, "Repeat with seeds or folds…")
    finish(user, "m-tuned-seeds")
    assert [len(values) for values in page.boxes.plot.boxes.values()] == [3]
    assert not page.commands.use_button.isEnabled()


def test_the_next_launch_offers_to_resume_until_it_is_declined(user, sales, recorder):
    for name in ("older", "newer"):
        stopping = recorder(lambda job, event: isinstance(event, Point) and job.stop())
        forecaster(name, sales, stopping)
    user.quit()
    user.launch()
    offer = user.window.offer
    user.until(offer.isVisible)
    assert "“newer” was stopped" in offer.banner.text.text()
    user.press("Resume", offer)
    user.until(lambda: not user.window.queue.current)
    assert store.find("newer").card().training.steps == 30
    user.press("Not now", offer)
    user.until(lambda: runs.find_run("older").record.offered)
    assert not offer.isVisible()
    assert runs.find_run("older").resumable


def test_the_dock_and_the_page_open_with_the_verdict_and_a_checkpoint_can_be_freed(
    user, sales, recorder
):
    forecaster("halted", sales, recorder(lambda job, e: isinstance(e, Point) and job.stop()))
    user.go("runs")
    page = user.settle()
    assert page.verdict.heading.text() == "Not tested"
    assert "Its checkpoint takes" in page.verdict.facts.text()
    user.answer_dialog(lambda dialog: user.press("Free", dialog))
    choose(page.commands.more_button, "Free its checkpoint…")
    user.until(lambda: not page.commands.resume_button.isVisible())
    assert store.find("halted").weights()

    recipe = Recipe(
        "forecast", LINEAR | {"steps": 4, "learning_rate": 1e-6, "differencing": "none"}
    )
    user.window.queue.add(queue.training("idle", [sales], recipe))
    finish(user, "idle")
    assert page.verdict.heading.text() == "Worse than a simple rule"
    assert user.window.dock.banner.text.text().startswith("Worse than a simple rule.")


def test_an_example_keeps_best_and_last_weights_to_try_side_by_side(user, monkeypatch):
    monkeypatch.setitem(lessons._LESSONS["overfit"][2], "steps", 12)
    page = user.go("runs")
    choose(page.commands.examples_button, "Overfit")
    user.until(lambda: page.shown and page.shown[0].last_model == "overfit-last")
    assert not page.shown[0].settings["early_stopping"]
    user.click(page.verdict.compare_button)
    dialog = page.findChild(SideBySide)
    user.until(dialog.save_button.isEnabled)
    assert all(
        len(draft.text()) > 400 and draft.text().startswith("The ") for draft in dialog.drafts
    )
    dialog.close()


def test_preferences_are_stored_and_offline_refuses_downloads(no_chronos, user, home):
    def stay_offline(dialog):
        dialog.findChild(SettingsForm).set_values({"offline": True, "threads": 1})
        dialog.accept()

    actions = {
        a.text(): a for menu in user.window.menuBar().actions() for a in menu.menu().actions()
    }
    user.answer_dialog(stay_offline)
    actions["&Preferences…"].trigger()
    assert (
        json.loads((home / "preferences.json").read_text())["threads"] == preferences().threads == 1
    )
    with pytest.raises(UserError, match="stay offline"):
        fetch(CHRONOS, Monitor())
    assert no_chronos.starts == []

    actions["&About"].trigger()
    [about] = [each for each in user.window.findChildren(QDialog) if each.isVisible()]
    user.until(about.save_button.isEnabled)
    assert all(name in about.notices.toPlainText() for name in ("LGPL", "tensorflow", "Karpathy"))
    about.close()


def test_the_dock_and_banners_do_not_make_the_window_grow(user, sales):
    forecaster("calm", sales)
    window = user.window
    window.resize(1240, 660)
    user.go("runs")
    page = user.settle()
    window.toggle_dock()
    for banner in (page.banner, window.dock.banner):
        banner.show_note("It was stopped. " * 20, {"See the run": banner.clear})
    user.until(lambda: window.minimumSizeHint().height() > 660)
    user.qtbot.wait(50)
    assert window.height() == 660
    for part in (page.commands, window.dock, window.statusBar()):
        assert part.mapTo(window, part.rect().bottomLeft()).y() < 660
