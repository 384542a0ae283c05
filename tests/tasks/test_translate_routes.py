import shutil
from dataclasses import replace

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Notice, Phase
from seqstudio.core.preferences import Preferences, save_preferences
from seqstudio.models import mozilla, store
from seqstudio.models.downloads import fetch
from seqstudio.models.pinned import T5_SMALL
from seqstudio.models.registry import find_model
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.translate.catalogue import T5_MODELS, mozilla_for
from seqstudio.tasks.translate.planning import plan_translation
from seqstudio.tasks.translate.routes import Leg, Translators, find_route
from seqstudio.tasks.translate.task import TASK
from seqstudio.training.sharing import import_model
from tests import mozilla_registry

registry = mozilla_registry.registry
pytestmark = pytest.mark.usefixtures("hub")  # No T5 model is on disk.

STARTER = "tatoeba-de-en"
GERMAN, ENGLISH = "Wo ist der Bahnhof?", "Where is the station?"
PORTUGUESE = "Não tenho tempo hoje, mas ligo amanhã."


def plan(text, source="", target="", model="", download=False, monitor=None):
    return plan_translation(text, source, target, model, monitor or Monitor(), download)


@pytest.fixture
def copy_of_starter():
    """Store the starter under another name, with its card changed."""

    def copy(name, source="de", target="en", **changes):
        starter = store.find(STARTER)
        folder = store.library_folder("models") / name
        shutil.copytree(starter.folder, folder)
        settings = starter.card().settings | {"source_language": source, "target_language": target}
        card = starter.card().model_copy(update={"settings": settings, **changes})
        (folder / store.CARD_FILE).write_bytes(card.to_bytes())

    return copy


def test_what_is_on_disk_is_used_and_mozillas_is_offered(registry):
    found = plan(GERMAN, download=True)
    assert (found.route.models, found.detection) == ([STARTER], ("de", True))
    assert found.remarks == (
        "mozilla-de-en is better. “seqstudio models download mozilla-de-en” gets it "
        "(about 24 MB, MPL 2.0 licence, from Mozilla).",
    )
    assert not found.route.fallbacks
    assert plan(PORTUGUESE, target="ja").route.models == ["mozilla-pt-en", "mozilla-en-ja"]
    assert not registry.requests
    assert len(Translators().targets_from("de")) >= 50


def test_the_terminal_downloads_what_it_needs_and_goes_through_english(registry, monitor):
    route = plan(GERMAN, target="Portuguese", download=True, monitor=monitor).route
    assert route.models == [STARTER, "mozilla-en-pt"]
    assert "about 24 MB, MPL 2.0" in monitor.of(Notice)[0].text
    assert "estação" in route.open(0, {}, Monitor()).translate(GERMAN, Monitor())


def test_t5_stands_in_only_where_mozillas_cannot_be_had(registry, t5_files, monkeypatch):
    def from_the_hub(download, monitor):
        if download in T5_SMALL:
            download.path.parent.mkdir(parents=True, exist_ok=True)
            download.path.symlink_to(t5_files[download])
        return fetch(download, monitor)

    monkeypatch.setattr("seqstudio.tasks.translate.planning.fetch", from_the_hub)
    registry.status = 403
    with pytest.raises(UserError, match="mozilla-en-fr failed"):
        plan(ENGLISH, model="mozilla-en-fr", download=True)
    with pytest.raises(UserError, match="mozilla-en-ja failed"):
        plan(ENGLISH, target="ja", download=True)
    assert not find_route("en", "de").fallbacks
    found = plan(ENGLISH, target="de", download=True)
    assert found.route.models == ["t5-small"]
    assert found.remarks == (
        "mozilla-en-de cannot be had, as 127.0.0.1 answered 403 Forbidden, so the best on this "
        "computer is used.",
    )


def test_offline_nothing_is_offered(registry):
    save_preferences(Preferences(offline=True))
    found = plan(GERMAN, download=True)
    assert len(found.remarks) == 1
    assert "cannot be had" in found.remarks[0]
    with pytest.raises(UserError, match="stay offline"):
        plan(PORTUGUESE, download=True)
    assert not registry.requests


