"""The dialog that gets Mozilla's translators for a language ahead of need."""

from PySide6.QtWidgets import QWidget

from seqstudio.core.errors import UserError
from seqstudio.data.languages import direction, known_languages, language_name
from seqstudio.models import mozilla
from seqstudio.models.downloads import Download
from seqstudio.tasks.translate.catalogue import mozilla_for
from seqstudio.ui.widgets.activity import offer_text
from seqstudio.ui.widgets.basics import label
from seqstudio.ui.widgets.form import FormDialog
from seqstudio.ui.widgets.languages import LanguageBox

_ABOUT = (
    "Mozilla’s models translate to and from English, and other pairs go through English. "
    "Once they are here, they need no network."
)


def choose_translators(parent: QWidget) -> list[Download]:
    """The downloads that the user agrees to, if any."""
    box, summary = LanguageBox("Language"), label(wrap=True)
    codes = {*known_languages(), *(c for pair in mozilla.released_directions() for c in pair)}
    codes.discard("en")
    here = {code for pair in mozilla.directions_begun() for code in pair}
    box.fill(codes, {code for code in here - {"en"} if not _wanted(code)[0]}, "de", {})

    def conclude() -> list[Download]:
        downloads, text = _wanted(box.currentData())
        if not downloads:
            raise UserError(text)
        return downloads

    box.currentIndexChanged.connect(lambda: summary.setText(_wanted(box.currentData())[1]))
    summary.setText(_wanted(box.currentData())[1])
    summary.setMinimumHeight(3 * summary.fontMetrics().lineSpacing())
    dialog = FormDialog(parent, "Download a language", _ABOUT, [box, summary], "Download")
    return dialog.ask(conclude) or []


def _wanted(code: str) -> tuple[list[Download], str]:
    """What a language still lacks, and the sentence that offers it."""
    specs = {pair: mozilla_for(*pair) for pair in ((code, "en"), ("en", code))}
    absent = [pair for pair, spec in specs.items() if spec and not mozilla.marian_files(spec)]
    pairs = absent or [pair for pair, spec in specs.items() if not spec]
    if not pairs:
        return [], f"{language_name(code)} is on this computer, in both directions."
    downloads: list[Download] = list(map(mozilla.download_of, pairs))
    ways = direction(*pairs[0]) + " and back" * (len(pairs) > 1)
    unknown = f"Mozilla is not known to have {ways}. If it has that now, it is"
    return downloads, offer_text(f"{ways} is" if absent else unknown, downloads)
