"""Fine-tuning a translator from the Train page, and its result in the dock."""

from seqstudio.core.jobs import Done
from seqstudio.models.store import Card
from seqstudio.training.task import BeforeAfter
from seqstudio.training.trainer import RunResult
from seqstudio.ui.panels.update import UpdateDialog
from seqstudio.ui.training.changes import ChangesDialog
from seqstudio.ui.training.queue import QueuedRun
from tests import mozilla_registry

registry = mozilla_registry.registry


def test_a_few_pairs_lead_to_mozillas_model(user, write, registry, monkeypatch):
    queued = []
    monkeypatch.setattr(user.window.queue, "add", queued.append)
    file = write("mine.tsv", "Portuguese\tEnglish\n" + "A fatura chegou.\tThe note came.\n" * 3)
    page = user.drop(file)
    editors = page.options.advanced.editors
    assert "Mozilla’s model knows Portuguese to English" in page.banner.text.text()
    assert not editors["width"].isHidden()
    assert editors["replay"].isHidden()

    user.click(page.start_button)
    assert "Fine-tuning “mozilla-pt-en” needs" in page.banner.text.text()
    user.press("Download")
    user.until(lambda: "forget less" in page.banner.text.text())
    assert "“mozilla-pt-en” learns your wording" in page.options.description.text()
    assert editors["width"].isHidden()
    assert not editors["replay"].isHidden()

    assert not queued
    user.press("Train without")
    assert [each.name for each in queued] == ["mine"]


def test_the_dock_shows_what_changed_as_text(user):
    changes = [
        BeforeAfter("Your sentences", "Olá.", "Hello.", "Hello.", ""),
        BeforeAfter("Your sentences", "A <i>fatura</i>.", "The bill", "The <i>note</i>", ""),
    ]
    card = Card(task="translate", settings={}, scores={})
    result = RunResult("mine", card, "Done.", "finished", "run", None, changes)
    user.window.queue.ended.emit(QueuedRun("mine", "translate", print), Done(result))
    user.press("Before and after")
    tabs = user.window.dock.findChild(ChangesDialog).tabs
    assert tabs.tabText(0) == "Your sentences: 1 of 2 changed"
    cells = tabs.widget(0).toPlainText().split("\n")
    assert cells[4:7] == ["A <i>fatura</i>.", "The bill", "The <i>note</i>"]
    assert "Use it" in [each.text() for each in user.window.dock.banner.buttons]


def test_an_update_takes_a_time_limit(user, write, monkeypatch):
    queued = []
    monkeypatch.setattr(user.window.queue, "add", queued.append)
    file = write("mine.tsv", "German\tEnglish\nDie Kaution fehlt.\tThe deposit is missing.\n")
    page = user.go("translate")
    page.update_wanted.emit("tatoeba-de-en", [file], {"use_all_data": True})
    user.until(lambda: page.findChild(UpdateDialog))
    dialog = page.findChild(UpdateDialog)
    dialog.limit.editors["minutes"].setValue(2)
    user.until(dialog.start_button.isEnabled)
    assert "It stops after 2 min at most" in dialog.plan.text()
    assert "Learning rate: 0.0005" in dialog.plan.toolTip()
    dialog.start_button.click()
    assert queued[0].work.args[-1].settings["minutes"] == 2
