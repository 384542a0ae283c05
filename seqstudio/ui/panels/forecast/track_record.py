"""The tab that shows earlier forecasts and overrides against what happened."""

from PySide6.QtWidgets import QWidget

from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.widgets.basics import STRETCH, column, label


class TrackRecordView(QWidget):
    """The track record of the selected series or total."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__()
        self._open_plan = open_plan
        self.summary = label("Refresh the plan when newer figures have come.", "muted", wrap=True)
        self.setLayout(column(self.summary, STRETCH))
