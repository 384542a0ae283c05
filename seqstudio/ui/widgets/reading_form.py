"""The controls for how a file is read: a workbook's sheet, or a text file's encoding."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Signal

from seqstudio.readers.files import WORKBOOK_SUFFIXES
from seqstudio.readers.pairs import PairReading
from seqstudio.readers.text import CODE_PAGES
from seqstudio.ui.widgets.form import SettingsForm


class ReadingForm(SettingsForm):
    chosen = Signal(str, str)
    """A setting, and its new value."""

    def __init__(self, with_sheet: bool = True) -> None:
        super().__init__(PairReading, ["sheet", "encoding"])
        self.setMinimumWidth(220)
        self._with_sheet = with_sheet
        self._last = self.values()
        self.changed.connect(self._announce)
        self.show_for([])

    def show_for(self, paths: Sequence[Path]) -> None:
        """Start afresh, with the controls that apply to these files."""
        suffixes = {path.suffix.lower() for path in paths}
        has_sheets = self._with_sheet and bool(suffixes.intersection(WORKBOOK_SUFFIXES))
        has_text = bool(suffixes - {*WORKBOOK_SUFFIXES, ".docx"})
        self.reset()
        self._last = self.values()
        self.offer_sheets(())
        self.show_setting("sheet", has_sheets)
        self.show_setting("encoding", has_text)
        self.setVisible(has_sheets or has_text)

    def offer_sheets(self, names: Sequence[str]) -> None:
        self.offer({"sheet": names, "encoding": ["utf-8", *CODE_PAGES]})

    def show_answer(self, setting: str, value: str) -> None:
        """Show what was chosen elsewhere, such as in a question."""
        self.set_values({setting: value})
        self._last = self.values()

    def _announce(self) -> None:
        # A field reports each loss of focus, and reading again would undo the user's edits.
        before, self._last = self._last, self.values()
        for setting, value in self._last.items():
            if value != before[setting]:
                self.chosen.emit(setting, value)
