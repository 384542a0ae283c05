import csv

from PySide6.QtCore import Qt

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.classify.task import TASK
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train


def train_from(user, page, **values):
    user.until(page.start_button.isEnabled)
    page.options.set_values(values)
    user.click(page.start_button)


def use_it(user):
    user.until(lambda: not user.window.queue.current)
    user.press("Use it", within=user.window.dock)
    user.until(lambda: user.window.page.info)
    return user.window.page


def test_a_typed_text_gets_probabilities_and_its_telling_words(user):
    page = user.go("classify")
    page.text_tab.text.setPlainText("😀 The film was wonderful from the start")
    user.until(page.text_tab.text.extraSelections)
    marks = page.text_tab.text.extraSelections()
    strongest = max(marks, key=lambda mark: mark.format.background().color().alpha())
    assert (page.text_tab.answer.text(), strongest.cursor.selectedText()) == (
        "positive",
        "wonderful",
    )


def test_a_file_is_labelled_and_exported_with_its_own_columns(user, write, tmp_path):
    page = user.go("classify")
    user.drop(
        write("r.csv", "id;review;label\n007;A dull, awful mess;-5\n=8;;x\n9;Superb and moving;y\n")
    )
    assert [row[1] for row in page.file_tab.table.texts()] == ["negative", "", "positive"]
    user.save_as(tmp_path / "out.csv")
    page.exporter.menu.actions()[0].trigger()
    user.until(lambda: not page.exporter.runner.busy)
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert rows[0] == ["id", "review", "label", "predicted label", "negative", "positive"]
    assert (rows[1][:4], rows[2][0]) == (["007", "A dull, awful mess", "-5", "negative"], "'=8")

    page.score([write("t.txt", "1 A dull, awful mess\n1 Superb\n0 Boring\n0 The worst\n")])
    user.settle()
    assert "4 examples from t.txt" in page.scores.heading.text()
    page.tabs.setCurrentWidget(page.confusion)
    matrix = page.confusion.matrix
    place = matrix.visualItemRect(matrix.item(1, 0)).center()
    user.qtbot.mouseClick(matrix.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert page.confusion.examples.toPlainText() == "A dull, awful mess"


def test_preparation_is_previewed_and_minilm_can_be_declined(hub, user):
    page = user.go("classify", "train")
    user.click(page.sample_button)
    user.until(lambda: page.card.preview.columnCount() == 3)
    assert "360 texts with 3 classes" in page.card.summary.text()

    def prepared():
        return {
            word for row in range(40) for word in page.card.preview.item(row, 2).text().split(" · ")
        }

    assert "the" in prepared()
    page.options.advanced.editors["stop_words"].setChecked(True)
    user.until(lambda: "the" not in prepared())
    train_from(user, page)
    user.press("Train without", within=page.banner)
    page = use_it(user)
    assert (page.info.classes, hub.starts) == (["billing", "delivery", "returns"], [])
    assert len(page.leaderboard.table.texts()) == 2


def test_signals_are_plotted_with_their_labels(user, activities):
    train_from(user, user.drop(activities), model="forest")
    page = use_it(user)
    user.drop(activities)
    assert [name for _, _, name in page.file_tab.plot.bands.spans if name != "walk"] == [
        "sit",
        "run",
    ]
    assert page.tabs.currentWidget() is page.file_tab


def test_a_file_with_no_texts_is_asked_about_and_the_answer_is_used(user, write):
    page = user.go("classify")
    user.drop(write("r.csv", "id,code\n1,superb1\n2,awful2\n3,fine3\n"))
    assert "seems to hold texts" in page.banner.text.text()
    assert page.file_tab.table.texts() == []
    user.press("code", within=page.banner)
    user.until(page.file_tab.table.texts)
    assert page.file_tab.result.data.items == ["superb1", "awful2", "fine3"]


def test_scoring_the_training_file_says_how_much_was_left_out(user, tmp_path):
    paths, recipe = TASK.write_sample(tmp_path), Recipe("classify", {"model": "bag-linear"})
    tested = train(TASK, paths, "mine", recipe, Monitor()).card.scores["examples"]
    page = user.go("classify")
    page.picker.select("mine")
    user.until(lambda: page.info and "billing" in page.info.classes)
    page.score(paths)
    user.until(lambda: f"{tested} examples from shop-messages.csv" in page.scores.heading.text())
    assert f"has seen {360 - tested} of these 360" in page.banner.text.text()
