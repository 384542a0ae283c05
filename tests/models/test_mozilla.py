import gzip
import io
import json
from dataclasses import replace

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.__main__ import main
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Progress
from seqstudio.core.preferences import Preferences, preferences, save_preferences
from seqstudio.data.languages import known_code
from seqstudio.models import mozilla
from seqstudio.models.downloads import describe, fetch
from seqstudio.models.mozilla_registry import MIRROR_VARIABLE, Registry, checked_mirror
from seqstudio.models.registry import find_model
from seqstudio.tasks.translate.routes import find_route
from tests import mozilla_registry
from tests.mozilla_registry import REGISTRY

registry = mozilla_registry.registry
PT_EN = mozilla.download_of(("pt", "en"))


def translated(source="pt"):
    return find_route(source, "en").open(0, {}, Monitor()).translate("O gato dorme.", Monitor())


def entry(status="Release", architecture="tiny", path="m.gz"):
    model = {"path": path, "uncompressedSize": 5, "uncompressedHash": "a" * 64}
    files = {"model": model, "vocab": {"path": "v.gz"}}
    return {"releaseStatus": status, "architecture": architecture, "files": files}


def test_the_network_is_used_once_and_only_when_asked(registry):
    spec = find_model("Mozilla-PT-EN", "translate")
    assert describe(*spec.files) == "about 24 MB, MPL 2.0 licence, from Mozilla"
    assert not (find_route("pt", "en", spec.name).on_disk or mozilla.marian_files(spec))
    assert not registry.requests
    fetch(PT_EN, Monitor())
    wanted = [REGISTRY, *(registry.path_of("pt-en", role) for role in ("model", "vocab"))]
    assert [path for path, _ in registry.requests] == wanted
    assert "cat" in translated()
    assert len(registry.requests) == len(wanted)
    assert mozilla.marian_files(spec)[0].stat().st_size == 17_140_836
    assert not PT_EN.partial.exists()


@pytest.mark.parametrize(
    ("entries", "chosen"),
    [
        ([("Nightly", "base"), (None, "base-memory"), ("Release", "tiny")], 2),
        ([("Release Android", "base-memory"), ("Release Desktop", "base"), ("Release", "tiny")], 1),
        ([("Release Android", "base-memory"), ("Release", "tiny")], 1),
        ([("Release", "tiny"), ("Release", "base-memory"), ("Release", "huge")], 1),
        ([("Release Android", "tiny")], 0),
        ([("Nightly", "tiny"), (None, "base")], None),
    ],
)
def test_only_a_released_model_is_taken_and_the_desktops_first(entries, chosen):
    listed = [entry(*each, path=f"{number}") for number, each in enumerate(entries)]
    found = Registry(models={"de-en": [*listed, 7, {"files": []}]}).release(("de", "en"))
    assert (found and int(found.files.model.path)) == chosen


def test_the_registrys_codes_become_ours():
    found = Registry(models={key: [entry()] for key in ("hbs-en", "no-en", "en-zh_hant", "../x")})
    into_english = [(code, "en") for code in ("bs", "hr", "nb", "sr")]
    assert found.directions() == sorted([*into_english, ("en", "zh_hant")])
    assert found.release(("hr", "en"))
    assert not found.release(("en", "zh"))
    assert all(known_code(code) == code for pair in mozilla.released_directions() for code in pair)
    assert find_model("mozilla-en-zh-Hant").name == "mozilla-en-zh_hant"
    with pytest.raises(UserError, match="no model named"):
        find_model("mozilla-de-fr")


@given(
    st.lists(st.sampled_from(["..", ".", "/", "a", "\\", "?", "#", "%2e", "@", "x:"]), max_size=6)
)
def test_no_path_leads_out_of_the_registry(monkeypatch, parts):
    monkeypatch.setenv(MIRROR_VARIABLE, "https://mirror.invalid/copy")
    found = Registry(models={"de-en": [entry(path="".join(parts))]})
    if release := found.release(("de", "en")):
        rest = found.address_of(release.files.model.path).removeprefix(
            "https://mirror.invalid/copy/"
        )
        assert not {"", ".", ".."} & set(rest.split("/"))
        assert not set(rest) & set("?#\\:")


@pytest.mark.parametrize("ranges", [True, False])
def test_a_lost_connection_is_resumed(registry, ranges):
    registry.cut_at, registry.ranges = 5_000_000, ranges
    with pytest.raises(UserError, match=r"connection was lost.*resumes where it stopped"):
        fetch(PT_EN, Monitor())
    kept = PT_EN.received
    assert 4_000_000 < kept <= 5_000_000
    assert "to go of" in describe(PT_EN)
    registry.cut_at = None
    fetch(PT_EN, Monitor())
    assert (registry.path_of("pt-en", "model"), kept * ranges) in registry.requests[2:]
    assert PT_EN.on_disk
    assert not PT_EN.failure


