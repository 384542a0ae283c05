import gzip
import hashlib
import json
import multiprocessing
import subprocess
import sys
import textwrap

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Phase
from seqstudio.core.paths import require_not_source
from seqstudio.models import store
from seqstudio.models.downloads import WebFile

ENDLESS = {"steps": 10**7, "early_stopping": False}


def start(user, name, settings):
    page = user.settle()
    page.options.set_values(settings)
    user.type(page.name, name)
    user.click(page.start_button)


def test_train_pause_stop_and_train_again_while_another_panel_works(user, poem, tiny):
    window, dock = user.window, user.window.dock
    page = user.drop(poem)
    assert "2,880 characters" in page.card.summary.text()
    assert "parameters" in page.card.network.heading.text()
    start(user, "first", tiny("generate", **ENDLESS))
    start(user, "second", tiny("generate"))
    start(user, "second", {})
    assert "already being trained" in page.banner.text.text()
    assert dock.queue_button.text() == "1 waiting"
    user.until(lambda: len(dock.plot.points["validation"]) > 3 and dock.sample.toPlainText())
    assert len(dock.plot.curves["training"].getData()[0]) > 3

    translate = user.go("translate")
    user.type(translate.source, "Danke!")
    user.until(lambda: "Thank" in translate.text())

    user.press("Pause")
    assert dock.state.text() == "Paused"
    user.press("Resume")
    drawn = len(dock.plot.points["training"])
    user.until(lambda: len(dock.plot.points["training"]) > drawn)
    user.press("Pause")
    user.click(dock.stop_button)
    assert dock.state.text() == "Stopping…"
    user.until(lambda: not window.queue.current)
    endings = [store.find(name).card().training.ending for name in ("first", "second")]
    assert endings == ["stopped", "finished"]
    user.press("Use it")
    assert (window.current, window.page.picker.name) == ("generate", "second")
    assert dock.isHidden()

    user.quit()
    user.launch()
    page = user.go("generate")
    assert page.picker.name == "second"
    page.picker.choices.setCurrentText("first")
    user.click(page.run_button)
    assert set(user.settle().text()) <= set(poem.read_text())
    assert len(page.text()) == 500
    table = user.go("models").table
    assert {"first", "second"} <= {table.item(row, 0).text() for row in range(table.rowCount())}


@pytest.mark.parametrize("task", ["caption", "translate", "forecast"])
def test_the_other_panels_train_on_their_samples(user, tiny, request, task):
    if task == "caption":
        request.getfixturevalue("vgg_weights")
    page = user.go(task, "train")
    user.click(page.sample_button)
    assert user.settle().card.preview.rowCount() > 0
    start(user, "mine", tiny(task, steps=10))
    user.until(lambda: not user.window.queue.current)
    assert "saved as “mine”. On test data" in user.window.dock.banner.text.text()
    assert user.go(task).picker.choices.findData("mine") >= 0


def test_the_column_to_train_on_is_picked_from_a_list(user, write):
    page = user.go("forecast", "train")
    user.drop(
        write(
            "t.csv",
            "Year,R&D,Sales\n" + "".join(f"{1980 + i},{i % 3},{i * i}\n" for i in range(40)),
        )
    )
    actions = page.options.main.editors["column"].choices.actions()
    assert [action.text() for action in actions] == ["All", "R&&D", "Sales"]
    actions[1].trigger()
    user.until(lambda: page.card.preview.rowCount() == 1)
    assert page.card.preview.item(0, 0).text() == "R&D"


def test_too_little_data_and_a_blown_up_loss_are_explained_inline(user, write, poem, tiny):
    page = user.drop(write("short.txt", "Too short."))
    assert "too little text" in page.banner.text.text()
    assert not page.start_button.isEnabled()
    user.drop(poem)
    user.drop(write("empty.txt", ""))
    assert "empty.txt is empty" in page.banner.text.text()
    assert (page.paths, page.name.text(), page.card.preview.isVisible()) == ([poem], "poem", True)
    wild = {"optimizer": "sgd", "learning_rate": 100, "clip_norm": 0, "warmup_steps": 0, "l2": 1}
    start(user, "wild", tiny("generate", **wild))
    user.until(lambda: not user.window.queue.current)
    assert "Lower the learning rate" in user.window.dock.banner.text.text()


