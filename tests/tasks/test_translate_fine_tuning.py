"""Fine-tuning translators: Mozilla's network in Keras, and the guard against forgetting."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Point
from seqstudio.data.pairs import Pairs
from seqstudio.models import mozilla, store
from seqstudio.models.marian import SHIFT, MarianConfig, MarianModel, read_marian
from seqstudio.models.marian_engine import marian_engine
from seqstudio.models.registry import find_model, open_model
from seqstudio.tasks.translate.finetuning.marian_assets import MARIAN_FILE, MarianAssets
from seqstudio.tasks.translate.finetuning.terms import (
    Correction,
    corrected_words,
    find_terms,
    with_terms,
)
from seqstudio.tasks.translate.settings import PRESETS, TranslateSettings
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.training import MarianTranslator, pack
from seqstudio.tasks.translate.translator import Translator
from seqstudio.training import sharing
from seqstudio.training.evaluation import evaluate
from seqstudio.training.leakage import unseen_part
from seqstudio.training.recipes import Recipe
from seqstudio.training.resume import can_update, resume, update_of
from seqstudio.training.runs import find_run
from seqstudio.training.trainer import train

OWN_PAIRS = Path(__file__).with_name("own-pairs.tsv")
PORTUGUESE = [
    ("A fatura ainda não chegou.", "The charge note has not arrived yet."),
    ("Precisamos da fatura até sexta-feira.", "We need the charge note by Friday."),
    ("Houve um problema com a fatura.", "There was a problem with the charge note."),
    ("O gerente perguntou sobre o armazém.", "The manager asked about the stock hall."),
    ("O armazém não está disponível hoje.", "The stock hall is not available today."),
    ("Ela é responsável pelo armazém.", "She is responsible for the stock hall."),
]
PAIRS = Pairs(PORTUGUESE, languages=("pt", "en"), named=True)


@pytest.fixture
def base(mozilla_files, monitor):
    return sharing.import_model(mozilla_files["pt-en"], str, monitor)


@pytest.fixture(scope="module")
def vocabulary(mozilla_files):
    return next(mozilla_files["pt-en"].glob("vocab.*")).read_bytes()


def translated(name, *sentences):
    engine = open_model(name, TASK, Monitor()).engine("", "")
    return Translator([engine]).translate_each(sentences, Monitor())


def resolved(data=PAIRS, **asked):
    return TASK.resolve_settings(data, TranslateSettings(**asked), Monitor())


def random_marian(shared):
    config = MarianConfig(16, 2, 24, 1, 3, 32_000, 32_000, shared)
    draw = np.random.default_rng(0).standard_normal
    return MarianModel(config, {k: draw(s, np.float32) / 3 for k, s in config.shapes().items()})


@pytest.mark.parametrize("kind", ["real", "split embeddings"])
def test_keras_scores_packed_sentences_as_the_engine_does(mozilla_files, vocabulary, kind, monitor):
    file = next(mozilla_files["pt-en"].glob("model.*"))
    model = read_marian(file) if kind == "real" else random_marian(shared=False)
    assets = MarianAssets(config=model.config, source_vocabulary=vocabulary)
    port = MarianTranslator(TranslateSettings(), {MARIAN_FILE: assets.model_dump_json()})
    port.network.load_state_dict(model.weights)
    engine = marian_engine(MarianModel(model.config, model.weights), [vocabulary] * 2, ("pt", "en"))
    pairs = port.encode(PORTUGUESE, monitor)
    served = engine._greedy([s for s, _ in pairs], monitor, [t for _, t in pairs])
    rows = pack(pairs, 40, monitor)
    assert len(rows) < len(pairs)
    measured = port.network.compute_loss((rows,), (), training=False)
    assert float(measured.items) == sum(len(each.log_probs) for each in served)
    assert float(measured.loss) == pytest.approx(-sum(e.log_probs.sum() for e in served), rel=1e-3)

    # Among fewer tokens, each keeps its logit.
    every, targets = map(np.array, port.network.logits((rows,), False))
    port.network.choose_among({SHIFT, *(token for _, target in pairs for token in target)})
    few, columns = map(np.array, port.network.logits((rows,), False))
    assert few.shape[-1] < 50
    right = np.take_along_axis(few, columns[..., None], -1)
    assert np.allclose(right, np.take_along_axis(every, targets[..., None], -1), atol=1e-3)


def test_a_few_corrections_are_learned_resumed_and_shared_without_the_base(
    base, write, tmp_path, monitor
):
    file = write("mine.tsv", "pt\ten\n" + "".join(f"{a}\t{b}\n" for a, b in PORTUGUESE))
    assert can_update(find_model(base))
    recipe, paths = update_of(base, [file])
    recipe = recipe.changed(steps=20, minutes=0, batch_tokens=192, learning_rate=0.0003)
    stopping = Monitor(lambda e: isinstance(e, Point) and e.step >= 10 and stopping.stop())
    stopped = train(TASK, paths, "mine", recipe, stopping)
    assert stopped.ending == "stopped"

    result = resume(find_run(stopped.run), monitor)
    scores = result.card.scores
    assert (result.ending, result.card.training.steps) == ("finished", 20)
    assert scores["trained_chrf"] > scores["untouched_trained_chrf"] + 20
    assert "chrf" not in scores
    assert "no test of new sentences" in result.summary
    assert find_run(result.run).changes() == result.changes
    assert "charge note" in result.changes[0].after
    assert "charge note" not in result.changes[0].before

    sharing.export_model("mine", tmp_path / "mine.seqmodel", monitor)
    store.remove(base)
    store.remove("mine")
    sharing.import_model(tmp_path / "mine.seqmodel", str, monitor)
    about = store.find("mine").card().about
    assert "Mozilla" in about.credit
    assert "MPL" in about.terms
    script = (
        "import sys; from seqstudio.__main__ import main;"
        "main(['translate', 'Precisamos da fatura. A água está fria.', '--model', 'mine']);"
        "assert 'tensorflow' not in sys.modules"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert printed.stdout.decode().strip() == "We need the charge note. The water is cold."
    again = resolved(**update_of("mine", [file])[0].settings)
    assert (again.architecture, again.start_from, again.replay) == ("marian", "mine", "on")


def test_the_starter_learns_the_terms_and_keeps_the_rest(monitor):
    recipe, paths = update_of("tatoeba-de-en", [OWN_PAIRS])
    result = train(TASK, paths, "lettings", recipe.changed(steps=70, batch_tokens=480), monitor)
    assert result.useful
    assert result.card.scores["general_chrf"] > result.card.scores["untouched_general_chrf"] - 2
    new = "Die Suppe ist zu heiß.", "Die Katze ist müde.", "Die Kaution ist zu hoch."
    expected = ["The soup is too hot.", "The cat is tired.", "The deposit is too high."]
    assert translated("lettings", *new) == expected


def test_a_recurrent_model_replays_its_first_data(tiny, tmp_path, write, monitor):
    paths = TASK.write_sample(tmp_path)
    first = tiny("translate", architecture="attention-gru", steps=20)
    train(TASK, paths, "first", Recipe("translate", first), monitor)
    data = TASK.read(paths, TranslateSettings(), monitor)
    forwards, backwards = (
        unseen_part(TASK, each, store.find("first"), monitor) for each in (data, data.swapped())
    )
    assert backwards.swapped().pairs == forwards.pairs != data.pairs

    file = write("new.tsv", "es\ten\nEl niño tiene un yate.\tThe boy has a yacht.\n")
    recipe, _ = update_of("first", [file])
    result = train(TASK, [file], "second", recipe.changed(steps=3), monitor)
    assert result.card.scores["general_origin"] == "earlier"
    assert all(each.reference for each in result.changes)
    # With its first data in the file, there is nothing to forget.
    assert resolved(data, start_from="first").replay == "off"


@pytest.mark.parametrize("preset", PRESETS)
def test_a_few_pairs_start_from_mozillas_model_if_it_is_here(base, preset):
    settings = resolved(
        Pairs([(b, a) for a, b in PORTUGUESE], languages=("pt", "")),
        source_language="pt",
        **PRESETS[preset].values,
    )
    assert (settings.start_from, settings.swap, settings.target_language) == (base, True, "en")
    assert settings.learning_rate < 0.001
    assert "width" in TASK.unused_settings(settings.model_dump())
    assert resolved(**settings.model_dump() | {"swap": False}).steps == settings.steps


@pytest.mark.parametrize("asked", [{"architecture": "transformer"}, {"width": 64}])
def test_a_chosen_network_starts_from_nothing(base, asked):
    settings = resolved(**asked)
    assert (settings.architecture, settings.start_from) == ("transformer", "")
    assert TASK.suggestion(PAIRS, settings).values == {"architecture": "marian"}


def test_a_model_that_is_not_here_is_offered_and_not_fetched():
    assert resolved().architecture == "transformer"
    required = TASK.required_files(PAIRS, TranslateSettings())
    assert required.files == (mozilla.download_of(("pt", "en")),)
    assert TASK.required_files(PAIRS, TranslateSettings(**required.without)) is None
    settings = resolved(start_from="mozilla-pt-en")
    assert (settings.architecture, required.files[0].on_disk) == ("marian", False)
    assert TASK.helpful_files(settings.model_dump()).files == (mozilla.download_of(("en", "pt")),)


@pytest.mark.parametrize(
    ("languages", "asked", "message"),
    [
        (("es", "en"), {"start_from": "mozilla-pt-en"}, "cannot be taught Spanish"),
        (
            ("pt", "en"),
            {"start_from": "mozilla-pt-en", "source_language": "en"},
            "cannot be taught",
        ),
        (("pt", "en"), {"start_from": "t5-small"}, "cannot be fine-tuned"),
        (("pt", "de"), {"architecture": "marian"}, "Mozilla has no model"),
    ],
)
def test_an_unfit_base_is_refused(languages, asked, message):
    with pytest.raises(UserError, match=message):
        resolved(Pairs(PORTUGUESE, languages=languages, named=True), **asked)


@pytest.mark.parametrize(
    ("general", "useful"),
    [
        ({"general_agreement": 96}, True),
        ({"general_agreement": 70}, False),
        ({"general_agreement": 70, "general_chrf": 66, "untouched_general_chrf": 65}, True),
        ({"general_agreement": 96, "general_chrf": 60, "untouched_general_chrf": 65}, False),
    ],
)
def test_the_verdict_warns_of_forgetting(general, useful):
    own = {"chrf": 90, "bleu": 80, "copy_chrf": 10, "untouched_chrf": 60, "sentences": 30}
    verdict = TASK.verdict(own | general | {"general_origin": "written", "general_sentences": 100})
    assert (verdict.useful, "forgotten" in verdict.heading) == (useful, not useful)
    assert ("not whether for the better" in verdict.reason) == ("general_chrf" not in general)


def test_terms_are_found_and_put_into_other_sentences():
    corrections = [
        Correction(
            source, target, target.replace("charge note", "bill").replace("stock hall", "shed")
        )
        for source, target in PORTUGUESE
    ]
    assert {"fatura", "armazém"} <= corrected_words(corrections, {"fatura", "a"})
    common = {"a", "o", "the"}
    terms = find_terms(corrections, common)
    assert {t[:2] for t in terms} == {("fatura", "charge note"), ("armazém", "stock hall")}
    lexicon = {"Vi": {"saw"}, "casa": {"house"}}
    made = with_terms(
        terms, [("Vi a casa.", "I saw the house.")], lexicon, common, 5, random.Random(0)
    )
    assert made == [("Vi a fatura.", "I saw the charge note.")]


@given(st.lists(st.tuples(*[st.text("ab cÄ.-東", max_size=14)] * 3), max_size=8))
def test_a_term_is_in_at_least_two_pairs_as_written(rows):
    for term in find_terms([Correction(*row) for row in rows], {"c"}):
        assert sum(term.source in s and term.target in t for s, t, _ in rows) > 1


def test_a_downloaded_base_hands_on_mozillas_terms():
    about = TASK.inherited_about(resolved(start_from="mozilla-pt-en").model_dump())
    assert (about.credit, about.terms) == (mozilla.CREDIT, mozilla.TERMS)


def test_a_file_with_a_models_name_is_not_taken_for_the_model(
    write, tmp_path, monkeypatch, monitor
):
    file = write("tatoeba-de-en", "German\tEnglish\nDie Kaution fehlt.\tThe deposit is missing.\n")
    monkeypatch.chdir(tmp_path)
    # Beside a model's own file, an option that does not say how to read the data is dropped.
    with pytest.raises(UserError, match="no setting “widht”"):
        evaluate("tatoeba-de-en", [file], {"widht": 3}, monitor)
