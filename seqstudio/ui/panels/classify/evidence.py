"""How good the classifier is: its scores, its confusion table, and the candidates it beat."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from seqstudio.core.wording import counted
from seqstudio.tasks.classify.results import OUTCOMES, Outline, Report, Verdict
from seqstudio.ui.panels.classify.roc import RocPlot
from seqstudio.ui.theme import theme, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import column, label, row
from seqstudio.ui.widgets.table import (
    ROW_HEIGHT,
    Cell,
    Column,
    SortableTable,
    TextTable,
    make_plain,
)
from seqstudio.ui.widgets.text import text_box

_MEASURES = (("Accuracy", "accuracy"), ("Mean F1", "f1"), ("Log loss", "log_loss"))
_CLASS_COLUMNS = (
    Column("Class"),
    Column("Precision", "Of those given this label, the share that have it.", 80),
    Column("Recall", "Of those that have this label, the share given it.", 62),
    Column("F1", "Precision and recall in one.", 62),
    Column("AUC", "The area under the ROC curve. Chance is 0.5.", 62),
    Column("Count", width=62),
)
_STANDING_COLUMNS = (
    Column("Candidate"),
    Column("Accuracy", width=110),
    Column("Log loss", width=110),
)
_MOST_EXAMPLES, _MOST_CLASSES_IN_A_TABLE = 200, 60


def _number(value: float | None) -> Cell:
    return Cell("" if value is None else f"{value:.3f}", value)


class ScoresTab(QWidget):
    def __init__(self, banner: Banner) -> None:
        super().__init__()
        self._report: Report | None = None
        self.heading, self.remark = label(role="heading", wrap=True), label(role="muted", wrap=True)
        self.overall = TextTable("Scores beside the baseline")
        self.overall.setFixedHeight(5 * ROW_HEIGHT + 8)
        self.classes, self.roc = SortableTable("Each class", _CLASS_COLUMNS), RocPlot(banner)
        self.roc_title = label(role="muted", wrap=True)
        self.classes.chosen.connect(self._show_class)
        tables = column(self.overall, (self.classes, 1), gap=6)
        body = row((tables, 4), (column(self.roc_title, (self.roc, 1), gap=2), 3), gap=16)
        self.setLayout(column(self.heading, self.remark, (body, 1), gap=4, margin=14))

    def show_report(self, report: Report, outline: Outline, source: str) -> None:
        self._report, scores = report, report.scores
        self.heading.setText(
            f"{outline.title}, on {counted(scores['examples'], 'example')} {source}"
        )
        beats = (
            scores["log_loss"] < scores["baseline_log_loss"]
            and scores["f1"] > scores["baseline_f1"]
        )
        remarks = (
            "The baseline always gives the commonest answer.",
            "" if beats else "This model is no better than that.",
            "An example is accurate only if all its labels are." * outline.multi_label,
            "On so few examples, the scores are rough." * (scores["examples"] < 100),
        )
        self.remark.setText(" ".join(filter(None, remarks)))
        rows = [(t, f"{scores[k]:.3f}", f"{scores[f'baseline_{k}']:.3f}") for t, k in _MEASURES]
        rows.append(("Mean AUC", _number(scores["auc"]).text, "0.500"))
        self.overall.fill(["Measure", "Model", "Baseline"], rows, numeric=(1, 2))
        self.classes.fill(
            [
                [
                    Cell(c.name),
                    *map(_number, (c.precision, c.recall, c.f1, c.auc)),
                    Cell(f"{c.examples:,}", c.examples),
                ]
                for c in report.classes
            ]
        )
        self.classes.choose(0)
        self._show_class(0)

    def _show_class(self, index: int) -> None:
        if self._report:
            self.roc_title.setText(f"“{self._report.classes[index].name}” against the rest")
            self.roc.show_class(self._report.classes[index])


class _Shaded(QStyledItemDelegate):
    """By the cell's share of its row, which is negative for mistakes."""

    def paint(self, painter: QPainter, option: Any, index: Any) -> None:
        colours, share = theme().colours, index.data(Qt.ItemDataRole.UserRole) or 0
        shade = tinted(
            colours.accent if share > 0 else colours.contrast, round(130 * abs(share) ** 0.5)
        )
        cell = option.rect.adjusted(1, 1, -2, -2)
        painter.fillRect(cell, shade)
        painter.setPen(QColor(colours.text))
        painter.drawText(cell, Qt.AlignmentFlag.AlignCenter, index.data())
        if option.state & QStyle.StateFlag.State_Selected:
            painter.drawRect(cell)


