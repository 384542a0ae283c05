"""The choice of captioners, with their options and downloads."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QInputDialog, QWidget

from seqstudio.core.jobs import Monitor, Work
from seqstudio.models import naming
from seqstudio.models.downloads import all_on_disk
from seqstudio.models.registry import find_model, models_for
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.caption.entry import Selection
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.task import TASK, VGG16
from seqstudio.tasks.caption.variants import Variant, is_general
from seqstudio.training.sharing import import_model
from seqstudio.ui.dialogs import choose_folder
from seqstudio.ui.page import ModelPicker
from seqstudio.ui.panels.caption.model_captions import STYLE_NAMES
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import Activity, DownloadOffer
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import (
    STRETCH,
    Fold,
    check_box,
    column,
    combo,
    frame,
    label,
    menu_button,
    row,
)
from seqstudio.ui.widgets.form import SettingsForm
from seqstudio.ui.workers import Runner

_GENERAL, _STYLE, _EARLIER = "caption/general", "caption/style", "caption/variants"
_MOST_EARLIER = 12


class VggPicker(ModelPicker):
    """The picker of VGG captioners. It also finds the general ones, which are listed elsewhere."""

    listed = Signal()

    specs: dict[str, ModelSpec[Any]]
    """Every captioner that is not damaged, by name."""

    def refresh(self) -> None:
        super().refresh()
        self.listed.emit()

    def _list(self) -> None:
        super()._list()
        self.specs = {spec.name: spec for spec in models_for(TASK.name)}
        with QSignalBlocker(self.choices):
            for spec in filter(is_general, self.specs.values()):
                self.choices.removeItem(self.choices.findData(spec.name))


class ModelChoices(QWidget):
    """The choice of captioners. Its `styles` and download `offers` go elsewhere on the page."""

    changed = Signal()

    def __init__(self, picker: VggPicker, banner: Banner) -> None:
        super().__init__()
        self._picker, self.runner = picker, Runner(self)
        self.general, self.vgg = self._switch("General caption"), self._switch("VGG caption")
        self.styles, self.general_picker = combo("Style"), combo("General model")
        for style, name in STYLE_NAMES.items():
            self.styles.addItem(f"{name} style", style)
        self.styles.setCurrentIndex(max(0, self.styles.findData(recall(_STYLE, ""))))
        self.styles.setToolTip(CaptionRequest.model_fields["style"].description or "")
        self.styles.setMinimumContentsLength(11)
        self.beam = SettingsForm(CaptionRequest, ["beam"], 70)
        self._about = label(role="muted", wrap=True)
        ways = {"By its name on Hugging Face…": self._ask_name, "From a folder…": self._ask_folder}
        self.adder = menu_button("Add a model", ways, "quiet")
        self.general_offer, self.vgg_offer = DownloadOffer(), DownloadOffer()
        self.offers = (self.vgg_offer, self.general_offer)
        self._lay_out()
        self._list_general(recall(_GENERAL, ""))
        self.styles.currentIndexChanged.connect(lambda: remember(_STYLE, self.request().style))
        for signal in (self.styles.currentIndexChanged, self.beam.changed, picker.changed):
            signal.connect(self.changed)
        self.general_picker.currentIndexChanged.connect(self._general_chosen)
        self.general.toggled.connect(self._describe_general)
        self.runner.ended.connect(banner.show_if_failed)
        picker.listed.connect(self._relist)

    def _lay_out(self) -> None:
        picker = self._picker
        picker.heading.hide()
        adding = row(self.adder, STRETCH), Activity(self.runner, keeps_its_room=False)
        general = frame(column(self.general_picker, self._about, *adding, gap=6))
        beam = label("How many wordings it weighs at each word. More is slower.", "muted", True)
        more = Fold("More options", frame(column(self.beam, beam, gap=4)))
        vgg = frame(column(picker, picker.about, more, gap=6))
        self.setLayout(
            column(column(self.general, general, gap=8), column(self.vgg, vgg, gap=8), gap=14)
        )
        for switch, block, offer in (
            (self.general, general, self.general_offer),
            (self.vgg, vgg, self.vgg_offer),
        ):
            block.setVisible(switch.isChecked())
            switch.toggled.connect(block.setVisible)
            offer.arrived.connect(self.changed)
            offer.declined.connect(partial(switch.setChecked, False))

    @property
    def general_model(self) -> ModelSpec[Any]:
        return self._picker.specs[self.general_picker.currentData()]

    def request(self) -> CaptionRequest:
        return CaptionRequest(style=self.styles.currentData(), **self.beam.values())

    def selection(self) -> Selection:
        """The captioners that are switched on. They are remembered, to stand in for later ones."""
        choices = (self.general, self.general_model), (self.vgg, self._vgg_model)
        general, vgg = (
            Variant.of(spec, self.request()) if spec and switch.isChecked() else None
            for switch, spec in choices
        )
        before = [key for key in recall(_EARLIER, list[str]()) if isinstance(key, str)]
        keys = [*dict.fromkeys([*(each.key for each in (general, vgg) if each), *before])]
        if keys != before:
            remember(_EARLIER, keys[:_MOST_EARLIER])
        return Selection(general, vgg, tuple(keys[:_MOST_EARLIER]))

    def usable(self) -> list[str]:
        """The names of the captioners that are switched on and on disk, the quicker first."""
        general = self.general_model
        choices = (self.vgg, VGG16, self._picker.name), (self.general, general, general.name)
        return [name for on, spec, name in choices if on.isChecked() and all_on_disk(spec.files)]

    def use(self, name: str) -> None:
        """Choose the captioner of that name, of either kind, and switch it on."""
        self._picker.refresh()
        if (at := self.general_picker.findData(name)) >= 0:
            self.general_picker.setCurrentIndex(at)
            self.general.setChecked(True)
        else:
            self._picker.select(name)
            self.vgg.setChecked(True)

    def add_by_name(self, name: str) -> None:
        self._add(lambda monitor: find_model(name.strip(), TASK.name, monitor).name)

    def add_from(self, folder: Path) -> None:
        def work(monitor: Monitor) -> str:
            find_model(str(folder), TASK.name)  # Refuses a model for another task.
            return import_model(folder, naming.free_name, monitor)

        self._add(work)

    def offer_downloads(self) -> None:
        general = self.general_model
        why = f"General captions need {general.label}."
        if general in TASK.models:  # Only these have been measured.
            why = f"General captions by {general.label} are more often right."
        for switch, offer, spec, reason in (
            (self.vgg, self.vgg_offer, VGG16, "VGG captions need the VGG16 network."),
            (self.general, self.general_offer, general, why),
        ):
            if switch.isChecked() and not all_on_disk(spec.files):
                offer.offer(reason, *spec.files)
            else:
                offer.withdraw()

    @property
    def _vgg_model(self) -> ModelSpec[Any] | None:
        return self._picker.specs.get(self._picker.name)

    def _add(self, work: Work) -> None:
        self.runner.run(work, self.use)

    def _ask_name(self) -> None:
        question = "The name of a SmolVLM model, such as HuggingFaceTB/SmolVLM-500M-Instruct"
        name, accepted = QInputDialog.getText(self, "Add a model", question)
        if accepted and name.strip():
            self.add_by_name(name)

    def _ask_folder(self) -> None:
        for folder in choose_folder(self, "A SmolVLM model’s folder"):
            self.add_from(folder)

    def _list_general(self, wanted: str) -> None:
        """List them, and choose the one of that name or title."""
        specs = list(filter(is_general, self._picker.specs.values()))
        with QSignalBlocker(self.general_picker):
            self.general_picker.clear()
            for spec in specs:
                self.general_picker.addItem(spec.label, spec.name)
            places = (at for at, spec in enumerate(specs) if wanted in (spec.name, spec.label))
            self.general_picker.setCurrentIndex(next(places, 0))
        self._describe_general()

    def _relist(self) -> None:
        before = self.general_picker.currentData()
        self._list_general(before)
        if self.general_picker.currentData() != before:
            self._general_chosen()

    def _general_chosen(self) -> None:
        remember(_GENERAL, self.general_model.name)
        self._describe_general()
        self.changed.emit()

    def _describe_general(self) -> None:
        spec = self.general_model
        self._about.setText(spec.about)
        self.styles.setEnabled(self.general.isChecked() and "style" in spec.capabilities)

    def _switch(self, title: str) -> QCheckBox:
        key, box = f"caption/{title}", check_box(title, "heading")
        box.setChecked(recall(key, True))
        box.toggled.connect(partial(remember, key))
        box.toggled.connect(self.changed)
        return box
