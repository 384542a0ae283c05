import errno
import os

import pytest

from seqstudio.__main__ import main
from seqstudio.core import paths
from seqstudio.core.errors import UserError
from seqstudio.core.paths import atomic, rename, require_new, write_text
from seqstudio.data.export import write_rows
from seqstudio.models import loader, registry


@pytest.fixture
def refusals(monkeypatch):
    """Moves are refused as Windows refuses them, once for each item put in this list."""
    left, move = [], os.replace

    def refusing(source, target):
        if left:
            left.pop()
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        move(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(paths.time, "sleep", lambda _seconds: None)
    return left


def contents(folder):
    return {each.name: each.read_text("utf-8-sig") for each in folder.iterdir()}


def test_a_file_that_is_being_read_is_replaced_once_it_is_free(write, refusals):
    file = write("run.json", "old")
    refusals += range(3)
    write_text(file, "new")
    assert contents(file.parent) == {"run.json": "new"}


def test_a_folder_that_is_being_read_is_renamed_once_it_is_free(write, refusals, tmp_path):
    folder = write("old/card.json", "{}").parent
    refusals += range(3)
    assert contents(rename(folder, tmp_path / "new")) == {"card.json": "{}"}


@pytest.mark.parametrize("name", ["old.txt", "new.txt"])
def test_a_lasting_refusal_names_the_file_and_changes_nothing(write, refusals, tmp_path, name):
    write("old.txt", "old")
    refusals += range(100)
    with pytest.raises(PermissionError) as caught:
        write_text(tmp_path / name, "new", new=name == "new.txt")
    assert caught.value.filename == str(tmp_path / name)
    assert contents(tmp_path) == {"old.txt": "old"}


def test_a_new_file_spares_those_that_appeared_and_keeps_the_result(write, tmp_path, monitor):
    def rows():
        yield ("a",)
        write("out.csv", "theirs")
        write("out-2.csv", "theirs too")

    with pytest.raises(UserError, match=r"result is in .*out-3\.csv"):
        write_rows(tmp_path / "out.csv", rows(), monitor, new=True)
    assert contents(tmp_path) == {
        "out.csv": "theirs",
        "out-2.csv": "theirs too",
        "out-3.csv": "a\n",
    }


def test_the_result_is_kept_even_if_its_name_has_no_room_for_a_number(write, tmp_path):
    file = write("ü" * 125 + "x.txt", "theirs")
    with pytest.raises(UserError, match="appeared"):
        write_text(file, "ours", new=True)
    assert sorted(contents(tmp_path).values()) == ["ours", "theirs"]


def test_a_new_folder_spares_one_that_appeared(write, tmp_path):
    with pytest.raises(UserError, match="out-2"), atomic(tmp_path / "out", new=True) as scratch:
        scratch.mkdir()
        (scratch / "a").write_text("ours")
        write("out/a", "theirs")
    assert contents(tmp_path / "out") == {"a": "theirs"}
    assert contents(tmp_path / "out-2") == {"a": "ours"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("x" * 300 + ".csv", "cannot be written"),
        ("字" * 90 + ".csv", "cannot be written"),
        ("a." + "x" * 240, "cannot be written"),
        ("missing/out.csv", "no folder"),
        ("x" * 300 + "/out.csv", "no folder"),
        ("there.csv/out.csv", "no folder"),
        ("there.csv", "exists"),
        ("dangling.csv", "exists"),
        ("out.pdf", "must end in"),
    ],
)
def test_a_name_that_cannot_be_written_is_refused_and_leaves_nothing(write, tmp_path, name, cause):
    write("there.csv", "theirs")
    (tmp_path / "dangling.csv").symlink_to(tmp_path / "gone")
    with pytest.raises(UserError, match=cause):
        require_new(tmp_path / name, ".csv")
    assert {each.name for each in tmp_path.iterdir()} == {"there.csv", "dangling.csv"}


def test_a_folder_that_cannot_be_written_is_refused(tmp_path, monkeypatch):
    def read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(os, "mkdir", read_only)
    with pytest.raises(UserError, match="Read-only file system"):
        require_new(tmp_path / "out.csv")


@pytest.mark.parametrize("command", ["forecast", "classify", "generate"])
def test_output_never_replaces_a_file_that_appeared_during_the_work(
    command, sales, tmp_path, monkeypatch, capsys
):
    words = {
        "forecast": [str(sales), "--model", "naive"],
        "classify": ["A fine film.", "--model", "sentiment"],
        "generate": ["The", "--model", "shakespeare", "--length", "5"],
    }
    output = tmp_path / "out.csv"

    def open_slowly(*arguments):
        output.write_text("theirs")
        return loader.load(*arguments)

    monkeypatch.setattr(registry, "load", open_slowly)
    assert main([command, *words[command], "--output", str(output)]) == 1
    assert output.read_text() == "theirs"
    assert "out-2.csv" in capsys.readouterr().err
    assert (tmp_path / "out-2.csv").read_bytes()