def test_the_language_is_detected_or_questioned():
    assert plan("Danke!").route.source == plan("12:30").route.source == "de"
    assert "hard to tell" in plan("Danke!", download=True).remarks[0]
    assert plan(PORTUGUESE, model="flan-t5-base").route.source == "pt"
    for wrong in (plan(PORTUGUESE, "German", "en"), plan(PORTUGUESE, model=STARTER)):
        assert (wrong.route.source, wrong.other_language) == ("de", "pt")
        assert wrong.remarks == ("This text seems to be in Portuguese, not German.",)
    chosen = {("pt", "en"): "flan-t5-base"}
    assert plan(PORTUGUESE, "", "en", chosen).route.models == ["flan-t5-base"]
    assert plan(GERMAN, "", "en", chosen).route.models == [STARTER]
    with pytest.raises(UserError, match="in English already"):
        plan(ENGLISH, target="en")
    with pytest.raises(UserError, match="Amharic, which no model translates"):
        plan("ሰላም እንዴት ነህ ዛሬ ጥሩ ቀን ነው")


@pytest.mark.parametrize("name", ["", "my-portuguese"])
def test_an_imported_direction_counts_as_a_downloaded_one(mozilla_files, copy_of_starter, name):
    copy_of_starter("a-poor-one", "pt")
    assert find_route("pt", "en").better == (Leg("mozilla-pt-en", "pt", "en"),)
    name = import_model(mozilla_files["pt-en"], lambda own: name or own, Monitor(), {})
    route = plan(PORTUGUESE).route
    assert (route.models, route.better) == ([name], ())
    assert mozilla_for("pt", "en").name == name
    assert mozilla.marian_files(find_model(name))[0].is_file()


def test_a_useless_model_displaces_nothing_and_is_tested_once(argos, recorder):
    import_model(argos(from_code="de"), lambda _: "a-toy", Monitor(), {})
    first, second = recorder(), recorder()
    for monitor in (first, second):
        assert plan(GERMAN, monitor=monitor).route.models == [STARTER]
    assert first.of(Phase)
    assert not second.events


def test_a_model_that_proves_better_is_chosen(registry, copy_of_starter, monkeypatch):
    good = replace(find_model("mozilla-pt-en"), name="added", files=())
    fetch(mozilla.download_of(("pt", "en")), Monitor())
    broken = ModelSpec(name="broken", task="translate", load=fail, language_pairs=[("pt", "en")])
    monkeypatch.setattr(TASK, "family", None)
    monkeypatch.setattr(TASK, "models", (replace(broken, memory=10**8), good))
    copy_of_starter("a-poor-one", "pt")
    assert find_route("pt", "en").models == ["broken"]
    assert plan(PORTUGUESE).route.models == ["added"]


def fail(_monitor):
    raise UserError("It is damaged.")


def test_a_direct_model_yields_to_a_better_way_through_english(mozilla_files, copy_of_starter):
    copy_of_starter("direct", "de", "pt")
    assert plan(GERMAN, target="pt").route.models == ["direct"]
    import_model(mozilla_files["en-pt"], str, Monitor(), {})
    assert plan(GERMAN, target="pt").route.models == [STARTER, "mozilla-en-pt"]


@pytest.mark.parametrize(("own", "general", "is_used"), [(70, 59.5, 1), (70, 55, 0), (49, 60, 0)])
def test_fine_tuning_takes_its_bases_place_if_it_forgot_nothing(
    copy_of_starter, own, general, is_used
):
    scores = {"chrf": own, "bleu": 40, "copy_chrf": 15, "untouched_chrf": 50}
    scores |= {"general_agreement": 90, "general_sentences": 99, "general_origin": "written"}
    scores |= {"general_chrf": general}
    copy_of_starter("mine", based_on=STARTER, scores=scores | {"untouched_general_chrf": 60})
    assert plan(GERMAN).route.models == ["mine" if is_used else STARTER]


@pytest.mark.parametrize(("agreement", "is_used"), [(97, True), (70, False)])
def test_a_model_trained_on_corrections_is_used_unless_it_forgot(
    copy_of_starter, agreement, is_used
):
    scores = {"trained_chrf": 98, "untouched_trained_chrf": 53, "general_sentences": 99}
    copy_of_starter("mine", based_on=STARTER, scores=scores | {"general_agreement": agreement})
    assert plan(GERMAN).route.models == ["mine" if is_used else STARTER]


@pytest.mark.parametrize(("memory", "models"), [(1, [STARTER, "flan-t5-base"]), (10**9, [STARTER])])
def test_the_starter_and_flan_share_a_step_within_the_memory_budget(monkeypatch, memory, models):
    present = (replace(T5_MODELS[0], files=(), memory=memory),)
    monkeypatch.setattr(TASK, "models", present)
    monkeypatch.setattr("seqstudio.tasks.translate.merit.T5_MODELS", present)
    assert find_route("de", "en").models == models