def test_a_stop_keeps_the_part_unless_it_is_damaged_or_outdated(registry, recorder):
    def stopped():
        with pytest.raises(Cancelled):
            fetch(PT_EN, recorder(lambda job, event: isinstance(event, Progress) and job.stop()))
        assert PT_EN.received
        assert not (PT_EN.on_disk or PT_EN.failure)

    stopped()
    registry.models["pt-en"][0]["releaseStatus"] = None
    registry.add("pt-en")
    stopped()
    assert registry.requests[-1] == (registry.path_of("pt-en", "model"), 0)
    (PT_EN.partial / "0.gz").write_bytes(b"x" * 1000)
    registry.lengths = False
    fetch(PT_EN, Monitor())
    assert PT_EN.on_disk


def small_vocabulary():
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a b c"]), model_writer=file, vocab_size=7, minloglevel=2
    )
    return gzip.compress(file.getvalue())


@pytest.mark.parametrize(
    ("role", "content", "cause"),
    [
        ("model", lambda: gzip.compress(bytes(17_140_836)), "arrived damaged"),
        ("model", lambda: gzip.compress(bytes(60_000_000), 1), "unpacks to more"),
        ("model", lambda: bytes(18_000_000), "something other than the file"),
        ("vocab", lambda: b"<html>Sign in</html>", "arrived damaged"),
        ("vocab", lambda: gzip.compress(b"words" * 99)[:-5], "arrived damaged"),
        ("vocab", lambda: gzip.compress(b"words"), "cannot be used"),
        ("vocab", small_vocabulary, "cannot be used"),
        ("vocab", lambda: None, "404.*Name a mirror in Preferences"),
        ("", lambda: b"<html>Sign in</html>", "not Mozilla’s list"),
        ("", lambda: json.dumps({"models": {}}).encode(), "no released model for Portuguese to"),
    ],
)
def test_what_is_not_the_model_is_refused(registry, role, content, cause):
    registry.files[registry.path_of("pt-en", role) if role else REGISTRY] = content()
    with pytest.raises(UserError, match=cause):
        fetch(PT_EN, Monitor())
    assert PT_EN.failure
    assert not PT_EN.path.exists()


def test_damage_on_disk_is_found_and_mended(registry, monitor):
    fetch(PT_EN, Monitor())
    vocabulary = PT_EN.path / "target.spm"
    vocabulary.write_bytes(vocabulary.read_bytes()[::-1])
    fetch(PT_EN, monitor)
    assert any("was damaged" in getattr(event, "text", "") for event in monitor.events)
    assert "cat" in translated()


def test_a_direction_that_the_registry_has_gained_is_reached(registry):
    registry.add("cy-en", split=True)
    registry.add("en-cy", status="Nightly")
    with pytest.raises(UserError, match="models download mozilla-cy-en"):
        find_route("Welsh", "de")
    assert main(["models", "download", "mozilla-cy-en"]) == 0
    assert "cat" in translated("cy")
    assert main(["models", "remove", "mozilla-cy-en"]) == 0
    assert find_route("cy", "en").models == ["mozilla-cy-en"]
    assert ("en", "cy") not in mozilla.released_directions()


def test_the_preferences_name_a_mirror_and_keep_it_offline(registry, monkeypatch):
    save_preferences(Preferences(mirror=f"{registry.address}/db/models.json", offline=True))
    monkeypatch.delenv(MIRROR_VARIABLE)
    assert PT_EN.address() == f"{registry.address}/db/models.json"
    with pytest.raises(UserError, match="stay offline"):
        fetch(PT_EN, Monitor())
    assert not registry.requests
    save_preferences(replace(preferences(), offline=False))
    registry.status = 503
    with pytest.raises(UserError, match="503"):
        fetch(PT_EN, Monitor())
    assert "503" in PT_EN.failure
    save_preferences(Preferences(mirror=f"{registry.address}/other"))
    assert not PT_EN.failure


@pytest.mark.parametrize(
    "typed", ["mirror", "ftp://a", "https://", "http://a:b", "http://a/?x", "/a"]
)
def test_an_address_that_is_no_mirrors_is_refused(typed):
    with pytest.raises(UserError, match="not the address of a mirror"):
        checked_mirror(typed)


def test_the_models_command_lists_only_what_is_here(registry, capsys):
    def run(*words):
        status = main(["models", *words])
        return status, *capsys.readouterr()

    def rows(*words):
        return [row.split() for row in run("list", *words)[1].splitlines() if "mozilla-" in row]

    assert [row[0] for row in rows()] == ["mozilla-XX-YY"]
    assert len(rows("--all")) > 100
    assert json.loads(run("show", "mozilla-pt-en")[1])["downloaded"] is False
    assert run("remove", "mozilla-pt-en")[0] == 1
    assert not registry.requests
    assert "about 24 MB, MPL 2.0" in run("download", "mozilla-pt-en")[2].splitlines()[0]
    assert rows()[0] == ["mozilla-pt-en", "translate", "downloaded"]
    assert "mozilla-pt-en download" in run("disk")[1]
    assert run("remove", "mozilla-pt-en")[0] == 0
    assert len(rows()) == 1
