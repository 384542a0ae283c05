"""The tabs that show how good a classifier is: its scores, confusion table and leaderboard."""

from collections.abc import Sequence
from typing import Any

import pyqtgraph as pg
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
from seqstudio.data.export import to_csv
from seqstudio.tasks.classify.results import (
    OUTCOMES,
    ClassifierInfo,
    ClassScores,
    Prediction,
    Report,
)
from seqstudio.ui.theme import Colours, theme, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import column, label, row, text_box
from seqstudio.ui.widgets.plot import Plot
from seqstudio.ui.widgets.table import (
    ROW_HEIGHT,
    Cell,
    Column,
    SortableTable,
    TextTable,
    make_plain,
)

_MEASURES = (("Accuracy", "accuracy"), ("Mean F1", "f1"), ("Log loss", "log_loss"))
_CLASS_COLUMNS = (
    Column("Class"),
    Column("Precision", "Of those given this label, the share that have it.", 80),
    Column("Recall", "Of those that have this label, the share given it.", 62),
    Column("F1", "Precision and recall in one.", 62),
    Column("AUC", "The area under the ROC curve. Chance is 0.5.", 62),
    Column("Count", width=62),
)
_LEADERBOARD_COLUMNS = (
    Column("Candidate"),
    Column("Accuracy", width=110),
    Column("Log loss", width=110),
)
_MAX_EXAMPLES, _MAX_CLASSES_IN_A_TABLE = 200, 60


def _number(value: float | None) -> Cell:
    return Cell("" if value is None else f"{value:.3f}", value)


class ScoresTab(QWidget):
    """The scores beside the baseline's, and each class's scores and ROC curve."""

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

    def show_report(self, report: Report, info: ClassifierInfo, source: str) -> None:
        self._report, scores = report, report.scores
        self.heading.setText(f"{info.title}, on {counted(scores['examples'], 'example')} {source}")
        beats = (
            scores["log_loss"] < scores["baseline_log_loss"]
            and scores["f1"] > scores["baseline_f1"]
        )
        remarks = ["The baseline always gives the commonest answer."]
        if not beats:
            remarks.append("This model is no better than that.")
        if info.multi_label:
            remarks.append("An example is accurate only if all its labels are.")
        if scores["examples"] < 100:
            remarks.append("On so few examples, the scores are rough.")
        self.remark.setText(" ".join(remarks))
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
    """Shades a cell by its share of its row, which is negative for mistakes."""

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
    """The confusion table, whose cells open their examples."""

    def __init__(self) -> None:
        super().__init__()
        self._info: ClassifierInfo | None = None
        self._predictions: Sequence[Prediction] = ()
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

    def show_report(
        self, report: Report, info: ClassifierInfo, predictions: Sequence[Prediction]
    ) -> None:
        self._info, self._predictions, matrix = info, predictions, self.matrix
        commonest = sorted(range(len(report.classes)), key=lambda i: -report.classes[i].examples)
        self._rows = sorted(commonest[:_MAX_CLASSES_IN_A_TABLE])
        self._columns = list(range(len(OUTCOMES))) if info.multi_label else self._rows
        names = OUTCOMES if info.multi_label else info.classes
        matrix.setRowCount(0)
        matrix.setRowCount(len(self._rows))
        matrix.setColumnCount(len(self._columns))
        matrix.setVerticalHeaderLabels([info.classes[index] for index in self._rows])
        matrix.setHorizontalHeaderLabels([names[index] for index in self._columns])
        matrix.setFixedHeight(ROW_HEIGHT * min(len(self._rows) + 1, 10) + 18)
        for down, counts in enumerate(report.confusion[index] for index in self._rows):
            for across, index in enumerate(self._columns):
                item = QTableWidgetItem(f"{counts[index]:,}")
                right = across in (0, 3) if info.multi_label else across == down
                share = counts[index] / max(sum(counts), 1)
                item.setData(Qt.ItemDataRole.UserRole, share if right else -share)
                matrix.setItem(down, across, item)
        layout = (
            "A row for each label."
            if info.multi_label
            else "True classes run down, and the model’s answers across."
        )
        if len(commonest) > len(self._rows):
            layout += f" These are the {len(self._rows)} commonest."
        self.remark.setText(layout)
        self.title.setText(
            "Click a cell to read its examples"
            if predictions
            else "No examples come with this model"
        )
        self.examples.setPlainText(
            "" if predictions else "Score it on a labelled file of your own to read them here."
        )

    def _open(self, down: int, across: int) -> None:
        if not (info := self._info) or not self._predictions or min(down, across) < 0:
            return
        cell = self._rows[down], self._columns[across]
        own = sorted(
            (p for p in self._predictions if p.lies_in(*cell, info)), key=lambda p: -p.confidence
        )
        name = info.classes[cell[0]]
        what = (
            f": {OUTCOMES[cell[1]].lower()}"
            if info.multi_label
            else f" taken for “{info.classes[cell[1]]}”"
        )
        shown = f", the surest {_MAX_EXAMPLES} shown" if len(own) > _MAX_EXAMPLES else ""
        self.title.setText(f"“{name}”{what} · {counted(len(own), 'example')}{shown}")
        self.examples.setPlainText(
            "\n\n".join(" ".join(p.title.split()) for p in own[:_MAX_EXAMPLES])
        )


class LeaderboardTab(QWidget):
    """Every candidate that training tried."""

    def __init__(self) -> None:
        super().__init__()
        self.table = SortableTable("Candidates", _LEADERBOARD_COLUMNS)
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


class RocPlot(Plot):
    """The ROC curve of one class."""

    def __init__(self, banner: Banner) -> None:
        super().__init__("ROC curve", banner)
        self.points: list[tuple[float, float]] = []
        self._curve = pg.PlotCurveItem(antialias=True)
        self._chance = pg.PlotCurveItem([0, 1], [0, 1])
        for name, item in (("ROC", self._curve), ("Baseline", self._chance)):
            self.item.addItem(item)
            self.add_key(item, name)
        self.item.setLabels(left="Share found", bottom="Share of false alarms")
        self.restyle()

    def show_class(self, scores: ClassScores) -> None:
        self.points = scores.roc
        self._curve.setData([x for x, _ in self.points], [y for _, y in self.points])
        self.reset_zoom()

    def paint_with(self, colours: Colours) -> None:
        self._curve.setPen(self.pen(colours.accent, width=2))
        self._chance.setPen(self.pen(colours.faint, style=Qt.PenStyle.DashLine))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not self.points:
            return None
        false, found = min(self.points, key=lambda point: abs(point[0] - x))
        return false, f"{found:.0%} found at {false:.0%} false alarms"

    def csv(self) -> str:
        return to_csv([("false_positive_rate", "true_positive_rate"), *self.points])
