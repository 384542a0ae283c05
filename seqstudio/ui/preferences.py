"""The Preferences dialog."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from PySide6.QtWidgets import QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.preferences import Preferences, preferences, preferences_fault, save_preferences
from seqstudio.core.settings import Settings, setting
from seqstudio.models.mozilla_registry import MIRROR_VARIABLE, checked_mirror
from seqstudio.ui.dialogs import choose_folder
from seqstudio.ui.state import remember
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import STRETCH, button, column, frame, row
from seqstudio.ui.widgets.form import FormDialog, SettingsForm

_ABOUT = (
    "Threads and the library folder take effect at the next launch. Models and runs are not moved "
    "to a new folder."
)


class _Form(Settings):
    theme: Annotated[Literal["system", "light", "dark"], setting("Theme", "Light or dark.")] = (
        "system"
    )
    threads: Annotated[
        int,
        setting(
            "Threads", "Fewer leave room for other programs.", "All cores", ge=0, le=os.cpu_count()
        ),
    ] = 0
    offline: Annotated[bool, setting("Stay offline", "Never download anything.")] = False
    mirror: Annotated[
        str,
        setting(
            "Mirror of Mozilla’s models",
            "The address of a copy of Mozilla’s translation models, which holds db/models.json.",
            "None: use Mozilla’s server",
        ),
    ] = ""
    cluster: Annotated[
        str,
        setting(
            "Dask cluster", "Trials and forecasts of many series, and their data, go there.", "None"
        ),
    ] = ""
    library: Annotated[
        str, setting("Library folder", "Holds models and runs.", "The usual one")
    ] = ""


def set_theme(mode: str) -> None:
    """Switch the theme, and remember it."""
    remember("appearance", mode)
    theme().set_mode(mode)


class PreferencesWarning(QWidget):
    """A strip that is shown for as long as the preferences file is damaged."""

    def __init__(self, edit: Callable[[], object]) -> None:
        super().__init__()
        self.banner, self._edit = Banner(), edit
        self.setLayout(layout := column(self.banner))
        layout.setContentsMargins(20, 12, 20, 0)
        self.banner.dismissed.connect(self.hide)

    def refresh(self) -> None:
        if fault := preferences_fault():
            self.banner.show_error(fault, {"Preferences…": self._edit})
        self.setVisible(bool(fault))


def edit_preferences(parent: QWidget) -> None:
    """Show the Preferences dialog, and save what is chosen."""
    form = SettingsForm(_Form, _Form.model_fields, editor_width=280)
    form.set_values(vars(preferences()) | {"theme": theme().mode})

    def choose() -> None:
        if folders := choose_folder(form, "Choose the library folder"):
            form.set_values({"library": str(folders[0])})

    def save() -> None:
        values = form.values()
        if values["library"]:
            folder = Path(values["library"]).expanduser()
            if not (folder.is_absolute() and folder.is_dir() and os.access(folder, os.W_OK)):
                raise UserError(f"{folder} is not a folder that SeqStudio can write to.")
            values["library"] = str(folder)
        if values["mirror"]:
            values["mirror"] = checked_mirror(values["mirror"])
        set_theme(values.pop("theme"))
        save_preferences(Preferences(**values))

    chooser = frame(row(STRETCH, button("Choose folder…", choose)))
    if os.environ.get("SEQSTUDIO_HOME"):
        for widget in (chooser, form.editors["library"]):
            widget.setEnabled(False)
            widget.setToolTip("SEQSTUDIO_HOME is set, and decides this")
    if os.environ.get(MIRROR_VARIABLE):
        form.editors["mirror"].setEnabled(False)
        form.editors["mirror"].setToolTip(f"{MIRROR_VARIABLE} is set, and decides this")
    FormDialog(parent, "Preferences", _ABOUT, [form, chooser], "Save").ask(save)
