from PySide6.QtWidgets import QInputDialog

from seqstudio.models.downloads import all_on_disk
from seqstudio.models.registry import find_model
from tests.tasks.test_caption_checkpoints import NAME, folder, served  # noqa: F401 - fixtures


def test_the_models_page_takes_a_folder_and_a_hub_name(served, folder, user, monkeypatch):  # noqa: F811
    page, asked = user.go("models"), []
    user.drop(folder)
    assert page.selected.name == "tiny"
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: (f" {NAME} ", True))
    for answer in ("Cancel", "Download"):

        def reply(box, answer=answer):
            asked.append(box.informativeText())
            assert not all_on_disk(find_model(NAME).files)
            user.press(answer, box)

        user.answer_dialog(reply)
        page._choose_on_hub()
        user.settle()
    assert page.selected.name == NAME
    assert ["“mit” licence" in text and "of memory" in text for text in asked] == [True, True]
