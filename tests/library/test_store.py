import json
import zipfile

import pytest

from seqstudio.core.errors import UserError
from seqstudio.library import archive, store
from seqstudio.tasks.models import import_model


def own_names():
    return [model.name for model in store.all_models() if not model.shipped]


def test_models_are_listed_renamed_and_removed(shelve):
    shelve("Gedichte für Zoë")
    shelve("other")
    store.rename("gedichte für zoë", "poems")
    store.rename("poems", "Poems")
    store.remove("other")
    assert own_names() == ["Poems"]


@pytest.mark.parametrize(
    "name", ["", "../up", "a/b", "NUL", ".hidden", "x" * 61, "ETS", "Shakespeare"]
)
def test_unusable_and_taken_names_are_refused(name):
    with pytest.raises(UserError):
        store.check_name(name)
    store.check_name(store.free_name(name))


def test_a_name_is_held_while_its_model_trains():
    with store.reserved("mine"), pytest.raises(UserError, match="being trained"):
        store.reserved("Mine").__enter__()


def test_nothing_is_overwritten_and_shipped_models_stay(shelve):
    shelve("a")
    shelve("b")
    with pytest.raises(UserError, match="already exists"):
        store.rename("a", "B")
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
        import_model(tmp_path / "m.seqmodel", store.free_name, monitor)


def test_a_model_that_does_not_load_is_not_imported(shelve, tmp_path, home, monitor):
    shelve("hollow")
    archive.export_model("hollow", tmp_path / "m.seqmodel")
    store.remove("hollow")
    with pytest.raises(UserError, match="“hollow” is damaged"):
        import_model(tmp_path / "m.seqmodel", str, monitor)
    assert list((home / "models").iterdir()) == []
