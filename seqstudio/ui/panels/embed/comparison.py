"""How alike two words or two texts are."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFrame, QLineEdit

from seqstudio.core.jobs import Event, Failed, Notice, Outcome
from seqstudio.ui.widgets.basics import column, label, row, styled
from seqstudio.ui.workers import Runner

if TYPE_CHECKING:
    from seqstudio.tasks.embed.space import Space


class Comparison(QFrame):
    def __init__(self) -> None:
        super().__init__()
        styled(self, "card")
        self._space: Space | None = None
        self.runner = Runner(self)
        self.fields = []
        for hint in ("A word or a text", "Another"):
            field = QLineEdit(placeholderText=hint)
            field.setAccessibleName(f"Compare: {hint.lower()}")
            field.textChanged.connect(self._compare)
            self.fields.append(field)
        self.result, self.remark = label(role="heading"), label(role="muted", wrap=True)
        self.result.setFixedWidth(116)
        self.result.setToolTip("The cosine: 1 for the same direction, about 0 for unrelated.")
        fields = row(
            label("Compare", "heading"), *((f, 1) for f in self.fields), self.result, gap=10
        )
        self.setLayout(column(fields, self.remark, gap=4, margin=10))
        self.runner.reported.connect(self._reported)
        self.runner.ended.connect(self._ended)
        self._remark("")

    def use(self, space: "Space") -> None:
        self._space = space
        self._compare()

    def _compare(self) -> None:
        space, (one, other) = self._space, (field.text() for field in self.fields)
        self._remark("")
        self.result.clear()
        self.runner.stop()
        if space and one.strip() and other.strip():
            self.runner.run(
                lambda monitor: space.similarity(one, other, monitor),
                lambda cosine: self.result.setText(f"Similarity {cosine:.2f}"),
            )

    def _remark(self, text: str) -> None:
        self.remark.setText(text.strip())
        self.remark.setVisible(bool(text))

    def _reported(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._remark(f"{self.remark.text()} {event.text}")

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self._remark(outcome.message)
