import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import preferences
from seqstudio.models.mozilla_registry import MIRROR_VARIABLE
from seqstudio.tasks.translate.planning import plan_translation
from seqstudio.tasks.translate.routes import find_route
from seqstudio.tasks.translate.task import TASK
from seqstudio.ui.panels.translate.picker import RouteOffer, RoutePicker
from seqstudio.ui.preferences import edit_preferences
from seqstudio.ui.state import remember
from seqstudio.ui.widgets.basics import column
from seqstudio.ui.widgets.form import SettingsForm
from seqstudio.ui.widgets.languages import LanguageBox
from tests import mozilla_registry

registry = mozilla_registry.registry
pytestmark = pytest.mark.usefixtures("hub")  # No T5 model is on disk.


@pytest.fixture
def launch(qtbot):
    windows = []

    def launch():
        window, picker = QWidget(), RoutePicker(TASK, True)
        window.setLayout(column(picker.source, picker.target, picker, picker.about))
        windows.append(window)
        qtbot.addWidget(window)
        window.show()
        return picker

    return launch


@pytest.fixture
def offer(qtbot):
    offer = RouteOffer()
    qtbot.addWidget(offer)
    return offer


def search(qtbot, box, text):
    qtbot.keyClicks(box, text)
    qtbot.keyClick(QApplication.activePopupWidget() or box, Qt.Key.Key_Return)
    assert not QApplication.activePopupWidget()


def follow(picker, text):
    picker.follow(plan_translation(text, *picker.asked, Monitor()))


def press(qtbot, offer, title):
    {button.text(): button for button in offer.banner.buttons}[title].click()
    qtbot.waitUntil(lambda: not offer.runner.busy, timeout=120_000)


def test_it_detects_at_first_and_follows_the_text(qtbot, launch):
    picker = launch()
    assert (picker.source.currentText(), picker.asked) == ("Detect language", ("", "en", {}))
    with qtbot.assertNotEmitted(picker.changed):
        follow(picker, "Où est la gare, s’il vous plaît ?")
        assert picker.source.currentText() == "French (detected)"
        assert picker.route.models == ["mozilla-fr-en"]
        follow(picker, "Danke!")
        assert picker.source.currentText() == "German (a guess)"
    search(qtbot, picker.target, "German")
    assert (picker.detecting, picker.route.source, picker.route.target) == (True, "en", "de")
    assert launch().asked == ("", "de", {})


@pytest.mark.parametrize(
    ("typed", "code"), [("jap", "ja"), ("tradit", "zh_hant"), ("de", "de"), ("Svenska", "sv")]
)
def test_a_language_is_found_by_typing(qtbot, launch, typed, code):
    picker = launch()
    with qtbot.waitSignal(picker.changed):
        search(qtbot, picker.source, typed)
    assert picker.asked == (code, "en", "")
    shown = picker.source.currentText()
    search(qtbot, picker.source, "Klingon")
    assert (picker.asked[0], picker.source.currentText()) == (code, shown)
    assert launch().asked == picker.asked


