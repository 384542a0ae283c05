"""At launch, the offer to resume what was left unfinished."""

from contextlib import suppress
from functools import partial

from PySide6.QtWidgets import QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.training.runs import Run, readable_runs
from seqstudio.ui.training.queue import TrainingQueue, resuming
from seqstudio.ui.widgets.banner import Actions, Banner
from seqstudio.ui.widgets.basics import column
from seqstudio.ui.workers import Runner


class ResumeOffer(QWidget):
    """A strip that offers to resume the runs that were stopped or interrupted."""

    def __init__(self, queue: TrainingQueue) -> None:
        super().__init__()
        self._queue, self._runs = queue, list[Run]()
        self.banner, self.runner = Banner(), Runner(self)
        self.setLayout(layout := column(self.banner))
        layout.setContentsMargins(20, 12, 20, 0)
        self.banner.dismissed.connect(self._decline)
        queue.changed.connect(self._withdraw_resumed)
        self.hide()

    def look(self) -> None:
        def unfinished(_monitor: Monitor) -> list[Run]:
            return [run for run in readable_runs() if run.resumable and not run.record.offered]

        self.runner.run(unfinished, self._offer)

    def _offer(self, runs: list[Run]) -> None:
        self._runs = runs
        self.setVisible(bool(runs))
        if runs:
            record = runs[0].record
            how = "was stopped" if record.status == "stopped" else "was interrupted"
            actions: Actions = {"Resume": partial(self._resume, runs[0]), "Not now": self._decline}
            self.banner.show_note(
                f"The training of “{record.name}” {how}. It can go on from its last checkpoint.",
                actions,
            )

    def _resume(self, run: Run) -> None:
        self._queue.add(resuming(run))

    def _withdraw_resumed(self) -> None:
        """Stop offering the runs that were resumed, from here or from the Runs page."""
        left = [run for run in self._runs if run.record.name not in self._queue.names]
        if len(left) < len(self._runs):
            self._offer(left)

    def _decline(self) -> None:
        """Offer none of them again. The Runs page can still resume them."""
        declined = self._runs
        self._offer([])

        def note(_monitor: Monitor) -> None:
            for run in declined:
                with suppress(UserError), run.locked():
                    Run.open(run.folder).update(offered=True)

        self.runner.run(note)
