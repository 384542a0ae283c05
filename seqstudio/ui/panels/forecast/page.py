"""Forecast: a table in, and a plan out that can be adjusted and is there at the next launch."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QEvent, QSignalBlocker
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QApplication, QFrame, QStackedWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import library_folder
from seqstudio.models.pinned import CHRONOS
from seqstudio.tasks.forecast.planning.issues import last_time
from seqstudio.tasks.forecast.planning.loading import Loaded
from seqstudio.tasks.forecast.planning.plan import Plan
from seqstudio.tasks.forecast.planning.store import PlanStore
from seqstudio.tasks.forecast.planning.tracking import period_title, usable_issues
from seqstudio.tasks.forecast.task import TASK, USES_CHRONOS
from seqstudio.ui.dialogs import local_paths
from seqstudio.ui.page import UsePage
from seqstudio.ui.panels.forecast.exports import PlanExporter
from seqstudio.ui.panels.forecast.jobs import ForecastJobs
from seqstudio.ui.panels.forecast.library import PlanLibrary
from seqstudio.ui.panels.forecast.notices import Notices
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_bar import PlanBar, choose_table
from seqstudio.ui.panels.forecast.results import Results
from seqstudio.ui.panels.forecast.source import Source
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import DownloadOffer
from seqstudio.ui.widgets.basics import (
    STRETCH,
    DropZone,
    button,
    check_box,
    column,
    delayed,
    frame,
    label,
    row,
    side_card,
)
from seqstudio.ui.workers import Runner

_DECLINED, _OPTIONS = "forecast/chronos-declined", "forecast/options"
_TRACK_RECORD = "Track record"
_IDLE_MILLISECONDS = 500
_WIDTH_FOR_OPTIONS = 1500
_CHRONOS_USERS = {spec.name: spec for spec in TASK.models if USES_CHRONOS in spec.capabilities}


class ForecastPage(UsePage):
    """The Use page of the forecast task."""

    def __init__(self) -> None:
        super().__init__("forecast")
        self.open_plan = OpenPlan(self)
        self.source = Source()
        self.results = Results(self.open_plan, self.banner, self.source)
        self.jobs = ForecastJobs(self, self.open_plan, self.results)
        self.library = PlanLibrary(self, self.open_plan, self.source)
        self.notices = Notices(self, self.open_plan, self.library)
        self.header: PlanBar = PlanBar(self.open_plan, self.library, self.notices)
        self.exporter = PlanExporter(self.banner, self.open_plan, self.jobs, self.results.plot)
        self.offer = DownloadOffer(CHRONOS)
        self.sample_button = button("Try a sample", self._load_sample)
        self.resume_button = button("Resume", self.run, icon="play")
        self.resume_button.setToolTip("Go on with the forecast from where it stopped")
        self.options_button = button("Options", self._toggle_options, icon="tune-variant")
        self._stack = QStackedWidget()
        self._stack.addWidget(
            DropZone(
                "chart-line",
                "Drop a CSV or Excel file here",
                "Or paste cells. It needs a column of numbers, and ideally one of dates.",
                self.sample_button,
            )
        )
        self._stack.addWidget(frame(column(self.results, margin=10), "card"))
        self._side = side_card(column(*self._make_side(), STRETCH), 270)
        body = row((self._stack, 1), self._side, gap=12)
        self.lay_out(
            column(self.notices.banner, self.offer, (body, 1), gap=10),
            self.resume_button,
            self.options_button,
            self.exporter,
            button("Paste", self.paste),
            button("Open table…", self._choose, "primary", "folder-open-outline"),
        )
        self._is_restored = self._was_forecasting = False
        self._options_wanted: bool | None = next(iter(recall(_OPTIONS, [])), None)
        self._wanted_model = ""
        """One that was chosen while the last plan was still being opened."""
        self._warmer = Runner(self)
        self._restoring = delayed(self, 0, self._restore)
        self._idle = delayed(self, _IDLE_MILLISECONDS, self._warm_up)
        self._connect()
        self._show_controls()

    def _make_side(self) -> tuple[QFrame, QFrame]:
        self.totals = check_box("Totals add up")
        self.totals.setToolTip("Also forecast the totals, and make all levels agree with them")
        self.without_chronos = label(
            "This is without Chronos-2, which is not downloaded.", wrap=True
        )
        getter = button("Get Chronos-2…", partial(self._offer_chronos, asked=True))
        self._chronos_block = frame(column(self.without_chronos, getter, gap=6))
        self._chronos_block.hide()
        model = column(self.picker, self.picker.about, self._chronos_block, gap=6)
        forms = column(self.source.horizon, self.source.inputs, gap=6)
        self._choices = frame(column(model, forms, self.totals, gap=14))
        self._reading = frame(column(label("How the file is read", "heading"), self.source.reading))
        return self._choices, self._reading

    def _connect(self) -> None:
        self.picker.changed.connect(self._model_chosen)
        self.totals.clicked.connect(self._switch_totals)
        self.open_plan.edited.connect(self._edited)
        self.open_plan.changed.connect(self._show_controls)
        self.library.started.connect(self._reading_started)
        self.library.opened.connect(self._opened)
        self.library.settled.connect(self._settled)
        self.library.closed.connect(self._closed)
        self.results.currentChanged.connect(lambda: self._show_controls())
        self.results.currentChanged.connect(self._save_tab)
        self.results.leaderboard.method_opened.connect(self.picker.select)
        self.offer.arrived.connect(self._forecast)
        self.offer.declined.connect(partial(remember, _DECLINED, True))
        QShortcut(QKeySequence("F5"), self).activated.connect(self.header.refresh)

    def open_paths(self, paths: Sequence[Path]) -> None:
        self.library.open_paths(paths)

    def paste(self) -> None:
        mime = QApplication.clipboard().mimeData()
        if mime and (paths := local_paths(mime)):
            self.open_paths(paths)
        elif mime and mime.text().strip():
            self.library.open_text(mime.text())
        else:
            self.banner.show_error("The clipboard holds no cells. Copy some, then paste again.")

    def undo(self) -> None:
        self.open_plan.undo()

    def redo(self) -> None:
        self.open_plan.redo()

    def run(self) -> None:
        if not self.library.is_reading and not self.open_plan.busy:
            self.jobs.run()

    @property
    def busy(self) -> bool:
        return super().busy or self._restoring.isActive()

    def showEvent(self, event: QShowEvent) -> None:
        self._idle.start()
        if self._is_restored:
            self.notices.look()
        else:
            self._restoring.start()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowActivate and self._is_restored:
            self.notices.look()
        return super().event(event)

    @property
    def _chronos_need(self) -> Literal["required", "optional", ""]:
        """How far the chosen model needs Chronos-2, if that is not on disk."""
        if CHRONOS.on_disk or not (spec := _CHRONOS_USERS.get(self.picker.name)):
            return ""
        return "required" if CHRONOS in spec.files else "optional"

    @property
    def _method(self) -> str:
        """The model to run. Auto does without Chronos-2 until the user agrees to download it."""
        return "classical" if self._chronos_need == "optional" else self.picker.name

    def _restore(self) -> None:
        """Open the plan that was last on show, unless the user has been quicker."""
        was_restored, self._is_restored = self._is_restored, True
        plans = self.library.store.recent()
        self.header.offer_plans(bool(plans))
        if plans and not was_restored:
            self.library.open_saved(plans[0].id)

    def _reading_started(self) -> None:
        self._is_restored = True
        self._was_forecasting |= self.open_plan.busy
        self.jobs.leave()
        self._show_controls()

    def _opened(self, before: Loaded | None) -> None:
        loaded, plan = self.library.loaded, self.open_plan.plan
        assert loaded
        is_other_plan = not before or before.reading.plan != loaded.reading.plan
        self._was_forecasting = False
        wanted, self._wanted_model = self._wanted_model or plan.model, ""
        with QSignalBlocker(self.picker):
            self.picker.select(wanted)
        if self.picker.name != wanted:
            self.banner.add_notes(f"The plan’s model, “{wanted}”, is gone, so another is used.")
        if not (loaded.snapshot or (before and before.table.repairs is loaded.table.repairs)):
            self.banner.add_notes(*loaded.table.repairs)
        if is_other_plan:
            self._show_tab(self.library.view.get("tab", ""))
        if loaded.is_new:
            earlier = self.library.store.continued_by(loaded.reading.plan)
            self.notices.offer_refresh_of(earlier)
        elif (
            before
            and not is_other_plan
            and before.reading.source.digest != loaded.reading.source.digest
        ):
            self._tell_of_refresh()
        self._use_picked_model()

    def _tell_of_refresh(self) -> None:
        table = self.open_plan.table
        assert table
        assert self.library.loaded
        until = period_title(table.calendar, last_time(table), last_time(table))
        text = f"Refreshed from {self.library.loaded.reading.source.name}, with data up to {until}."
        show = {"See how the forecast did": partial(self._show_tab, _TRACK_RECORD)}
        has_record = usable_issues(self.open_plan.issues, table)
        self.banner.clear()
        self.banner.add_notes(text, *table.repairs, actions=show if has_record else None)

    def _settled(self) -> None:
        """Go on with what a reading interrupted, or with what was changed while it ran."""
        if self.library.shows_unread:
            self.results.setCurrentWidget(self.results.data)
        was_forecasting, self._was_forecasting = self._was_forecasting, False
        self._wanted_model = ""
        if self.library.loaded and self.picker.name != self.open_plan.plan.model:
            self._use_picked_model()
        elif was_forecasting:
            self.jobs.run()
        self._show_controls()

    def _closed(self) -> None:
        self.jobs.start(None)
        self.offer.withdraw()
        self.header.offer_plans(bool(self.library.store.recent()))

    def _model_chosen(self) -> None:
        if self.library.is_reading or not self._is_restored:
            self._wanted_model = self.picker.name
        self.library.fit_to_model()
        if self.library.loaded and not self.library.is_reading:
            self.library.go_back()
            self.banner.clear()
            self._use_picked_model()

    def _use_picked_model(self) -> None:
        if self.picker.name == self.open_plan.plan.model:
            self._forecast()
        else:
            self.open_plan.amend(replace(self.open_plan.plan, model=self.picker.name))

    def _edited(self, before: Plan, after: Plan) -> None:
        if after.model != before.model:
            with QSignalBlocker(self.picker):
                self.picker.select(after.model)
            self._forecast()
        elif (after.marks, after.totals) != (before.marks, before.totals):
            if self.library.is_reading:
                self._was_forecasting = True
            else:
                self.jobs.update()

    def _forecast(self) -> None:
        if self.library.loaded and not self.library.is_reading:
            self._offer_chronos()
            lacking = "Chronos-2 has to be downloaded first." * (self._chronos_need == "required")
            self.jobs.start(self.library.loaded, self._method, lacking)

    def _switch_totals(self, wanted: bool) -> None:
        title = f"Switch totals {'on' if wanted else 'off'}"
        self.open_plan.edit(replace(self.open_plan.plan, totals=wanted), title)

    def _show_tab(self, title: str) -> None:
        titles = [self.results.tabText(index) for index in range(self.results.count())]
        index = titles.index(title) if title in titles else 0
        self.results.setCurrentIndex(index if self.results.isTabVisible(index) else 0)

    def _save_tab(self, index: int) -> None:
        if not self.library.shows_unread:
            self.library.save_view(tab=self.results.tabText(index))

    def _toggle_options(self) -> None:
        self._options_wanted = self._side.isHidden()
        remember(_OPTIONS, [self._options_wanted])
        self._show_controls()

    def _show_controls(self) -> None:
        table, is_unread = self.open_plan.table, self.library.shows_unread
        self._stack.setCurrentIndex(int(bool(table) or is_unread))
        self.results.tabBar().setEnabled(table is not None)
        on_data = self.results.currentWidget() is self.results.data
        shows_reading = on_data if table else self.library.is_unanswered
        self._choices.setVisible(not shows_reading)
        self._reading.setVisible(shows_reading)
        wanted = self._options_wanted
        if wanted is None:
            wanted = self.window().width() >= _WIDTH_FOR_OPTIONS
        self._side.setVisible(wanted or shows_reading or not table)
        self.options_button.setVisible(bool(table) and not shows_reading)
        self.totals.setVisible(bool(table and table.keys))
        self.totals.setChecked(self.open_plan.plan.totals)
        self.resume_button.setVisible(self.jobs.can_resume and not self.library.is_reading)

    def _offer_chronos(self, asked: bool = False) -> None:
        need = self._chronos_need
        self._chronos_block.setVisible(need == "optional")
        if need == "required":
            self.offer.offer("Chronos-2 is not on this computer yet.")
        elif need and (asked or not recall(_DECLINED, False)):
            self.offer.offer(
                "Auto is using the classical methods only. Chronos-2 makes it more accurate."
            )
        else:
            self.offer.withdraw()

    def _warm_up(self) -> None:
        """Load the libraries, which takes about as long as a person takes to find a file."""

        def load(monitor: Monitor) -> None:
            from seqstudio.tasks.forecast.analysis import warm_up

            with closing(PlanStore()) as store:
                store.tidy()
            warm_up(monitor)

        if self.isVisible() and not self.busy:
            self._warmer.run(load)

    def _choose(self) -> None:
        if paths := choose_table(self, "Open a table"):
            self.open_paths(paths)

    def _load_sample(self) -> None:
        self.runner.run(
            lambda _monitor: TASK.write_sample(library_folder("samples")), self.open_paths
        )
