"""A task and ready models that another package adds, with no edit to SeqStudio."""

from pathlib import Path

import pytest
from PySide6.QtCore import Qt

from seqstudio.__main__ import main
from seqstudio.models import naming, registry


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("plugin"))
    registry._added.cache_clear()
    yield
    registry._added.cache_clear()


def test_an_added_task_and_model_have_a_command(capsys):
    assert main(["count", "to be or not"]) == 0
    assert main(["count", "to be or not", "--model", "letters"]) == 0
    assert capsys.readouterr().out == "4 words\n12 letters\n"
    assert main(["models", "list"]) == 0
    assert ["letters", "count", "method"] in map(str.split, capsys.readouterr().out.splitlines())
    assert naming.free_name("letters") == "letters-2"
    with pytest.raises(SystemExit):
        main(["--help"])
    assert "count the words in a text" in capsys.readouterr().out


def test_a_task_without_training_is_refused_where_that_is_needed(poem, capsys):
    with pytest.raises(SystemExit):
        main(["train", "count", str(poem), "--name", "mine"])
    assert main(["evaluate", "words", str(poem)]) == 1
    assert "Count models cannot be scored" in capsys.readouterr().err


def test_an_added_task_has_a_panel_a_shortcut_and_its_dropped_files(user, qtbot, write):
    page = user.drop(write("line.tally", "to be or not"))
    assert (user.window.current, page.result.text()) == ("count", "4 words")
    assert list(user.window.panel("count").pages) == ["use"]

    user.go("generate")
    qtbot.keyClick(user.window, Qt.Key.Key_7, Qt.KeyboardModifier.ControlModifier)
    assert user.window.page is page
    page.picker.select("letters")
    user.press("Tally")
    assert user.settle().result.text() == "12 letters"
