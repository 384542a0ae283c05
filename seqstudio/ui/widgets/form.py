"""Forms made from typed settings, so that no setting is described twice."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic.fields import FieldInfo
from PySide6.QtCore import (
    QEvent,
    QModelIndex,
    QObject,
    QSignalBlocker,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QIcon, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QCompleter,
    QDialog,
    QDoubleSpinBox,
    QGridLayout,
    QLineEdit,
    QListView,
    QMenu,
    QSpinBox,
    QWidget,
)

from seqstudio.core.jobs import Done, Failed, Monitor, run_job
from seqstudio.core.paths import resource
from seqstudio.core.settings import Settings, blank_of, limits_of, takes_several, titles_of
from seqstudio.core.wording import searchable
from seqstudio.data.files import WORKBOOK_SUFFIXES
from seqstudio.data.pairs import PairReading
from seqstudio.data.text import CODE_PAGES
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import STRETCH, button, column, combo, label, row

T = TypeVar("T")

_ON_THEIR_OWN = ("", "all", "none")
_LONGEST_MENU, _LIST_WIDTH = 60, 340
_SPELLINGS = {"lstm": "LSTM", "gru": "GRU", "rnn": "Simple RNN", "sgd": "SGD"} | {
    "adamw": "AdamW",
    "rmsprop": "RMSprop",
    "mlp": "MLP",
    "cbow": "CBOW",
    "skip-gram": "Skip-gram",
    "cnn": "CNN",
    "multi-cnn": "Multi-headed CNN",
    "cnn-lstm": "CNN-LSTM",
    "conv-lstm": "ConvLSTM",
    "encoder-decoder": "Encoder-decoder",
    "attention-gru": "GRU with attention",
    "attention-lstm": "LSTM with attention",
    "plain-lstm": "Plain LSTM",
    "min-max": "Min-max",
}


class _DecimalBox(QDoubleSpinBox):
    def textFromValue(self, value: float) -> str:  # noqa: N802
        point = self.locale().decimalPoint()
        return f"{value:.{self.decimals()}f}".rstrip("0").rstrip(".").replace(".", point)


class _CountBox(QSpinBox):
    def __init__(self) -> None:
        super().__init__()
        self.unit: Callable[[int], str] | None = None
        self.valueChanged.connect(self.show_unit)

    def show_unit(self) -> None:
        if self.unit and self.suffix() != (suffix := f" {self.unit(self.value())}"):
            self.setSuffix(suffix)


class SettingsForm(QWidget):
    """A label and an editor for each of some settings."""

    changed = Signal()

    def __init__(
        self, settings: type[Settings], keys: Iterable[str], editor_width: int = 118
    ) -> None:
        super().__init__()
        self.editors: dict[str, QWidget] = {}
        self._titles: dict[str, QWidget] = {}
        self._fields = settings.model_fields
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(6)
        grid.setColumnStretch(0, 1)
        for index, key in enumerate(keys):
            field = self._fields[key]
            editor = self.editors[key] = self._editor(field)
            title = self._titles[key] = label(field.title or key, wrap=True)
            editor.setAccessibleName(title.text())
            editor.setFixedWidth(editor_width)
            editor.setMinimumHeight(24)
            editor.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            editor.installEventFilter(self)
            for place, widget in enumerate((title, editor)):
                widget.setToolTip(field.description or "")
                grid.addWidget(widget, index, place)
        self.reset()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Scrolling the page must not change whichever value passes under the pointer.
        if (
            event.type() == QEvent.Type.Wheel
            and isinstance(watched, QWidget)
            and not watched.hasFocus()
        ):
            event.ignore()
            return True
        return False

    def values(self) -> dict[str, Any]:
        return {key: self._value(key) for key in self.editors}

    def offer(self, choices: Mapping[str, Sequence[str]]) -> None:
        for key, editor in self.editors.items():
            if isinstance(editor, TextField):
                editor.offer(choices.get(key, ()))

    def show_detected(self, found: Mapping[str, str]) -> None:
        """In the editors that are left to the reader, show what it made of them."""
        for key in found.keys() & self.editors.keys():
            editor, field = self.editors[key], self._fields[key]
            automatic = self._value(key) == field.default
            if isinstance(editor, QLineEdit):
                editor.setPlaceholderText(found[key] if automatic else blank_of(field))
            elif isinstance(editor, QComboBox):
                editor.setItemText(0, found[key] if automatic else "Auto")
            # Rewriting the box in use would drop its selection, and with it what is typed next.
            elif isinstance(editor, QSpinBox | QDoubleSpinBox) and not editor.hasFocus():
                editor.setSpecialValueText(f"Auto: {found[key]}" if automatic else blank_of(field))

    def show_unit(self, key: str, unit: Callable[[int], str]) -> None:
        """Have a whole number read as “6 months”. `unit` gives the word for each number."""
        box = self.editors[key]
        assert isinstance(box, _CountBox)
        box.unit = unit
        box.show_unit()

    def show_setting(self, key: str, visible: bool) -> None:
        for widget in (self._titles[key], self.editors[key]):
            widget.setVisible(visible)

    def reset(self) -> None:
        self.set_values({key: self._fields[key].default for key in self.editors})

    def set_values(self, values: Mapping[str, Any]) -> None:
        """Sets those that this form has, without firing `changed`."""
        for key in values.keys() & self.editors.keys():
            editor, value = self.editors[key], values[key]
            with QSignalBlocker(editor):
                if isinstance(editor, QComboBox):
                    editor.setCurrentIndex(max(0, editor.findData(value)))
                elif isinstance(editor, QCheckBox):
                    editor.setChecked(value)
                elif isinstance(editor, QLineEdit):
                    editor.setText(value)
                elif isinstance(editor, QSpinBox | QDoubleSpinBox):
                    editor.setValue(-1 if value is None else value)
            if isinstance(editor, _CountBox):
                editor.show_unit()

    def _value(self, key: str) -> Any:
        editor = self.editors[key]
        if isinstance(editor, QComboBox):
            return editor.currentData()
        if isinstance(editor, QCheckBox):
            return editor.isChecked()
        if isinstance(editor, QLineEdit):
            return editor.text().strip()
        assert isinstance(editor, QSpinBox | QDoubleSpinBox)
        editor.interpretText()
        automatic = self._fields[key].default is None and editor.value() == editor.minimum()
        return None if automatic else editor.value()

    def _editor(self, field: FieldInfo) -> QWidget:
        kind = field.annotation
        if kind is bool:
            check = QCheckBox()
            check.toggled.connect(self.changed)
            return check
        if kind is str:
            line = TextField(blank_of(field), takes_several(field))
            line.editingFinished.connect(self.changed)
            return line
        if kind in (int, float, int | None, float | None):
            return self._number_box(field)
        choices = combo("")
        titles = _SPELLINGS | titles_of(field)
        for choice in get_args(kind):
            choices.addItem(titles.get(choice, choice.replace("-", " ").capitalize()), choice)
        choices.view().setMinimumWidth(choices.view().sizeHintForColumn(0) + 24)
        choices.currentIndexChanged.connect(self.changed)
        return choices

    def _number_box(self, field: FieldInfo) -> QWidget:
        limits = limits_of(field)
        box: Any = _CountBox()
        if field.annotation in (float, float | None):
            usual = field.default if field.default is not None else 0.1 * ("ge" in limits)
            box = _DecimalBox(decimals=8)
            box.setSingleStep(1 if usual >= 1 else 0.1 if usual >= 0.1 else 0.001)
        lowest = limits.get("ge", 0)
        if field.default is None and "ge" in limits:
            lowest -= box.singleStep()  # "Auto" is one step below the range.
        box.setRange(lowest, limits.get("le", 2**31 - 1))
        box.setSpecialValueText(blank_of(field))
        box.setKeyboardTracking(False)
        box.valueChanged.connect(self.changed)
        return box


class FormDialog(QDialog):
    """A dialog that asks for a few values, and stays open until they make sense."""

    def __init__(
        self, parent: QWidget, title: str, about: str, parts: Sequence[QWidget], action: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(460)
        self.banner, self.accept_button = Banner(), button(action, self.accept, "primary")
        self.accept_button.setDefault(True)
        actions = row(STRETCH, button("Cancel", self.reject), self.accept_button)
        self.setLayout(
            column(self.banner, label(about, "muted", wrap=True), *parts, actions, margin=16)
        )

    def ask(self, conclude: Callable[[], T]) -> T | None:
        """What `conclude` makes of the values, or None if the user cancels."""
        outcome = None
        while self.exec() and isinstance(
            outcome := run_job(lambda _: conclude(), Monitor()), Failed
        ):
            self.banner.show_failure(outcome)
        self.deleteLater()
        return outcome.value if isinstance(outcome, Done) else None


class TextField(QLineEdit):
    """A text field, with a list to pick from once the choices are known."""

    def __init__(self, blank: str, several: bool) -> None:
        """With `several`, each pick is added to the text, or taken out of it."""
        super().__init__(placeholderText=blank)
        self._blank, self._several = blank, several
        self._names: Sequence[str] = ()
        self.choices = QMenu(self)
        self.choices.aboutToShow.connect(self._tick)
        arrow = QIcon(str(resource("icons", "down.svg")))
        self._opener = self.addAction(arrow, QLineEdit.ActionPosition.TrailingPosition)
        self._opener.setShortcut(QKeySequence("Alt+Down"))
        self._opener.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self._opener.triggered.connect(self._open)
        self._opener.setVisible(False)
        self._found = QStringListModel(self)
        self.matches = QCompleter(self._found, self)
        """The list that typing narrows, for choices that are too many for a menu."""
        self.matches.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.matches.setMaxVisibleItems(12)
        self.matches.activated.connect(lambda text: self._pick("" if text == blank else text))
        self.textEdited.connect(self._search)

    def offer(self, choices: Sequence[str]) -> None:
        self._names = ("", *choices)
        self.choices.clear()
        for choice in () if self._is_searched else self._names:
            text = choice.capitalize() if choice in _ON_THEIR_OWN else choice.replace("&", "&&")
            self.choices.addAction(text or self._blank, partial(self._pick, choice))
        self._opener.setVisible(bool(choices))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # The list passes on its keys. Enter on one of its lines picks that, not the typed part.
        popup = self.matches.popup() if self.matches.widget() else None
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and popup and popup.isVisible():
            if popup.currentIndex().isValid():
                event.ignore()
                return
            popup.hide()
        super().keyPressEvent(event)

    @property
    def _is_searched(self) -> bool:
        return not self._several and len(self._names) > _LONGEST_MENU

    def _search(self, text: str) -> None:
        """List the choices that hold every word typed, first those where one starts a word."""
        if not self._is_searched:
            return
        words = searchable(text).split()
        plain = {name or self._blank: f" {searchable(name)}" for name in self._names}
        found = [name for name, own in plain.items() if all(word in own for word in words)]
        found.sort(key=lambda name: not all(f" {word}" in plain[name] for word in words))
        self._found.setStringList(found)
        self.matches.setWidget(self)
        popup = self.matches.popup()
        assert isinstance(popup, QListView)
        popup.setSpacing(2)
        self.matches.complete(self.rect().adjusted(0, 0, max(0, _LIST_WIDTH - self.width()), 0))
        popup.setCurrentIndex(QModelIndex())  # Or Enter would turn “UK” into Ukraine.

    def _picked(self) -> list[str]:
        text = f", {self.text().casefold()},"
        return [name for name in self._names if f", {name.casefold()}," in text]

    def _tick(self) -> None:
        picked = self._picked()
        for action, name in zip(self.choices.actions(), self._names, strict=True):
            action.setCheckable(True)
            action.setChecked(name in picked)

    def _open(self) -> None:
        if self._is_searched:
            self.setFocus()
            self.selectAll()
            self._search("")
        else:
            self.choices.popup(self.mapToGlobal(self.rect().bottomLeft()))

    def _pick(self, choice: str) -> None:
        if self._several and choice not in _ON_THEIR_OWN:
            picked = {name for name in self._picked() if name not in _ON_THEIR_OWN} ^ {choice}
            choice = ", ".join(name for name in self._names if name in picked)
        self.setText(choice)
        self.setCursorPosition(0)
        self.editingFinished.emit()


class ReadingForm(SettingsForm):
    """The controls for how a file is read: a workbook's sheet, or a text file's encoding."""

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
