"""The main window: menus, sidebar, panels, training dock and status bar."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QByteArray, QFileSystemWatcher, QSize, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import (
    QAction,
    QCloseEvent,
    QDesktopServices,
    QDragEnterEvent,
    QDropEvent,
    QIcon,
    QKeySequence,
    QPaintEvent,
)
from PySide6.QtWidgets import QApplication, QFrame, QLabel, QMainWindow, QStackedWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Failed, Outcome, Stopped
from seqstudio.core.paths import library_folder, resource
from seqstudio.core.streams import log_file
from seqstudio.core.wording import counted
from seqstudio.data.kinds import PHOTOS
from seqstudio.models.loader import unload_idle
from seqstudio.models.registry import find_model
from seqstudio.training.recipes import Recipe
from seqstudio.ui import workers
from seqstudio.ui.dialogs import choose_files, confirm, local_paths
from seqstudio.ui.help import About, show_keys
from seqstudio.ui.page import Page
from seqstudio.ui.panels.panel import Panel, PanelSpec, page_for, panel_specs, route
from seqstudio.ui.preferences import PreferencesWarning, edit_preferences
from seqstudio.ui.state import recall, remember
from seqstudio.ui.theme import theme
from seqstudio.ui.training.queue import ResumeOffer, TrainingQueue
from seqstudio.ui.widgets.basics import STRETCH, button, column, frame, label, one_of, row, styled

if TYPE_CHECKING:
    from seqstudio.ui.training.dock import TrainingDock

_USUAL_SIZE, _FRAME = QSize(1240, 720), QSize(0, 32)
_DOCK_HEIGHT, _LEAST_HEIGHT = 250, 560
_IDLE_SECONDS = 300
Keys = QKeySequence.StandardKey


class MainWindow(QMainWindow):
    """The application's one window."""

    painted = Signal()
    """The first paint. Whatever is slow waits for it."""

    def __init__(self, panel: str) -> None:
        """It opens on that panel, or else on the first."""
        super().__init__()
        theme().set_mode(recall("appearance", "system"))
        self.setWindowTitle("SeqStudio")
        self.setWindowIcon(app_icon())
        self.setAcceptDrops(True)
        self.queue = TrainingQueue(self)
        self.specs = panel_specs()
        self.sidebar = Sidebar(self.specs)
        self.device = label("Starting TensorFlow…", "muted")
        self._panels: dict[str, Panel] = {}
        self._dock: TrainingDock | None = None
        self._stack = QStackedWidget()
        self._importer, self._spare = workers.Runner(self), workers.Runner(self)
        self._was_painted = False
        self.offer, self.preferences_warning = (
            ResumeOffer(self.queue),
            PreferencesWarning(self.edit_preferences),
        )
        self._unloader, unloading = workers.Runner(self), QTimer(self)
        unloading.timeout.connect(lambda: self._unloader.run(lambda _: unload_idle(_IDLE_SECONDS)))
        unloading.start(1000 * _IDLE_SECONDS // 5)
        self._build_timer = QTimer(self, singleShot=True)
        pages = column(self.preferences_warning, self.offer, (self._stack, 1), gap=0)
        self.setCentralWidget(frame(row(self.sidebar, (pages, 1), gap=0)))
        self.preferences_warning.refresh()
        self._dock_button = button(
            "Training", self.toggle_dock, "quiet", "chart-bell-curve-cumulative"
        )
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setContentsMargins(14, 0, 8, 0)
        self.statusBar().addWidget(self.device)
        self.statusBar().addPermanentWidget(self._dock_button)
        _add_menus(self)

        self.sidebar.chosen.connect(self.show_panel)
        self.queue.ended.connect(self.refresh_models)
        self.queue.changed.connect(self._show_queue)
        self._build_timer.timeout.connect(self._build_the_rest)
        self._importer.ended.connect(self._imported)
        self._spare.ended.connect(self._spare_ended)
        # The terminal may change the library while the window is open.
        QFileSystemWatcher([str(library_folder("models"))], self).directoryChanged.connect(
            self.refresh_models
        )
        # Left to the layout, the dock and each banner would push the window off a low screen.
        self.setMinimumHeight(_LEAST_HEIGHT)
        self.resize(_USUAL_SIZE.boundedTo(self.screen().availableSize() - _FRAME))
        self.restoreGeometry(QByteArray.fromBase64(recall("geometry", "").encode()))
        self.current = panel if panel in self.specs else next(iter(self.specs))
        self.show_panel(self.current)

    @property
    def page(self) -> Page:
        panel = self._panels[self.current]
        return panel.pages[panel.mode]

    @property
    def dock(self) -> "TrainingDock":
        if self._dock is None:
            from seqstudio.ui.training.dock import TrainingDock

            self._dock = TrainingDock(self.queue)
            self._dock.use_requested.connect(self._hide_idle_dock)
            self._dock.use_requested.connect(self.use_model)
            self._dock.run_requested.connect(self.show_run)
            self.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, self._dock)
            self.resizeDocks([self._dock], [_DOCK_HEIGHT], Qt.Orientation.Vertical)
            self._dock.hide()
        return self._dock

    def panel(self, name: str) -> Panel:
        """The panel of that name, with all its pages."""
        while not self._is_built(name):
            self._build_page(name)
        return self._panels[name]

    def _is_built(self, name: str) -> bool:
        return name in self._panels and self._panels[name].is_built

    def _build_page(self, name: str) -> None:
        if name not in self._panels:
            self._panels[name] = Panel(self.specs[name], self.queue)
            self._stack.addWidget(self._panels[name])
        panel = self._panels[name]
        panel.add_page()
        page = panel.pages["use"]
        if not panel.spec.task:
            page.use_requested.connect(self.use_model)
        if name == "models":
            page.library_changed.connect(self.refresh_models)
        elif name == "runs":
            page.edit_requested.connect(self._edit_recipe)

    def show_panel(self, name: str, mode: str = "") -> Any:
        """Bring a panel forward, and return the page that it shows."""
        panel = self.panel(name)
        self.current = name
        remember("panel", name)
        self.sidebar.buttons[name].setChecked(True)
        self._stack.setCurrentWidget(panel)
        page = panel.show_page(mode or panel.mode)
        page.take_focus()
        return page

    def switch_page(self) -> None:
        panel = self._panels[self.current]
        self.show_panel(
            self.current, next((mode for mode in panel.pages if mode != panel.mode), "")
        )

    def edit_preferences(self) -> None:
        edit_preferences(self)
        self.preferences_warning.refresh()

    def toggle_dock(self) -> None:
        self.dock.setVisible(self.dock.isHidden())

    def open_paths(self, paths: Sequence[Path]) -> None:
        if paths:
            place = route(paths, (self.current, self._panels[self.current].mode))
            self.show_panel(*place).open_paths(paths)

    def use_model(self, name: str) -> None:
        try:
            self.show_panel(find_model(name).task, "use").use_model(name)
        except UserError as error:
            self.page.banner.show_error(str(error))

    def show_run(self, name: str) -> None:
        self._hide_idle_dock()
        self.show_panel("runs").open_paths([library_folder("runs") / name])

    def _hide_idle_dock(self) -> None:
        """Give a page the dock's room, unless a run is going on."""
        if not self.queue.current:
            self.dock.hide()

    def _edit_recipe(self, recipe: Recipe, paths: Sequence[Path]) -> None:
        self.show_panel(recipe.task, "train").open_recipe(recipe, paths)

    def refresh_models(self) -> None:
        for panel in self._panels.values():
            page = panel.pages["use"]
            (page.picker if panel.spec.task else page).refresh()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._was_painted:
            self._was_painted = True
            QTimer.singleShot(0, self, self._after_first_paint)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_paths(event.mimeData()) or event.mimeData().hasImage():
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        # Always a copy: after a move, a file manager would delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if paths := local_paths(event.mimeData()):
            self.open_paths(paths)
        else:
            self.show_panel(*page_for(PHOTOS)).open_mime(event.mimeData())

    def closeEvent(self, event: QCloseEvent) -> None:
        waiting = len(self.queue.waiting)
        dropped = f" {counted(waiting, 'waiting run')} will not start." if waiting else ""
        if self.queue.current and not confirm(
            self,
            f"Stop training “{self.queue.current.name}” and quit?",
            f"The best weights so far are kept as a model, and the run can be resumed.{dropped}",
            "Stop and quit",
        ):
            event.ignore()
            return
        self.shut_down()

    def shut_down(self) -> None:
        """Ask all work to end. Each job saves what it has by itself."""
        remember("geometry", bytes(self.saveGeometry().toBase64().data()).decode())
        self.queue.waiting.clear()
        self.queue.stop()
        for page in self.findChildren(Page):
            page.shut_down()
        for timer in self.findChildren(QTimer):
            timer.stop()
        for runner in self.findChildren(workers.Runner):
            runner.stop()

    def _after_first_paint(self) -> None:
        """Import the other pages in the background, as their libraries take a second."""
        self.painted.emit()
        pages = ["seqstudio.ui.training.dock", *(spec.page for spec in self.specs.values())]
        self._importer.run(lambda monitor: [resolve_name(p) for p in monitor.track(pages, "")])

    def _imported(self, outcome: Outcome) -> None:
        if not isinstance(outcome, Stopped):
            self._build_timer.start(0)

    def _build_the_rest(self) -> None:
        """One piece each turn of the event loop, so that the window answers meanwhile."""
        if self._dock is None:
            self.dock.hide()
        elif unbuilt := [name for name in self.specs if not self._is_built(name)]:
            self._build_page(unbuilt[0])
        else:
            self.offer.look()
            self._spare.run(workers.warm_up, self.device.setText)
            return
        self._build_timer.start(0)

    def _spare_ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self.device.setText("TensorFlow could not start")
            self.page.banner.show_failure(outcome)

    def _show_queue(self) -> None:
        running = self.queue.current
        self._dock_button.setText(" Training in progress" if running else " Training")


