"""Which captioners run, with their options and their downloads."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from seqstudio.models.downloads import all_on_disk
from seqstudio.models.pinned import SMOLVLM, VGG16
from seqstudio.tasks.caption.batch import GENERAL
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.ui.panels.use_page import ModelPicker
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import DownloadOffer
from seqstudio.ui.widgets.basics import check_box, column, frame, label
from seqstudio.ui.widgets.form import SettingsForm

_ABOUT_GENERAL = (
    "SmolVLM knows most everyday subjects, and takes a few seconds a photo. It can still invent "
    "details."
)


class ModelChoices(QWidget):
    """`offers` go at the top of the page."""

    changed = Signal()

    def __init__(self, picker: ModelPicker) -> None:
        super().__init__()
        self._picker = picker
        self.general, self.vgg = self._switch("General caption"), self._switch("VGG caption")
        self.styles, self.beam = (SettingsForm(CaptionRequest, [k]) for k in ("style", "beam"))
        self.styles.set_values({"style": recall("caption/style", "short")})
        self.general_offer, self.vgg_offer = DownloadOffer(*SMOLVLM), DownloadOffer(VGG16)
        self.offers = (self.vgg_offer, self.general_offer)
        picker.heading.hide()
        general = frame(column(self.styles, label(_ABOUT_GENERAL, "muted", wrap=True), gap=8))
        vgg = frame(column(picker, self.beam, picker.about, gap=8))
        self.setLayout(
            column(column(self.general, general, gap=8), column(self.vgg, vgg, gap=8), gap=18)
        )
        for switch, block, offer in (
            (self.general, general, self.general_offer),
            (self.vgg, vgg, self.vgg_offer),
        ):
            block.setVisible(switch.isChecked())
            switch.toggled.connect(block.setVisible)
            offer.arrived.connect(self.changed)
            offer.declined.connect(partial(switch.setChecked, False))
        self.styles.changed.connect(lambda: remember("caption/style", self.request().style))
        for signal in (self.styles.changed, self.beam.changed, picker.changed):
            signal.connect(self.changed)

    def request(self) -> CaptionRequest:
        return CaptionRequest(**self.styles.values(), **self.beam.values())

    def usable(self) -> list[str]:
        """Those that are switched on and on disk, the quicker first."""
        vgg = self.vgg.isChecked() and VGG16.on_disk
        return [self._picker.name] * vgg + [GENERAL] * (
            self.general.isChecked() and all_on_disk(SMOLVLM)
        )

    def offer_downloads(self) -> None:
        for switch, offer, reason in (
            (self.vgg, self.vgg_offer, "VGG captions need the VGG16 network."),
            (self.general, self.general_offer, "General captions by SmolVLM are more often right."),
        ):
            if switch.isChecked() and not all_on_disk(offer.downloads):
                offer.offer(reason)
            else:
                offer.withdraw()

    def _switch(self, title: str) -> QCheckBox:
        key, box = f"caption/{title}", check_box(title, "heading")
        box.setChecked(recall(key, True))
        box.toggled.connect(partial(remember, key))
        box.toggled.connect(self.changed)
        return box