def test_example_data_is_offered_downloaded_and_previewed(user, hub):
    hub.body = gzip.compress(b"All the world is a stage.\n" * 50)
    file = WebFile(
        title="A play",
        stem="stage",
        url=f"http://127.0.0.1:{hub.server_port}/input.gz",
        size=len(hub.body),
        sha256=hashlib.sha256(hub.body).hexdigest(),
        terms="public domain",
    )
    page = user.go("generate", "train")
    page.get_example([file])
    assert ("1 kB, public domain" in page.banner.text.text(), hub.starts) == (True, [])
    user.press("Download")
    assert "1,300 characters" in user.settle().card.summary.text()


def test_a_change_to_a_preset_is_named_and_the_sample_stays_within_reach(user, poem):
    page = user.go("generate", "train")
    user.drop(poem)
    page.change({"minutes": 0.3})
    assert "Changed in Advanced: Minutes." in page.options.description.text()
    user.click(page.options.presets["balanced"])
    assert "Changed" not in page.options.description.text()
    [sample] = [a for a in page.card.others.menu().actions() if a.text() == "Use sample data"]
    sample.trigger()
    user.until(lambda: page.card.files.text() == "python-reference.txt")


def test_the_training_uses_what_the_page_read_unless_the_file_has_changed(user, poem, tiny):
    phases = []
    user.window.queue.reported.connect(lambda e: isinstance(e, Phase) and phases.append(e.name))
    page = user.drop(poem)
    page.change(tiny("generate", steps=2))
    start(user, "same", {})
    user.until(lambda: not user.window.queue.current)
    assert "Training" in phases
    assert not {"Reading the text", "Building the vocabulary"} & set(phases)

    page.change({"steps": 1})
    user.settle()
    poem.write_text(poem.read_text().upper())
    start(user, "changed", {})
    user.until(lambda: not user.window.queue.current)
    assert "Reading the text" in phases
    first, second = (store.find(name).card().training for name in ("same", "changed"))
    assert first.data_fingerprint != second.data_fingerprint


def test_no_export_replaces_a_file_that_the_page_had_a_worker_read(user, poem):
    user.go("generate", "train")
    user.drop(poem)
    with pytest.raises(UserError, match="Nothing was saved"):
        require_not_source(poem)


def test_a_killed_worker_costs_one_run_which_can_be_resumed(user, poem, tiny):
    dock, queue = user.window.dock, user.window.queue
    user.drop(poem)
    start(user, "lost", tiny("generate", **ENDLESS))
    user.until(lambda: dock.plot.points["training"])
    for worker in multiprocessing.active_children():
        worker.kill()
    user.until(lambda: not queue.current)
    assert "lack of memory" in dock.banner.text.text()
    assert queue.free_name("lost") == "lost-2"
    user.press("Resume", within=dock.banner)
    user.until(dock.sample.toPlainText)  # The curve's earlier points come back sooner.
    user.click(dock.stop_button)
    user.until(lambda: not queue.current)
    assert store.find("lost").card().training.ending == "stopped"


CLOSE_MID_RUN = """
    import json, multiprocessing, sys
    from pathlib import Path
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication
    from seqstudio.ui import app

    window = app.create_window()
    app.create_window = lambda **_: window
    window.painted.connect(
        lambda: print(sorted({"tensorflow", "pandas", "sklearn", "nltk"} & set(sys.modules)))
    )

    def script():
        while not getattr(window.page, "start_button", None) or window.page.runner.busy:
            yield
        window.page.options.set_values(json.loads(sys.argv[2]))
        window.page.start()
        while len(window.dock.plot.points["validation"]) < 3:
            yield
        for answer in ("Cancel", "Stop and quit"):
            QTimer.singleShot(0, window.close)
            while not (box := QApplication.activeModalWidget()):
                yield
            print("asked", window.queue.stopping)
            next(button for button in box.buttons() if button.text() == answer).click()
            yield

    steps, timer = script(), QTimer(interval=50)
    timer.timeout.connect(lambda: next(steps, None))
    timer.start()
    status = app.run_window([Path(sys.argv[1])])
    print("tensorflow" in sys.modules, multiprocessing.active_children())
    sys.exit(status)
"""


def test_closing_mid_run_keeps_the_weights_and_the_window_never_imports_tensorflow(poem, tiny):
    settings = json.dumps(tiny("generate", **ENDLESS))
    command = [sys.executable, "-c", textwrap.dedent(CLOSE_MID_RUN), poem, settings]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=300)
    said = ["[]", "asked False", "asked False", "False []"]
    assert (ended.returncode, ended.stdout.splitlines()) == (0, said), ended.stderr
    assert store.find("poem").card().training.ending == "stopped"