def app_icon() -> QIcon:
    """SeqStudio's icon."""
    return QIcon(str(resource("icons", "seqstudio.svg")))


class Sidebar(QFrame):
    """The list of panels."""

    chosen = Signal(str)

    def __init__(self, specs: Mapping[str, PanelSpec]) -> None:
        super().__init__()
        styled(self, "sidebar")
        self.setFixedWidth(172)
        logo = QLabel()
        logo.setPixmap(app_icon().pixmap(QSize(26, 26), self.devicePixelRatio()))
        brand = row(logo, label("SeqStudio", "brand"), STRETCH, gap=9)
        brand.setContentsMargins(8, 8, 0, 14)
        self.buttons = {}
        for name, spec in specs.items():
            item = button(f" {spec.title}", partial(self.chosen.emit, name), "nav", spec.icon)
            item.setIconSize(QSize(20, 20))
            self.buttons[name] = item
        one_of(self, self.buttons.values())
        *tasks, runs, models = self.buttons.values()
        self.setLayout(column(brand, *tasks, STRETCH, runs, models, gap=2, margin=10))


def _add_menus(window: MainWindow) -> None:
    bar = window.menuBar()
    file = bar.addMenu("&File")
    file.addAction("&Open…", Keys.Open, lambda: window.open_paths(choose_files(window, "Open")))
    library = QUrl.fromLocalFile(library_folder())
    file.addAction("Show &library folder", lambda: QDesktopServices.openUrl(library))
    file.addAction("&Preferences…", QKeySequence("Ctrl+,"), window.edit_preferences)
    file.addSeparator()
    file.addAction("&Quit", QKeySequence("Ctrl+Q"), window.close)

    edit = bar.addMenu("&Edit")
    for title in ("Undo", "Redo", "Cut", "Copy", "Paste"):
        edit.addAction(title, getattr(Keys, title), partial(_edit, window, title.lower()))

    view = bar.addMenu("&View")
    for number, (name, spec) in enumerate(window.specs.items(), start=1):
        keys = QKeySequence(f"Ctrl+{number}" if number <= 9 else "")
        view.addAction(spec.title, keys, partial(window.show_panel, name))
    view.addSeparator()
    view.addAction("Switch Use and &Train", QKeySequence("Ctrl+T"), window.switch_page)
    view.addAction("Training &dock", QKeySequence("Ctrl+D"), window.toggle_dock)

    helping = bar.addMenu("&Help")
    helping.addAction(
        "&Keys", Keys.HelpContents, lambda: show_keys(window, min(len(window.specs), 9))
    )
    helping.addAction("Open the &log", _open_log)
    helping.addAction("&About", lambda: About(window).show()).setMenuRole(
        QAction.MenuRole.AboutRole
    )


def _open_log() -> None:
    log_file().touch()
    QDesktopServices.openUrl(QUrl.fromLocalFile(log_file()))


def _edit(window: MainWindow, action: str) -> None:
    """The field in focus gets the action; failing that, the page."""
    for target in (QApplication.focusWidget(), window.page):
        if callable(method := getattr(target, action, None)):
            method()
            return
