"""A form made from typed settings, so that no setting is described twice."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from pydantic.fields import FieldInfo
from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QGridLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from seqstudio.core.settings import Settings, blank_of, limits_of, takes_several, titles_of
from seqstudio.ui.widgets.basics import combo, label
from seqstudio.ui.widgets.text_field import TextField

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


class SettingsForm(QWidget):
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
        box: Any = QSpinBox()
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
