"""The dialog that shows examples as a model gave them before fine-tuning, and after."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from html import escape

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTabWidget, QTextBrowser, QWidget

from seqstudio.training.task import BeforeAfter, changed_first
from seqstudio.ui.widgets.basics import STRETCH, button, column, label, row

# A grey that shows on light and on dark.
_CELL = 'style="border-bottom: 1px solid rgba(128, 128, 128, 0.3)"'


class ChangesDialog(QDialog):
    """A tab for each group of examples, with those that changed at the top."""

    def __init__(
        self, parent: QWidget, name: str, verdict: str, changes: Sequence[BeforeAfter]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"{name}, before and after")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(1040, 600)
        self.tabs = QTabWidget()
        for group, examples in changed_first(changes).items():
            page, changed = QTextBrowser(), sum(each.is_changed for each in examples)
            page.setAccessibleName(group)
            page.setHtml(_table(examples))
            self.tabs.addTab(page, f"{group}: {changed} of {len(examples)} changed")
        actions = row(
            label("Words that changed are bold.", "muted"), STRETCH, button("Close", self.accept)
        )
        self.setLayout(column(label(verdict, wrap=True), (self.tabs, 1), actions, margin=14))


def _table(examples: Sequence[BeforeAfter]) -> str:
    """As HTML, in which long sentences wrap and single words can be marked."""
    columns = 3 + any(each.reference for each in examples)
    rows = [[f"<b>{heading}</b>" for heading in ("Original", "Before", "After", "Expected")]]
    for each in examples:
        outputs = _marked(each.before, each.after), _marked(each.after, each.before)
        rows.append([escape(each.source), *outputs, escape(each.reference)])
    cell = f'<td width="{100 // columns}%" {_CELL}>{{}}</td>'.format
    body = "".join(f"<tr>{''.join(map(cell, cells[:columns]))}</tr>" for cells in rows)
    return f'<table width="100%" cellpadding="6" style="border-collapse: collapse">{body}</table>'


def _marked(text: str, other: str) -> str:
    """The text as HTML, with the words that `other` lacks in bold."""
    words = text.split()
    blocks = SequenceMatcher(None, words, other.split(), autojunk=False).get_matching_blocks()
    kept = {index for start, _, size in blocks for index in range(start, start + size)}
    marked = (
        escape(w) if index in kept else f"<b>{escape(w)}</b>" for index, w in enumerate(words)
    )
    return " ".join(marked)
