"""The chosen sentence: other translations of it, and the model's attention."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFrame, QListWidget, QScrollArea

from seqstudio.core.jobs import Failed, Monitor, Outcome
from seqstudio.tasks.translate.results import Closeup
from seqstudio.tasks.translate.routes import Route
from seqstudio.ui.panels.translate.heat_map import HeatMap
from seqstudio.ui.widgets.basics import STRETCH, column, frame, label, row, styled
from seqstudio.ui.workers import Runner

_HINT = "Click a sentence, on either side, to see other ways to translate it."


class CloseupCard(QFrame):
    picked = Signal(str)
    resized = Signal(bool)
    """Whether it now has a heat map, and so needs more room."""

    def __init__(self) -> None:
        super().__init__()
        styled(self, "card")
        self.runner = Runner(self)
        self._tall = False
        self.hint = label(_HINT, "muted", wrap=True)
        self.problem = label(wrap=True)
        self.alternatives = styled(QListWidget(), "choices")
        self.alternatives.setAccessibleName("Alternatives")
        self.alternatives.setWordWrap(True)
        self.alternatives.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.alternatives.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.alternatives.currentTextChanged.connect(self.picked)
        self.heat_map = HeatMap()
        area = styled(QScrollArea(widgetResizable=True), "focusable")
        area.setAccessibleName("Attention")
        area.setWidget(self.heat_map)
        self.heat_map.setAutoFillBackground(False)
        heading = row(
            label("Attention", "heading"), label("Stronger colour, closer look", "muted"), STRETCH
        )
        self.attention = frame(column(heading, (area, 1), gap=4))
        left = column(
            label("Alternatives", "heading"),
            self.problem,
            self.hint,
            (self.alternatives, 99),
            STRETCH,
            gap=4,
        )
        self.setLayout(row((left, 2), (self.attention, 3), gap=24, margin=14))
        self.runner.ended.connect(self._ended)
        self.clear()

    def clear(self) -> None:
        self.runner.stop()
        self._say(_HINT)
        self.show_problem("")
        self.attention.hide()

    def show_problem(self, problem: str) -> None:
        self.problem.setText(f"Left untranslated: {problem}." if problem else "")
        self.problem.setVisible(bool(problem))

    def look_at(
        self, route: Route, beam: int, sentence: str, translation: str, picked: bool
    ) -> None:
        """With `picked`, it is one of the alternatives on show, and they stay."""

        def work(monitor: Monitor) -> Closeup:
            from seqstudio.tasks.translate.opening import open_route

            return open_route(route, beam, monitor).look_closer(sentence, translation, monitor)

        if not picked:
            self._say("Looking for alternatives…")
        self.runner.run(work, self._show_gaze if picked else self._show)

    def _say(self, hint: str) -> None:
        self.hint.setText(hint)
        self.hint.show()
        self.alternatives.hide()

    def _show(self, closeup: Closeup) -> None:
        with QSignalBlocker(self.alternatives):
            self.alternatives.clear()
            self.alternatives.addItems(closeup.alternatives)
            self.alternatives.setCurrentRow(0)
        self.hint.hide()
        self.alternatives.show()
        self._show_gaze(closeup)

    def _show_gaze(self, closeup: Closeup) -> None:
        self.attention.setVisible(bool(closeup.gaze))
        if self._tall != bool(closeup.gaze):
            self._tall = not self._tall
            self.resized.emit(self._tall)
        if closeup.gaze:
            self.heat_map.show_gaze(closeup.gaze)

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self._say(outcome.message)
