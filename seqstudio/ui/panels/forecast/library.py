"""Opening, refreshing and saving plans. Nothing on show changes until a reading has succeeded."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Done, Failed, Monitor, Outcome, Work
from seqstudio.data.tables.series import UnreadTableError
from seqstudio.models.registry import read_options_for
from seqstudio.tasks.forecast.planning import loading
from seqstudio.tasks.forecast.planning.edits import Layout
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.loading import Loaded, Reading
from seqstudio.tasks.forecast.planning.plan import Node, Plan
from seqstudio.tasks.forecast.planning.sources import SourceFile, keep_file, keep_pasted
from seqstudio.tasks.forecast.planning.store import Contents, PlanGoneError, PlanStore, SavedPlan
from seqstudio.ui.page import UsePage
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.source import Source
from seqstudio.ui.widgets.banner import Actions

Keep = Callable[[Monitor], SourceFile]


class PlanLibrary(QObject):
    """Puts saved plans and new files on the page, and saves each change to the open plan."""

    opened = Signal(object)
    """What was on show before, if anything. A table has been read, or a plan opened."""
    started = Signal()
    """A reading has taken the page's runner."""
    settled = Signal()
    """Nothing is being read any more, whether that went well or not."""
    closed = Signal()
    refused = Signal(object)
    """A reading that failed. The banner says why."""

    def __init__(self, page: UsePage, open_plan: OpenPlan, source: Source) -> None:
        super().__init__(page)
        self._page, self._open, self._source = page, open_plan, source
        self.store = PlanStore()
        page.destroyed.connect(self.store.close)
        self.loaded: Loaded | None = None
        self.view: dict[str, Any] = {}
        """What is on show of the open plan."""
        self.is_reading = False
        self.shows_unread = False
        """Whether the rows on show are those of a file that could not be read yet."""
        self._pending: Reading | None = None
        self._saved = Plan("")
        self._is_unsaved = False
        """Whether the open plan has changes that the store would not take."""
        self._whole: PlanForecast | None = None
        open_plan.save = self._save
        open_plan.changed.connect(self._note_figures)
        open_plan.selected.connect(lambda: self.save_view(node=open_plan.node, per=open_plan.per))
        open_plan.edited.connect(self._edited)
        source.changed.connect(self.change)
        page.banner.answered.connect(lambda setting, value: self.change({setting: value}, True))
        page.banner.dismissed.connect(self._give_up)
        page.runner.ended.connect(self._ended)

    @property
    def number(self) -> int:
        """That of the open plan, or 0."""
        return self.loaded.reading.plan if self.loaded else 0

    @property
    def is_unanswered(self) -> bool:
        """Whether a file that could not be read is waiting for other options."""
        return self._pending is not None and not self.is_reading

    @property
    def layout(self) -> Layout:
        assert self.loaded
        return Layout.of(self.loaded.table)

    def open_paths(self, paths: Sequence[Path]) -> None:
        if len(paths) == 1:
            self._open_source(partial(keep_file, paths[0]))
        else:
            self._page.banner.show_error("Give one table. Several series can be in one file.")

    def open_text(self, text: str) -> None:
        self._open_source(lambda _monitor: keep_pasted(text))

    def open_saved(self, number: int, then: Callable[[], object] = lambda: None) -> None:
        def show(loaded: Loaded) -> None:
            self._show(loaded)
            then()

        self.go_back()
        self._run(partial(loading.load_plan, number), show)

    def refresh(self, path: Path, if_missing: Actions | None = None) -> None:
        """Read the open plan from this file from now on."""

        def take(source: SourceFile | None) -> None:
            if not source:
                gone = f"{path} has been moved or deleted. The plan is as it was."
                self._page.banner.show_error(gone, if_missing)
                return
            if not self._is_newer(source):
                self._page.banner.show_note(f"The plan is up to date with {source.name}.")
            self._refresh(source)

        self.go_back()
        self._run(lambda monitor: keep_file(path, monitor) if path.exists() else None, take)

    def refresh_other(self, number: int) -> None:
        """Refresh another plan from the open one's file. The open one goes, if it is untouched."""
        assert self.loaded
        source, newcomer = self.loaded.reading.source, self.number

        def remove_newcomer() -> None:
            with suppress(PlanGoneError):
                if not any(self.store.all_edits(newcomer).values()):
                    self.store.delete(newcomer)

        self.open_saved(number, partial(self._refresh, source, then=remove_newcomer))

    def change(self, changes: Mapping[str, Any], of_pending: bool = False) -> None:
        """Read again with other options: the open plan's file, or one that is not read yet."""
        if self.loaded and not (of_pending or self.is_reading):
            self.go_back()
        if not (reading := self._pending or (self.loaded and self.loaded.reading)):
            return
        if reading.plan and self._is_newer(reading.source):
            self._refresh(reading.source, reading.changed(changes).options)
        else:
            self._read(reading.changed(changes))

    def fit_to_model(self) -> None:
        """Read the file with the options that the model needs, where the user has set none."""
        reading = self._pending if self.is_reading else self.loaded and self.loaded.reading
        if reading and (lacking := self.lacking_for_model(reading)):
            self.change(lacking)

    def lacking_for_model(self, reading: Reading) -> dict[str, Any]:
        """The options that the chosen model needs, and that a reading leaves to the reader."""
        return {k: v for k, v in self._model_needs().items() if k not in reading.options}

    def go_back(self) -> None:
        """Return to the table on show, from a reading that failed or got no answer."""
        if self.loaded:
            self._pending = None
            self._source.show_options(self.loaded.reading.options)
            if self.shows_unread:
                self._show_rows()

    def duplicate(self) -> None:
        number = self.number

        def copy(_monitor: Monitor) -> int:
            with closing(PlanStore()) as store:
                return store.duplicate(number)

        self._run(copy, self.open_saved)

    def delete(self) -> None:
        with suppress(PlanGoneError):
            self.store.delete(self.number)
        self._close()

    def save_view(self, **changes: Any) -> None:
        if self.loaded and any(self.view.get(key) != value for key, value in changes.items()):
            self.view |= changes
            with suppress(UserError):  # The next edit will say what is wrong.
                self.store.save_view(self.number, self.view)

    def catch_up(self) -> None:
        """Show what other windows have done to the open plan, and save what is not saved yet."""
        if not self.loaded or self.is_reading:
            return
        try:
            saved, reading = self.store.get(self.number), self.loaded.reading
            plan = self.store.plan(self.number, self.layout)
        except PlanGoneError as error:
            self._close()
            self._page.banner.show_note(str(error))
            return
        except UserError:
            return  # The next edit will say what is wrong.
        is_read_anew = saved.source.digest != reading.source.digest
        if not self._is_unsaved and (is_read_anew or saved.plan.options != reading.options):
            self.open_saved(self.number)
        elif self._is_unsaved or plan != self._saved:
            self._open.amend(self._open.plan)

    def _open_source(self, keep: Keep) -> None:
        def find(monitor: Monitor) -> tuple[SourceFile, SavedPlan | None]:
            source = keep(monitor)
            with closing(PlanStore()) as store:
                return source, store.find(source)

        def route(found: tuple[SourceFile, SavedPlan | None]) -> None:
            source, saved = found
            if saved:
                # A name such as export.csv is used for all kinds of table.
                anew = partial(self._begin, source)
                self.open_saved(saved.id, partial(self._refresh, source, otherwise=anew))
            else:
                self._begin(source)

        self.go_back()
        self._run(find, route)

    def _begin(self, source: SourceFile) -> None:
        self._read(Reading(source).changed(self._model_needs()))

    def _is_newer(self, source: SourceFile) -> bool:
        return bool(self.loaded and source.digest != self.loaded.reading.source.digest)

    def _refresh(
        self,
        source: SourceFile,
        options: Mapping[str, Any] | None = None,
        *,
        then: Callable[[], object] = lambda: None,
        otherwise: Callable[[], object] | None = None,
    ) -> None:
        """`otherwise` is done in place of asking, if the file does not fit the plan."""
        assert self.loaded
        before = self.loaded
        options = before.reading.options if options is None else options
        reading = Reading(source, options, self.number)
        if not self._is_newer(source):
            self._move_to(reading)
            then()
            return

        def issue(loaded: Loaded) -> None:
            work = partial(loading.with_issue, loaded, before.reading.source.digest)
            whole = self._whole
            self._run(lambda monitor: work(whole, monitor) if whole else loaded, show)

        def show(loaded: Loaded) -> None:
            self._show(loaded)
            then()

        def fits(monitor: Monitor) -> tuple[Loaded | UserError, str]:
            """What was read, and why it should not simply be taken."""
            result = _attempt(reading, before, monitor)
            if isinstance(result, UserError):
                named = source.name in str(result)
                return result, str(result) if named else f"{source.name}: {result}"
            if otherwise and not loading.shares_history(before.table, result.table):
                return result, "It holds other data."
            return result, loading.why_not_newer(before, result)

        def check(found: tuple[Loaded | UserError, str]) -> None:
            result, cause = found
            if isinstance(result, UserError) and result.question:
                self._show_refusal(reading, result)
            elif isinstance(result, Loaded) and not cause:
                issue(result)
            elif otherwise:
                otherwise()
            else:
                ways = {"Open as a new plan": partial(self._begin, source)}
                if isinstance(result, Loaded):
                    ways["Refresh all the same"] = partial(issue, result)
                self.go_back()
                self._page.banner.show_error(f"The plan is as it was. {cause}", ways)

        self._expect(reading)
        self._run(fits, check)

    def _move_to(self, reading: Reading) -> None:
        """Follow a file that is the same, but may be in another place."""
        assert self.loaded
        if reading.source.path:
            self.loaded = replace(self.loaded, reading=reading)
            contents = Contents.of(self.loaded.table)
            self.store.save_reading(self.number, reading.source, reading.options, contents)
            self._show_rows()
            self.catch_up()

    def _read(self, reading: Reading) -> None:
        def take(result: Loaded | UserError) -> None:
            if isinstance(result, Loaded):
                self._show(result)
            else:
                self._show_refusal(reading, result)

        self._expect(reading)
        self._run(partial(_attempt, reading, self.loaded), take)

    def _expect(self, reading: Reading) -> None:
        self._pending = reading
        self._source.show_options(reading.options)

    def _run(self, work: Work, then: Callable[[Any], object]) -> None:
        def finish(result: Any) -> None:
            try:
                then(result)
            except UserError as error:
                self._give_up()
                self._page.banner.show_error(str(error))
            if not self.is_reading:
                self.settled.emit()

        self._page.banner.clear()
        self.is_reading = True
        self.started.emit()
        self._page.runner.run(work, finish)

    def _ended(self, outcome: Outcome) -> None:
        was_reading, self.is_reading = self.is_reading, False
        if was_reading and not isinstance(outcome, Done):
            self._give_up()

    def _give_up(self) -> None:
        if not self.is_reading:
            self.go_back()
            self.settled.emit()

    def _show_refusal(self, reading: Reading, error: UserError) -> None:
        """Say why a file was not read, with any rows that the question is about."""
        message, name = str(error), reading.source.name
        is_other = not reading.plan or self._is_newer(reading.source)
        if is_other and self.loaded and name not in message:
            message = f"{name}: {message}"  # It would seem to be about the file on show.
        if is_other and isinstance(error, UnreadTableError):
            self.shows_unread = True
            self._source.show_unread(name, error)
        elif not error.question:
            self.go_back()
        self._page.banner.show_failure(Failed(message, question=error.question))
        self.refused.emit(reading)

    def _show(self, loaded: Loaded) -> None:
        self._require_saved()
        loaded, layout = self._stored(loaded), Layout.of(loaded.table)
        number, before = loaded.reading.plan, self.loaded
        plan, view = self.store.plan(number, layout), dict(self.store.get(number).view)
        self.store.save_view(number, view)
        if not before or (number, layout) != (self.number, self.layout):
            self._open.clear_undo()
        if number != self.number or self._is_newer(loaded.reading.source):
            # A refresh can come before the plan's model has run, if another made the snapshot.
            saved = loaded.snapshot.forecast if loaded.snapshot else None
            self._whole = saved and saved.under(plan)
        self.loaded, self.view, self._saved, self._pending = loaded, view, plan, None
        self._source.show_options(loaded.reading.options)
        self._show_rows()
        column, keys = view.get("node", ("", ()))
        self._open.node, self._open.per = Node(column, tuple(keys)), view.get("per", "step")
        self._open.issues = loaded.issues
        marked = loaded.snapshot.forecast.table if loaded.snapshot else None
        self._open.open(plan, loaded.table, marked)
        self.opened.emit(before)

    def _require_saved(self) -> None:
        """Refuse to replace a plan whose latest changes are nowhere else."""
        if self._is_unsaved:
            self._open.amend(self._open.plan)
        if self._is_unsaved:
            raise UserError(
                "The plan is as it was, as your latest changes still cannot be saved. Make room "
                "on the disk, then try again."
            )

    def _stored(self, loaded: Loaded) -> Loaded:
        """Record what has been read, as a new plan if it belongs to none."""
        reading, contents = loaded.reading, Contents.of(loaded.table)
        if not reading.plan:
            name = reading.source.name.removesuffix(".gz").encode(errors="replace").decode()
            plan = Plan(Path(name).stem, options=reading.options, model=self._page.picker.name)
            number = self.store.add(plan, reading.source, contents)
            return replace(loaded, reading=replace(reading, plan=number), is_new=True)
        if not loaded.snapshot:
            old = self.store.get(reading.plan).source
            self.store.save_reading(reading.plan, reading.source, reading.options, contents)
            self.store.release(old)
        return loaded

    def _show_rows(self) -> None:
        assert self.loaded
        self.shows_unread, loaded = False, self.loaded
        self._source.show_table(loaded.reading.source.name, loaded.table, loaded.summary)

    def _close(self) -> None:
        self.loaded = self._pending = self._whole = None
        self.shows_unread = self._is_unsaved = False
        self._page.runner.stop()
        self._page.banner.clear()
        self._source.show_options({})
        self._open.close()
        self.closed.emit()

    def _save(self, before: Plan, after: Plan) -> Plan:
        """From the last that was saved, so that what once failed to be saved is tried again."""
        try:
            # Options are saved once the file has been read with them.
            edited = replace(after, options=self._saved.options)
            self._saved = self.store.save(self.number, self.layout, self._saved, edited)
        except UserError as error:
            if after != before:
                self._page.banner.show_error(f"Your change has not been saved. {error}")
            self._is_unsaved = True
            return after
        if self._is_unsaved:
            self._is_unsaved = False
            self._page.banner.show_note("Your changes have now been saved.")
        return replace(self._saved, options=after.options)

    def _edited(self, before: Plan, after: Plan) -> None:
        if self.loaded and after.options != before.options:
            self._read(Reading(self.loaded.reading.source, {}, self.number).changed(after.options))

    def _note_figures(self) -> None:
        """Keep the latest whole figures, which a refresh will issue."""
        forecast = self._open.forecast
        if forecast and len(forecast.forecasts) == len(forecast.hierarchy.nodes):
            self._whole = forecast

    def _model_needs(self) -> dict[str, Any]:
        try:
            return read_options_for(self._page.picker.name)
        except UserError:
            return {}  # Opening the model says what is wrong with it.


def _attempt(reading: Reading, before: Loaded | None, monitor: Monitor) -> Loaded | UserError:
    """A refusal is given back whole, as it can hold the rows that it is about."""
    try:
        return loading.read(reading, monitor, before)
    except UserError as error:
        return error
