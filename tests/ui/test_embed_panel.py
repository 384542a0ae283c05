from itertools import combinations

from PySide6.QtCore import Qt

from seqstudio.ui.panels.embed.page import ScoreDialog


def listed(page):
    return [page.neighbours.item(row, 0).text() for row in range(page.neighbours.rowCount())]


def test_the_first_map_has_labels_that_do_not_overlap_and_can_be_clicked(user):
    page = user.go("embed")
    labels = page.plot.labels
    user.until(lambda: len(labels.placed) > 30)
    assert not any(one.intersects(other) for one, other in combinations(labels.placed.values(), 2))
    index, box = next(iter(labels.placed.items()))
    word, place = labels.words[index], labels.mapToScene(box.center())
    page.plot.point_at(place)
    assert page.plot.readout.text().startswith(word)
    view = page.plot.view
    user.qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=view.mapFromScene(place))
    user.until(lambda: len(listed(page)) == 10)
    assert page.search.text() == word


def test_a_dropped_file_answers_analogies_and_survives_a_damaged_one(user, royals, write, tmp_path):
    page = user.drop(royals)
    assert (user.window.current, page.count.text()) == ("embed", "606 words, 10 dimensions")
    user.type(page.search, "kign - man + woman")
    user.until(page.banner.isVisible)
    user.press("king", within=page.banner)
    user.until(lambda: listed(page)[:1] == ["queen"])
    labels = page.plot.labels
    arrows = [(labels.words[start], labels.words[end]) for start, end in labels.arrows]
    assert arrows == [("man", "king"), ("woman", "queen")]
    page.projection.setCurrentText("t-SNE")
    assert user.settle().plot.map.axes is None
    assert len(labels.arrows) == 2

    for field, text in zip(page.comparison.fields, ("boy", "the boy"), strict=True):
        user.type(field, text)
    user.until(lambda: page.comparison.result.text() == "Similarity 1.00")
    assert "the" in page.comparison.remark.text()

    user.drop(write("cut.txt", royals.read_text("utf-8")[:-30]))
    assert "Line 606" in page.banner.text.text()
    assert page.picker.choices.currentText() == "royals.txt"
    user.save_as(tmp_path / "out.txt")
    page.exporter.menu.actions()[0].trigger()
    user.until(lambda: not page.exporter.runner.busy)
    assert (tmp_path / "out.txt").read_text("utf-8").startswith("606 10\nman ")

    dialog = ScoreDialog(page, page.embeddings, [write("q.txt", "man king woman queen\na b c d\n")])
    user.until(lambda: dialog.scores)
    assert (
        dialog.summary.text()
        == "100.0% of analogies right. The vocabulary covers 1 of 2 questions."
    )
    dialog.close()


def test_vectors_are_trained_in_the_dock_and_then_shown(user):
    page = user.go("embed", "train")
    user.click(page.sample_button)
    user.until(page.start_button.isEnabled)
    page.options.set_values({"epochs": 2, "dimensions": 12})
    user.click(page.start_button)
    user.until(lambda: not user.window.queue.current)
    assert user.window.dock.plot.points["validation"]
    user.press("Use it", within=user.window.dock)
    assert "12 dimensions" in user.settle().count.text()


def test_vectors_in_an_unclear_encoding_are_read_as_answered(user, write):
    page, words = (
        user.go("embed"),
        ["ナミビア", "タンザニア", "オセアニア", "リベリア", "ミャンマー"],
    )
    rows = (f"{word} {i}.5 {i * i % 5}.5 0.5\n" for i, word in enumerate(words))
    user.drop(write("v.vec", "".join(rows), "cp932"))
    user.press("ナミビア (Japanese)", within=page.banner)
    user.until(lambda: page.embeddings and list(page.embeddings.words) == words)
    assert "5 words" in page.count.text()