class ConfusionTab(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._outline: Outline | None = None
        self._verdicts: Sequence[Verdict] = ()
        self._rows: list[int] = []
        self._columns: list[int] = []
        self.remark, self.title = label(role="muted", wrap=True), label(role="heading", wrap=True)
        self.matrix = QTableWidget()
        make_plain(self.matrix, "Confusion matrix", selectable=True)
        self.matrix.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectItems)
        self.matrix.setProperty("role", "matrix")
        self.matrix.verticalHeader().show()
        self.matrix.verticalHeader().setMaximumWidth(160)
        self.matrix.horizontalHeader().setMinimumSectionSize(56)
        self.matrix.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.examples = text_box("The cell’s examples", "", "sample", read_only=True)
        self.matrix.currentCellChanged.connect(self._open)
        self.matrix.setItemDelegate(_Shaded(self))
        self.setLayout(
            column(self.remark, self.matrix, self.title, (self.examples, 1), gap=8, margin=14)
        )

    def show_report(self, report: Report, outline: Outline, verdicts: Sequence[Verdict]) -> None:
        self._outline, self._verdicts, matrix = outline, verdicts, self.matrix
        commonest = sorted(range(len(report.classes)), key=lambda i: -report.classes[i].examples)
        self._rows = sorted(commonest[:_MOST_CLASSES_IN_A_TABLE])
        self._columns = list(range(len(OUTCOMES))) if outline.multi_label else self._rows
        names = OUTCOMES if outline.multi_label else outline.classes
        matrix.setRowCount(0)
        matrix.setRowCount(len(self._rows))
        matrix.setColumnCount(len(self._columns))
        matrix.setVerticalHeaderLabels([outline.classes[index] for index in self._rows])
        matrix.setHorizontalHeaderLabels([names[index] for index in self._columns])
        matrix.setFixedHeight(ROW_HEIGHT * min(len(self._rows) + 1, 10) + 18)
        for down, counts in enumerate(report.confusion[index] for index in self._rows):
            for across, index in enumerate(self._columns):
                item = QTableWidgetItem(f"{counts[index]:,}")
                right = across in (0, 3) if outline.multi_label else across == down
                share = counts[index] / max(sum(counts), 1)
                item.setData(Qt.ItemDataRole.UserRole, share if right else -share)
                matrix.setItem(down, across, item)
        layout = (
            "A row for each label."
            if outline.multi_label
            else "True classes run down, and the model’s answers across."
        )
        cut = f" These are the {len(self._rows)} commonest." * (len(commonest) > len(self._rows))
        self.remark.setText(layout + cut)
        self.title.setText(
            "Click a cell to read its examples" if verdicts else "No examples come with this model"
        )
        self.examples.setPlainText(
            "" if verdicts else "Score it on a labelled file of your own to read them here."
        )

    def _open(self, down: int, across: int) -> None:
        if not (outline := self._outline) or not self._verdicts or min(down, across) < 0:
            return
        cell = self._rows[down], self._columns[across]
        own = sorted(
            (v for v in self._verdicts if v.lies_in(*cell, outline)), key=lambda v: -v.confidence
        )
        name = outline.classes[cell[0]]
        what = (
            f": {OUTCOMES[cell[1]].lower()}"
            if outline.multi_label
            else f" taken for “{outline.classes[cell[1]]}”"
        )
        shown = f", the surest {_MOST_EXAMPLES} shown" * (len(own) > _MOST_EXAMPLES)
        self.title.setText(f"“{name}”{what} · {counted(len(own), 'example')}{shown}")
        self.examples.setPlainText(
            "\n\n".join(" ".join(v.title.split()) for v in own[:_MOST_EXAMPLES])
        )


class LeaderboardTab(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.table = SortableTable("Candidates", _STANDING_COLUMNS)
        remark = (
            "On validation data. The one in bold was kept, and only it was scored on test data."
        )
        self.setLayout(column(label(remark, "muted", wrap=True), (self.table, 1), gap=6, margin=14))

    def show_report(self, report: Report) -> None:
        ranked = sorted(report.leaderboard, key=lambda each: (not each.chosen, each.log_loss))
        rows = [
            [Cell(each.title), _number(each.accuracy), _number(each.log_loss)] for each in ranked
        ]
        self.table.fill(rows, bold=0)
