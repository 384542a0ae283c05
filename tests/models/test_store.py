import errno
import json
import os
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.models import archive, naming, store
from seqstudio.models.registry import get_task
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import Run
from seqstudio.training.sharing import import_model
from seqstudio.training.trainer import train


def own_names():
    return [model.name for model in store.all_models() if not model.shipped]


def test_models_are_listed_renamed_and_removed(shelve):
    shelve("Gedichte für Zoë")
    shelve("other")
    naming.rename("gedichte für zoë", "poems")
    naming.rename("poems", "Poems")
    store.remove("other")
    assert own_names() == ["Poems"]


@pytest.mark.parametrize(
    "name", ["", "../up", "a/b", "NUL", ".hidden", "x" * 61, "ETS", "Shakespeare"]
)
def test_unusable_and_taken_names_are_refused(name):
    with pytest.raises(UserError):
        naming.check_name(name)
    naming.check_name(naming.free_name(name))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("😀" * 60, "too long"),
        ("caf\udce9", "cannot write"),
        ("COM¹", "Windows"),
        ("conout$", "Windows"),
        ("nul .txt", "Windows"),
    ],
)
def test_a_name_that_a_file_system_cannot_take_is_refused_before_training(
    name, cause, sales, monitor
):
    with pytest.raises(UserError, match=cause):
        train(get_task("forecast"), [sales], name, Recipe("forecast"), monitor)
    assert monitor.events == []


def test_a_name_that_the_locale_cannot_encode_is_refused(sales):
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    code = "from seqstudio.models import naming; naming.check_name('\\u65e5')"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | plain, capture_output=True, check=False
    )
    assert (b"cannot write" in done.stderr) == (sys.platform == "linux")


def test_a_name_that_only_this_disk_refuses_is_refused(monkeypatch):
    make = os.mkdir

    def short_names_only(path, *rest, **more):
        if len(os.fsencode(os.path.basename(path))) > 143:  # noqa: PTH119
            raise OSError(errno.ENAMETOOLONG, "File name too long")
        make(path, *rest, **more)

    monkeypatch.setattr(os, "mkdir", short_names_only)
    with pytest.raises(UserError, match="library’s disk"), naming.reserved("日" * 50):
        pass


@given(st.text(st.sampled_from("aΐ😀日. /\udce9"), max_size=80) | st.text(max_size=80))
def test_a_free_name_can_be_given_to_a_model_and_its_run(wish):
    name = naming.free_name(wish)
    facts = {"name": name, "data_fingerprint": "", "data_size": ""}
    with naming.reserved(name) as folder, Run.begin(Recipe("forecast"), [], {}, **facts) as run:
        folder.mkdir()
        folder.rmdir()
    assert Run.open(run.folder).record.name == name


def test_a_name_is_held_while_its_model_trains():
    with naming.reserved("mine"), pytest.raises(UserError, match="being trained"):
        naming.reserved("Mine").__enter__()


def test_nothing_is_overwritten_and_shipped_models_stay(shelve):
    shelve("a")
    shelve("b")
    with pytest.raises(UserError, match="already exists"):
        naming.rename("a", "B")
    with pytest.raises(UserError, match="ships with"):
        store.remove("shakespeare")
    assert own_names() == ["a", "b"]


def test_a_damaged_or_newer_model_is_refused_and_hides_no_other(shelve):
    (shelve("broken") / "model.json").write_text("{")
    (shelve("newer") / "model.json").write_text(json.dumps({"format_version": 2}))
    shelve("sound")
    with pytest.raises(UserError, match="damaged"):
        store.find("broken").card()
    with pytest.raises(UserError, match="newer SeqStudio"):
        store.find("newer").card()
    assert list(store.cards_for("generate")) == ["shakespeare", "sound"]


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ("../evil.json", "outside"),
        ("/evil.json", "outside"),
        ("m/..\\evil.json", "outside"),
        ("other/model.json", "not a SeqStudio model"),
    ],
)
def test_an_archive_with_a_stray_path_is_refused(tmp_path, monitor, member, message):
    with zipfile.ZipFile(tmp_path / "m.seqmodel", "w") as packed:
        packed.writestr("m/model.json", "{}")
        packed.writestr(member, "{}")
    with pytest.raises(UserError, match=message):
        import_model(tmp_path / "m.seqmodel", str, monitor)
    assert own_names() == []


def test_an_archive_past_the_limit_is_refused(shelve, tmp_path, monitor, monkeypatch):
    shelve("m")
    archive.export_model("m", tmp_path / "m.seqmodel")
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(UserError, match="limit"):
        import_model(tmp_path / "m.seqmodel", naming.free_name, monitor)


def test_a_model_that_does_not_load_is_not_imported(shelve, tmp_path, home, monitor):
    shelve("hollow")
    archive.export_model("hollow", tmp_path / "m.seqmodel")
    store.remove("hollow")
    with pytest.raises(UserError, match="“hollow” is damaged"):
        import_model(tmp_path / "m.seqmodel", str, monitor)
    assert list((home / "models").iterdir()) == []
