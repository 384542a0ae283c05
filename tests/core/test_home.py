"""The library folder and the preferences, as a command finds them at start-up."""

import os
import stat
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.__main__ import main
from seqstudio.core import paths
from seqstudio.core.errors import UserError
from seqstudio.core.preferences import (
    Preferences,
    preferences,
    preferences_fault,
    save_preferences,
)
from seqstudio.tasks.caption.store import CaptionStore, Photo

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
OFFLINE = Preferences(offline=True).to_json().encode()


@pytest.fixture
def usual(tmp_path, monkeypatch):
    """The user data folder, with SEQSTUDIO_HOME unset."""
    folder = tmp_path / "data" / "SeqStudio"
    monkeypatch.delenv("SEQSTUDIO_HOME")
    monkeypatch.setattr(paths, "user_data_path", lambda *_, **__: folder)
    before = os.umask(0o022)
    yield folder
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@given(st.integers(0, len(OFFLINE) - 2), st.sampled_from([None, b"", b"\0", b"x", b"\xff", b"1"]))
def test_no_cut_and_no_bad_byte_turns_stay_offline_off(home, place, byte):
    rest = b"" if byte is None else byte + OFFLINE[place + 1 :]
    (home / "preferences.json").write_bytes(OFFLINE[:place] + rest)
    assert preferences().offline


@pytest.mark.parametrize("text", ["", "[]", "null", '{"offline": "true"}', '{"offline": true,}'])
def test_damaged_preferences_are_named_and_download_nothing(home, hub, capsys, text):
    (home / "preferences.json").write_text(text)
    assert (main(["models", "download", "t5-small"]), hub.starts) == (1, [])
    assert "preferences.json cannot be read" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        '{"threads": 1}'.encode("utf-8-sig"),
        '{"threads": 1}'.encode("utf-16"),
        Preferences(threads=1).to_json().replace("{", '{"newer": 1,').encode(),
    ],
)
def test_preferences_from_an_editor_or_a_newer_version_are_not_damaged(home, content):
    (home / "preferences.json").write_bytes(content)
    assert (preferences(), preferences_fault()) == (Preferences(threads=1), "")


def test_damaged_preferences_do_not_hide_a_library_that_was_moved(usual, tmp_path, shelve, capsys):
    usual.mkdir(parents=True)
    (tmp_path / "möved").mkdir()
    (usual / "preferences.json").write_text(Preferences(library=str(tmp_path / "möved")).to_json())
    main(["models", "list"])
    shelve("my-model")
    (usual / "preferences.json").write_text("{oops")
    paths.use_library(usual)
    assert main(["models", "list"]) == 0
    assert "my-model" in capsys.readouterr().out
    save_preferences(preferences())
    assert (preferences_fault(), (usual / "preferences.damaged.json").read_text()) == ("", "{oops")


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ("file", "is a file"),
        ("file/library", "cannot be used"),
        ("drive/library", "not connected"),
        ("drive", "not connected"),
    ],
)
def test_a_library_that_cannot_be_made_is_named_with_the_way_out(
    usual, tmp_path, write, capsys, place, cause
):
    write("file", "")
    save_preferences(Preferences(library=str(tmp_path / place)))
    assert main(["models", "list"]) == 1
    said = capsys.readouterr().err
    assert cause in said and "SEQSTUDIO_HOME" in said
    assert not (tmp_path / "drive").exists()


@pytest.mark.parametrize("leaves_a_folder", [False, True])
def test_a_library_on_an_unplugged_drive_is_not_replaced(
    usual, tmp_path, shelve, capsys, leaves_a_folder
):
    (library := tmp_path / "drive").mkdir()
    save_preferences(Preferences(library=str(library)))
    assert main(["models", "list"]) == 0
    shelve("my-model")
    away = library.rename(tmp_path / "away")
    if leaves_a_folder:
        library.mkdir()
    with pytest.raises(UserError, match="not connected"):
        shelve("while-it-runs")
    assert main(["models", "list"]) == 1
    assert "drive is not connected" in capsys.readouterr().err
    if leaves_a_folder:
        library.rmdir()
    away.rename(library)
    assert (main(["models", "list"]), "my-model" in capsys.readouterr().out) == (0, True)


@posix
@pytest.mark.parametrize("existing", [[], ["models", "runs", "samples", "cache"]])
def test_the_library_is_closed_to_other_users(usual, existing):
    for name in existing:
        (usual / name).mkdir(parents=True)
    main(["models", "list"])
    assert (mode(usual), mode(usual.parent)) == (0o700, 0o755)


@posix
def test_in_a_folder_with_other_things_only_seqstudios_own_are_closed(usual, write, tmp_path):
    theirs = [write("shared/notes.txt", ""), write("shared/photos/a.jpg", "").parent]
    folder = write("shared/runs/old/run.json", "{}").parents[2]
    theirs += [folder, write("elsewhere/a", "").parent]
    (folder / "cache").symlink_to(tmp_path / "elsewhere")
    before = [mode(each) for each in theirs]
    save_preferences(Preferences(library=str(folder)))
    main(["models", "list"])
    with closing(CaptionStore()) as notebook:
        notebook.reviews([Photo(folder, "")])
        ours = {each.name: mode(each) for each in folder.iterdir() if each not in theirs}
    del ours["cache"]
    assert {"models", "runs", "captions.sqlite", "captions.sqlite-wal"} <= ours.keys()
    assert (set(ours.values()), [mode(each) for each in theirs]) == ({0o700, 0o600}, before)
