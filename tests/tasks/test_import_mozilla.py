"""Importing Mozilla's real files, as people bring them."""

import gzip
import shutil

import pytest

from seqstudio.core.errors import MissingSettingsError, UserError
from seqstudio.core.jobs import Cancelled, Monitor, Notice, Phase
from seqstudio.data.translator_files import distinct_packages, is_translator_package
from seqstudio.models import archive, store
from seqstudio.models.mozilla import marian_files
from seqstudio.models.registry import find_model
from seqstudio.tasks.translate.routes import find_route
from seqstudio.training.sharing import export_model, import_model

MODEL, VOCABULARY = "model.pten.intgemm.alphas.bin", "vocab.pten.spm"


@pytest.fixture
def folder(mozilla_files, tmp_path):
    return shutil.copytree(mozilla_files["pt-en"], tmp_path / "Downloads")


def translate(model=""):
    translator = find_route("pt", "en", model).open(0, {}, Monitor())
    return translator.translate("O cão dorme na casa.", Monitor())


def pack(file, keep=1.0):
    packed = gzip.compress(file.read_bytes(), 1)
    file.with_name(f"{file.name}.gz").write_bytes(packed[: int(keep * len(packed))])
    file.unlink()


def test_gzipped_files_become_the_default_and_survive_an_export(folder, tmp_path, monitor):
    for file in list(folder.iterdir()):
        pack(file)
    assert is_translator_package(folder)
    assert import_model(folder, str, monitor) == "mozilla-pt-en"
    assert translate() == "The dog sleeps in the house."
    export_model("mozilla-pt-en", tmp_path / "m.seqmodel", monitor)
    store.remove("mozilla-pt-en")
    import_model((tmp_path / "m.seqmodel").rename(tmp_path / "m.zip"), lambda _: "copy", monitor)
    assert marian_files(find_model("copy"))
    assert translate() == "The dog sleeps in the house."


def test_split_vocabularies_in_a_zip_take_their_languages_from_the_names(folder, monitor):
    (folder / MODEL).rename(folder / "model.zh_hanten.intgemm.alphas (1).bin")
    shutil.copy(folder / VOCABULARY, folder / "srcvocab.zh_hanten.spm")
    (folder / VOCABULARY).rename(folder / "trgvocab.zh_hanten.spm")
    shutil.make_archive(str(folder), "zip", folder.parent, folder.name)
    assert import_model(folder.with_suffix(".zip"), str, monitor) == "mozilla-zh_hant-en"


def test_files_that_name_no_languages_ask_for_them(folder, monitor):
    (folder / MODEL).rename(folder / "model.intgemm.alphas.bin")
    (folder / VOCABULARY).rename(folder / "vocab.spm")
    with pytest.raises(MissingSettingsError, match="which languages"):
        import_model(folder, str, monitor)
    answers = {"source_language": "Portuguese", "target_language": "en"}
    assert import_model(folder, str, monitor, answers) == "mozilla-pt-en"


def test_several_directions_all_import_unless_one_is_chosen(folder, mozilla_files, monitor):
    shutil.copytree(mozilla_files["en-pt"], folder, dirs_exist_ok=True)
    (folder / "de-en").mkdir()
    (folder / "de-en/model.deen.intgemm.alphas.bin").write_bytes(b"no vocabulary")
    with pytest.raises(UserError, match="cannot share one name"):
        import_model(folder, lambda _: "mine", monitor)
    with pytest.raises(UserError, match="not French to any language"):
        import_model(folder, str, monitor, {"source_language": "fr"})
    assert import_model(folder, str, monitor) == "mozilla-en-pt"
    also, failed = (each.text for each in monitor.of(Notice))
    assert also == "Also imported mozilla-pt-en."
    assert failed.startswith("German to English was not imported")
    import_model(folder / VOCABULARY, lambda _: "by its file", monitor)
    assert find_model("by its file").language_pairs == [("pt", "en")]
    dropped = sorted(folder.glob("*.*"))
    assert distinct_packages(dropped) == sorted(folder.glob("model.*"))


def cut(file):
    file.write_bytes(file.read_bytes()[:500_000])


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        (MODEL, cut, "cut short"),
        (MODEL, lambda file: pack(file, keep=0.5), "did not finish"),
        (MODEL, lambda file: file.rename(f"{file}.gz.crdownload"), "has not finished"),
        (MODEL, lambda file: file.write_text("version https://git-lfs.github.com/spec/v1"), "LFS"),
        (MODEL, lambda file: file.write_text("<!DOCTYPE html><p>Sign in"), "web page"),
        (VOCABULARY, cut, "does not work with vocab.pten.spm"),
        (VOCABULARY, lambda file: file.write_bytes(b""), "empty"),
        (VOCABULARY, lambda file: file.unlink(), "no vocabulary"),
        (VOCABULARY, lambda file: file.rename(file.with_name("srcvocab.pten.spm")), "trgvocab"),
    ],
)
def test_damaged_files_are_refused_and_leave_nothing(folder, home, name, spoil, message):
    spoil(folder / name)
    with pytest.raises(UserError, match=message):
        import_model(folder, str, Monitor())
    assert list(home.glob("models/*")) == []


def test_another_models_vocabulary_of_the_same_size_is_refused(folder, mozilla_files, home):
    shutil.copy(mozilla_files["en-pt"] / "vocab.enpt.spm", folder / VOCABULARY)
    with pytest.raises(UserError, match="belongs to another model"):
        import_model(folder, str, Monitor())
    assert [*home.glob("models/*"), *home.glob("cache/marian/*")] == []


def test_the_limit_counts_unpacked_bytes(folder, monkeypatch):
    (folder / MODEL).write_bytes(gzip.compress(bytes(3_000_000)))
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 2_000_000)
    with pytest.raises(UserError, match="limit"):
        import_model(folder, str, Monitor())


def test_a_stop_leaves_nothing(folder, home, recorder):
    def stop(monitor, event):
        if isinstance(event, Phase) and VOCABULARY in event.name:
            monitor.stop()

    with pytest.raises(Cancelled):
        import_model(folder, str, recorder(stop))
    assert list(home.glob("models/*")) == []
