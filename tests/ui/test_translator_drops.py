"""Dropping published translators on the window."""

import shutil

from seqstudio.models import store
from tests.tasks.test_import_opus import hub_folder, pieces  # noqa: F401


def test_mozillas_three_files_dropped_together_are_one_model(user, mozilla_files):
    page = user.drop(*sorted(mozilla_files["pt-en"].iterdir()))
    assert page.selected.name == "mozilla-pt-en"
    assert [model.name for model in store.all_models() if not model.shipped] == ["mozilla-pt-en"]


def test_a_dropped_opus_mt_folder_asks_which_script_is_meant(user, hub_folder):  # noqa: F811
    asked = []

    def answer(dialog):
        asked.append(dialog.labelText())
        dialog.setTextValue("srp_Latn")
        dialog.accept()

    user.answer_dialog(answer)
    page = user.drop(shutil.move(hub_folder, hub_folder.with_name("opus-mt-es-sr")))
    user.settle()
    assert "srp_Cyrl, srp_Latn" in asked[0]
    assert page.selected.card().settings["source_prefix"] == [">>srp_Latn<<"]
