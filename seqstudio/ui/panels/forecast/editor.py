"""The part of the Forecast page that needs a table: it joins the plan, its jobs and its widgets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from PySide6.QtCore import QObject, QSignalBlocker, Qt
from PySide6.QtGui import QKeySequence, QShortcut

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted
from seqstudio.data.tables.series import Table
from seqstudio.models.pinned import CHRONOS
from seqstudio.tasks.forecast.planning.edits import gone_nodes
from seqstudio.tasks.forecast.planning.loading import Loaded, Reading
from seqstudio.tasks.forecast.planning.plan import Plan
from seqstudio.tasks.forecast.planning.tracking import usable_issues
from seqstudio.tasks.forecast.task import TASK, USES_CHRONOS
from seqstudio.tasks.forecast.wording import span_title
from seqstudio.ui.panels.forecast.exports import PlanExporter
from seqstudio.ui.panels.forecast.frame import PageFrame
from seqstudio.ui.panels.forecast.jobs import ForecastJobs
from seqstudio.ui.panels.forecast.library import PlanLibrary
from seqstudio.ui.panels.forecast.moving import ask_to_move
from seqstudio.ui.panels.forecast.notices import Notices
from seqstudio.ui.panels.forecast.plan_bar import PlanBar
from seqstudio.ui.panels.forecast.plan_notes import plan_notes
from seqstudio.ui.panels.forecast.results import Results
from seqstudio.ui.panels.forecast.source import Source
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import DownloadOffer
from seqstudio.ui.widgets.basics import button, check_box, column, frame, label

_DECLINED, _OPTIONS = "forecast/chronos-declined", "forecast/options"
_TRACK_RECORD, _DATA = "Track record", "Data"
_WIDTH_FOR_OPTIONS, _MODEL_NAME_WIDTH = 1500, 130
_CHRONOS_USERS = {spec.name: spec for spec in TASK.models if USES_CHRONOS in spec.capabilities}


class PlanEditor(QObject):
    """Fills the page's frame, and starts whatever each of the user's choices calls for."""

    def __init__(self, page: PageFrame, source: Source, results: Results) -> None:
        super().__init__(page)
        self._page, self.source, self.results = page, source, results
        self.open_plan = plan = results.open_plan
        self.jobs = ForecastJobs(page, plan, results)
        self.library = PlanLibrary(page, plan, source)
        self.notices = Notices(page, plan, self.library)
        self.bar = PlanBar(plan, self.library, self.notices)
        self.exporter = PlanExporter(page.banner, plan, self.jobs, results)
        self.offer = DownloadOffer(CHRONOS)
        self.resume_button = button("Resume", self.run, icon="play")
        self.resume_button.setToolTip("Go on with the forecast from where it stopped")
        self.options_button = button("Options", self._toggle_options, icon="tune-variant")
        self.options_button.setToolTip("Show or hide the model, the horizon and the drivers")
        self.totals = check_box("Totals add up")
        self.totals.setToolTip("Also forecast the totals, and make all levels agree with them")
        self.without_chronos = label(
            "This is without Chronos-2, which is not downloaded.", wrap=True
        )
        getter = button("Get Chronos-2…", partial(self._offer_chronos, asked=True))
        self._chronos_block = frame(column(self.without_chronos, getter, gap=6))
        self._chronos_block.hide()
        forms = column(source.horizon, source.inputs, gap=6)
        self._choices = frame(column(self._chronos_block, forms, self.totals, gap=14))
        self._reading = frame(column(label("How the file is read", "heading"), source.reading))
        self._was_forecasting = False
        self._options_wanted: bool | None = next(iter(recall(_OPTIONS, [])), None)
        self._wanted_model = ""
        """One that was chosen while a plan was still being opened."""
        self._unfit_model = ""
        """One whose drivers the plan's file could not be read with."""
        page.fill(
            self.bar,
            (self.notices.banner, self.offer),
            (self._choices, self._reading),
            (self.resume_button, self.options_button, self.exporter),
        )
        self._connect()
        self._show_controls()

    def restore(self, model: str = "") -> None:
        """Open the plan that was last on show, with another model if one is given."""
        try:
            plans = self.library.store.recent()
        except UserError as error:
            self._page.banner.show_error(str(error))
            return
        if plans:
            self.library.open_saved(plans[0].id)
            self._wanted_model = model

    def run(self) -> None:
        if not self.library.is_reading and not self.open_plan.busy:
            self.jobs.run()

    def _connect(self) -> None:
        self._page.picker.changed.connect(self._model_chosen)
        self.totals.clicked.connect(self._switch_totals)
        self.open_plan.edited.connect(self._edited)
        self.open_plan.changed.connect(self._show_controls)
        self.open_plan.changed.connect(self._show_notes)
        self.library.started.connect(self._reading_started)
        self.library.opened.connect(self._opened)
        self.library.settled.connect(self._settled)
        self.library.closed.connect(self._closed)
        self.library.refused.connect(self._refused)
        self.results.currentChanged.connect(lambda: self._show_controls())
        self.results.currentChanged.connect(self._save_tab)
        self.results.leaderboard.method_opened.connect(self._page.picker.select)
        self.offer.arrived.connect(self._forecast)
        self.offer.declined.connect(partial(remember, _DECLINED, True))
        QShortcut(QKeySequence("F5"), self._page).activated.connect(self.bar.refresh)

    @property
    def _chronos_need(self) -> Literal["required", "optional", ""]:
        """How far the chosen model needs Chronos-2, if that is not on disk."""
        if CHRONOS.on_disk or not (spec := _CHRONOS_USERS.get(self._page.picker.name)):
            return ""
        return "required" if CHRONOS in spec.files else "optional"

    @property
    def _method(self) -> str:
        """The model to run. Auto does without Chronos-2 until the user agrees to download it."""
        return "classical" if self._chronos_need == "optional" else self._page.picker.name

    def _reading_started(self) -> None:
        self._was_forecasting |= self.open_plan.busy
        self.jobs.leave()
        self._show_controls()

    def _opened(self, before: Loaded | None) -> None:
        loaded, plan = self.library.loaded, self.open_plan.plan
        assert loaded
        is_other_plan = not before or before.reading.plan != loaded.reading.plan
        self._was_forecasting, self._unfit_model = False, ""
        wanted, self._wanted_model = self._wanted_model or plan.model, ""
        with QSignalBlocker(self._page.picker):
            self._page.picker.select(wanted)
        if self._page.picker.name != wanted:
            self._page.banner.add_notes(
                f"The plan’s model, “{wanted}”, is gone, so another is used."
            )
        if not (loaded.snapshot or (before and before.table.repairs is loaded.table.repairs)):
            self._page.banner.add_notes(*loaded.table.repairs)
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
            self._tell_of_refresh(before.table)
        self._use_picked_model()

    def _tell_of_refresh(self, before: Table) -> None:
        table = self.open_plan.table
        assert table
        assert self.open_plan.hierarchy
        assert self.library.loaded
        calendar = table.calendar
        old_end, new_end = (max(each.end for each in own.series) for own in (before, table))
        until = span_title(calendar, new_end - 1, new_end)
        text = f"Refreshed from {self.library.loaded.reading.source.name}, with data up to {until}."
        lasts = (calendar.position(each.last) for each in self.open_plan.plan.overrides)
        if passed := sum(old_end <= last < new_end for last in lasts):
            text += f" Kept, though now in the past: {counted(passed, 'override')}."
        actions: dict[str, Callable[[], object]] = {}
        if gone_nodes(self.open_plan.plan, self.open_plan.hierarchy):
            actions["Move changes…"] = partial(ask_to_move, self._page, self.open_plan)
        if usable_issues(self.open_plan.issues, table):
            actions["Track record"] = partial(self._show_tab, _TRACK_RECORD)
        self._page.banner.clear()
        self._page.banner.add_notes(text, *table.repairs, actions=actions or None)

    def _settled(self) -> None:
        """Go on with what a reading interrupted, or with what was changed while it ran."""
        if self.library.shows_unread:
            self._show_tab(_DATA)
        was_forecasting, self._was_forecasting = self._was_forecasting, False
        self._wanted_model = ""
        if self.library.loaded and self._page.picker.name != self.open_plan.plan.model:
            self._use_picked_model()
        elif was_forecasting:
            self.jobs.run()
        self._show_controls()

    def _refused(self, reading: Reading) -> None:
        """Do not run a model that the file does not suit: its error would hide the reader's."""
        loaded = self.library.loaded
        is_own = loaded and reading.source == loaded.reading.source
        if loaded and is_own and self.library.lacking_for_model(loaded.reading):
            self._unfit_model = self._wanted_model

    def _closed(self) -> None:
        self.jobs.start(None)
        self.offer.withdraw()

    def _model_chosen(self) -> None:
        self.library.fit_to_model()
        if self.library.is_reading:
            self._wanted_model = self._page.picker.name
        elif self.library.loaded:
            self.library.go_back()
            self._page.banner.clear()
            self._use_picked_model()

    def _use_picked_model(self) -> None:
        if self._page.picker.name == self.open_plan.plan.model:
            self._forecast()
        else:
            self.open_plan.amend(replace(self.open_plan.plan, model=self._page.picker.name))

    def _edited(self, before: Plan, after: Plan) -> None:
        if after.model != before.model:
            with QSignalBlocker(self._page.picker):
                self._page.picker.select(after.model)
            self._forecast()
        elif (after.marks, after.totals) != (before.marks, before.totals):
            if self.library.is_reading:
                self._was_forecasting = True
            else:
                self.jobs.update()

    def _forecast(self) -> None:
        if self.library.loaded and not self.library.is_reading:
            self._offer_chronos()
            self.jobs.start(self.library.loaded, self._method, self._obstacle())

    def _obstacle(self) -> str:
        """Why the chosen model cannot run, if it cannot."""
        if self._chronos_need == "required":
            return "Chronos-2 has to be downloaded first."
        if self._page.picker.name == self._unfit_model:
            return "This model needs drivers that the file does not have. Choose another model."
        return ""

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
        self._options_wanted = self._page.side.isHidden()
        remember(_OPTIONS, [self._options_wanted])
        self._show_controls()

    def _show_notes(self) -> None:
        """Only a running job has news: the notes of a reopened plan wait behind their button."""
        self._page.banner.set_plan_notes(plan_notes(self.open_plan), self.open_plan.busy)

    def _show_controls(self) -> None:
        table, is_unread = self.open_plan.table, self.library.shows_unread
        self._page.stack.setCurrentIndex(int(bool(table) or is_unread))
        self._page.purpose.setVisible(not table)
        self.results.tabBar().setEnabled(table is not None)
        on_data = self.results.currentWidget() is self.results.data
        shows_reading = on_data if table else self.library.is_unanswered
        self._page.model.setVisible(not shows_reading)
        self._choices.setVisible(bool(table) and not shows_reading)
        self._reading.setVisible(shows_reading)
        wanted = self._options_wanted
        if wanted is None:
            wanted = self._page.window().width() >= _WIDTH_FOR_OPTIONS
        self._page.side.setVisible(wanted or shows_reading or not table)
        self.options_button.setVisible(bool(table) and not shows_reading)
        if table:
            self.options_button.setText(f" Options: {self._describe_options(table)}")
        self.totals.setVisible(bool(table and table.keys))
        self.totals.setChecked(self.open_plan.plan.totals)
        self.resume_button.setVisible(self.jobs.can_resume and not self.library.is_reading)

    def _describe_options(self, table: Table) -> str:
        """The two that matter most, which the button shows while the rest are hidden."""
        title, mode = self._page.picker.choices.currentText(), Qt.TextElideMode.ElideRight
        model = self._page.fontMetrics().elidedText(title, mode, _MODEL_NAME_WIDTH)
        made = (
            next(iter(self.open_plan.forecast.forecasts.values()), None)
            if self.open_plan.forecast
            else None
        )
        steps = made.bands.shape[1] if made else table.horizon or table.usual_horizon
        return f"{model}, {steps:,} {table.calendar.unit(steps)}".replace("&", "&&")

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
