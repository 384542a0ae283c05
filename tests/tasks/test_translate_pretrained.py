"""T5, imported translators, and the routes between languages."""

import json
import shutil
import subprocess
import sys

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.models import archive, store
from seqstudio.models.letter_repair import restore_letters
from seqstudio.models.registry import find_model, open_model
from seqstudio.models.subwords import GAP
from seqstudio.models.t5 import load_t5
from seqstudio.tasks.translate.routes import Leg, find_route
from seqstudio.tasks.translate.task import TASK
from seqstudio.training.evaluation import evaluate
from seqstudio.training.sharing import import_model

SPANISH, ENGLISH = "El médico vende un barco rojo.", "The doctor sells a red boat."


def translate(text, source, target, model=""):
    return find_route(source, target, model).open(4, {}, Monitor()).translate(text, Monitor())


@pytest.mark.parametrize(
    ("target", "text", "words"),
    [
        ("de", "Austria needs more doctors", ["Österreich braucht mehr Ärzte"]),
        ("de", "Mr. Muñoz met Łukasz Dvořák in São Paulo.", ["Muñoz", "Łukasz Dvořák", "São"]),
        ("de", "Egypt sells oil and apples.", ["Ägypten", "Öl", "Äpfel"]),
        ("fr", "My sister has a heart of gold at Christmas.", ["sœur", "cœur", "Noël"]),
        ("fr", "At noon, Zoë is naive.", ["À midi", "Zoë", "naï"]),
        ("ro", "She is in the country and he is too.", ["țară", "și"]),
        (
            "de",
            "Send {name} 30 m² of 東京 😀 to a.b@c.org.",
            ["{name}", "30 m²", "東京 😀", "a.b@c.org"],
        ),
    ],
)
def test_t5_keeps_the_letters_that_its_vocabulary_lacks(only_t5_small, target, text, words):
    result = translate(text, "en", target)
    assert [word for word in words if word not in result] == [], result
    assert GAP not in result


def test_a_word_gets_its_letters_back_but_a_short_lookalike_does_not():
    restored = restore_letters("Munoz's pina went far, Pe\ufffda.", "Muñoz får Peña", str.isascii)
    assert restored == "Muñoz's pina went far, Peña."


def test_routes_take_the_best_on_disk_and_go_through_english(only_t5_small):
    route = find_route("German", "FR")
    assert route.legs == (Leg("tatoeba-de-en", "de", "en"), Leg("t5-small", "en", "fr"))
    assert [leg.model for leg in route.better] == ["mozilla-de-en", "mozilla-en-fr"]
    assert "through English" in str(route)
    assert "chats" in translate("Meine Schwester hat zwei Katzen.", "de", "fr")
    assert find_route().legs == route.legs[:1]
    assert not find_route("fr", "en").legs[0].on_disk
    assert only_t5_small.starts == []


def test_a_ready_model_is_scored_in_the_direction_of_the_files(only_t5_small, write, monitor):
    files = [
        write("a.en", "The house is very small.\n"),
        write("a.fr", "La maison est très petite.\n"),
    ]
    scores = evaluate("t5-small", files, {}, monitor).scores
    assert scores["chrf"] > 80
    assert scores["signature"].startswith("nrefs:1|case:mixed")


def test_converting_and_translating_load_no_tensorflow(t5_files):
    script = (
        "import sys; from seqstudio.__main__ import main\n"
        "for m in ('t5-small', 'tatoeba-de-en'): main(['translate', 'Hotel', '--model', m])\n"
        "print({'tensorflow', 'keras', 'torch'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.lower().split()[-2:] == ["hotel", "set()"]


def test_an_argos_package_translates_alone_and_through_english(argos, only_t5_small, tmp_path):
    assert import_model(argos(), str, Monitor()) == "argos-es-en"
    assert translate(SPANISH, "es", "en") == ENGLISH
    assert "Arzt" in translate(SPANISH, "es", "de")
    archive.export_model("argos-es-en", tmp_path / "a.seqmodel")
    import_model(tmp_path / "a.seqmodel", lambda _: "copy", Monitor())
    assert translate(SPANISH, "", "", "copy") == ENGLISH


def test_the_target_prefix_is_honoured(argos):
    name = import_model(argos(to_code="ca", target_prefix="__es__"), str, Monitor())
    assert translate(SPANISH, "es", "ca", name) == SPANISH


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"sentencepiece.model": None, "bpe.model": "#version: 0.2"}, "BPE codes"),
        ({"sentencepiece.model": None}, "no SentencePiece"),
        ({"sentencepiece.model": "junk"}, "damaged"),
        ({"model/model.bin": None}, "no CTranslate2 model"),
        ({"model/model.bin": b"\x06\0\0\0"}, "damaged"),
        ({"metadata.json": "[1"}, "metadata.json is damaged"),
        ({"../../evil": "x"}, "outside its own folder"),
    ],
)
def test_unfit_packages_are_refused_and_leave_nothing(argos, home, files, message):
    with pytest.raises(UserError, match=message):
        import_model(argos(files), str, Monitor())
    assert list(home.glob("models/*")) == []


def test_a_converted_folder_is_framed_as_its_converter_expects(foreign_model, tmp_path):
    folder = shutil.copytree(foreign_model, tmp_path / "converted")
    for side in ("source", "target"):
        shutil.copy(folder / "sentencepiece.model", folder / f"{side}.spm")
    (folder / "sentencepiece.model").unlink()
    with pytest.raises(UserError, match="which languages"):
        import_model(folder, str, Monitor())
    import_model(folder, str, Monitor(), {"source_language": "Spanish", "target_language": "en"})
    frame = store.find("converted").card().settings
    assert (frame["target_prefix"], frame["source_suffix"]) == (["__en__"], [])

    config = json.loads((folder / "config.json").read_text())
    config |= {"add_source_eos": False, "decoder_start_token": "</s>"}
    (folder / "config.json").write_text(json.dumps(config))
    name = import_model(folder.rename(tmp_path / "opus-mt-es-en-ct2"), str, Monitor())
    assert store.find(name).card().settings["source_suffix"] == ["</s>"]
    assert find_route(model=name).legs == (Leg(name, "es", "en"),)


def test_a_converted_t5_gets_its_instruction_or_is_refused(only_t5_small, home, tmp_path):
    load_t5(find_model("t5-small").files, [])
    folder = shutil.copytree(next(home.glob("cache/converted/*")), tmp_path / "t5-ct2")
    shutil.copy(find_model("t5-small").files[1].path, folder / "spiece.model")
    for source, target in (("de", "en"), ("en", "ja")):
        with pytest.raises(UserError, match="T5’s usual words"):
            languages = {"source_language": source, "target_language": target}
            import_model(folder, str, Monitor(), languages)
    import_model(folder, str, Monitor(), {"source_language": "en", "target_language": "de"})
    assert translate("Austria needs doctors.", "", "", "t5-ct2") == "Österreich braucht Ärzte."


def test_an_unsure_translation_has_a_score_for_each_word(only_t5_small, monitor):
    engine = open_model("t5-small", TASK, monitor).engine("en", "de")
    sentences = [
        "The house is small.",
        "Well, he sort of blew it off, so they had it out with him.",
    ]
    sure, unsure = (best for best, *_ in engine.decode(sentences, 2, monitor))
    assert (unsure.log_prob < sure.log_prob < 0, sure.words) == (True, ())
    assert [word for word, _ in unsure.words] == [*unsure.text.split(), ""]
    tokens = engine.count_tokens(unsure.text) + 1
    assert sum(score for _, score in unsure.words) / tokens == pytest.approx(unsure.log_prob, 0.2)