def test_a_match_can_be_clicked(qtbot, launch):
    picker = launch()
    qtbot.keyClicks(picker.source, "chin")
    matches = picker.source.completer().popup()
    place = matches.visualRect(matches.model().index(1, 0)).center()
    qtbot.mouseClick(matches.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert picker.asked == ("zh_hant", "en", "")


def test_languages_on_disk_come_first_and_the_others_are_marked(launch):
    box = launch().source
    assert [box.itemData(place) for place in (1, 2)] == ["de", "af"]
    states = [box.itemData(place, Qt.ItemDataRole.ToolTipRole) for place in (1, 2)]
    assert states == ["On this computer", "Needs a download"]
    assert box.count() > 50


@pytest.mark.parametrize(
    ("languages", "model", "asked"),
    [
        ("en\tfr", "t5-small", ("en", "fr", "t5-small")),
        ("en\tfr", "deleted", ("en", "fr", "")),
        ("elvish\ten", "deleted", ("de", "en", "")),
        ("\t", "deleted", ("de", "en", "")),
    ],
)
def test_the_releases_settings_still_open(launch, languages, model, asked):
    remember("translate/languages", languages)
    remember("translate/model/" + languages.replace("\t", "-"), model)
    picker = launch()
    assert picker.asked == asked
    assert picker.choices.count() < 6


def test_a_chosen_model_holds_for_its_languages_while_detecting(launch):
    picker = launch()
    picker.select("flan-t5-base")
    follow(picker, "Não tenho tempo hoje, mas ligo amanhã.")
    assert picker.route.models == ["mozilla-pt-en"]
    follow(picker, "Wo ist der Bahnhof?")
    assert picker.route.models == [picker.name] == ["flan-t5-base"]
    picker.select("t5-small")
    assert picker.asked == ("en", "de", "t5-small")


def test_choosing_a_language_offers_its_download(qtbot, launch, offer, registry):
    picker = launch()
    picker.set_languages("de", "pt")
    offer.offer_for(picker.route, has_text=False)
    assert offer.banner.text.text() == (
        "German to Portuguese needs mozilla-en-pt. It is a one-time download "
        "(about 24 MB, MPL 2.0 licence, from Mozilla)."
    )
    assert not registry.requests
    with qtbot.waitSignal(offer.arrived):
        press(qtbot, offer, "Download")
    picker.notice_downloads()
    assert picker.route.on_disk
    assert picker.target.currentData(Qt.ItemDataRole.ToolTipRole) == "On this computer"
    offer.offer_for(picker.route, has_text=True)
    assert "is better with mozilla-de-en" in offer.banner.text.text()
    press(qtbot, offer, "Not now")
    offer.offer_for(picker.route, has_text=True)
    assert offer.isHidden()


def test_t5_is_offered_once_mozillas_has_failed(qtbot, offer, registry):
    registry.status = 403
    offer.offer_for(find_route("en", "de"), has_text=True)
    assert "t5" not in offer.banner.text.text()
    press(qtbot, offer, "Download")
    assert "cannot be had, as 127.0.0.1 answered 403" in offer.banner.text.text()
    assert "243 MB" in offer.banner.text.text()
    assert "Download t5-small" in [button.text() for button in offer.banner.buttons]
    registry.status = None
    registry.add("en-de", "en-pt")
    with qtbot.waitSignal(offer.arrived):
        press(qtbot, offer, "Try again")
    assert find_route("en", "de").on_disk


def test_the_models_page_downloads_and_deletes_a_language(user, registry):
    page = user.go("models")
    before = page.table.rowCount()

    def choose(dialog):
        search(user.qtbot, dialog.findChild(LanguageBox), "portu")
        texts = " ".join(label.text() for label in dialog.findChildren(QLabel))
        asked = dialog.result(), "about 48 MB, MPL" in texts
        dialog.accept() if asked == (0, True) else dialog.reject()

    user.answer_dialog(choose)
    user.press("Download…")
    user.settle()
    assert (page.table.rowCount(), page.selected.name) == (before + 2, "mozilla-pt-en")
    user.press("Use")
    assert user.window.page.picker.route.models == ["mozilla-pt-en"]
    user.settle()
    user.go("models")
    user.answer_dialog(lambda dialog: user.press("Delete", dialog))
    user.press("Delete…")
    user.settle()
    assert page.table.rowCount() == before + 1


def test_preferences_take_a_mirror(user, monkeypatch):
    monkeypatch.setenv(MIRROR_VARIABLE, "")
    errors = []

    def fill(dialog, address):
        dialog.findChild(SettingsForm).set_values({"mirror": address})
        dialog.accept()

    def correct(dialog):
        errors.append(dialog.banner.text.text())
        fill(dialog, " https://mirror.invalid/copy/db/models.json ")

    user.answer_dialog(lambda dialog: (fill(dialog, "mirror"), user.answer_dialog(correct)))
    edit_preferences(user.window)
    assert "not the address of a mirror" in errors[0]
    assert preferences().mirror == "https://mirror.invalid/copy"
