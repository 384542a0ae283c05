from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QTabWidget, QWidget

from seqstudio.ui.panels.panel import panel_specs
from tests.ui.test_forecast_panel import show_tab

Key = Qt.Key


def tab_stops(user):
    stops = []
    while len(stops) < 200:
        user.qtbot.keyClick(QApplication.focusWidget(), Key.Key_Tab)
        if QApplication.focusWidget() in stops:
            return stops
        stops.append(QApplication.focusWidget())
    return stops


def controls(page):
    return {
        each.focusProxy() or each
        for each in page.findChildren(QWidget)
        if each.isVisible()
        and each.isEnabled()
        and each.window() is page.window()
        and each.focusPolicy() & Qt.FocusPolicy.TabFocus
    }


def test_tab_reaches_every_control_on_every_page(no_chronos, user, sales, poem):
    missed = []
    for name, entry in panel_specs().items():
        for mode in ("use", "train")[: 1 + bool(entry.task)]:
            page = user.window.show_panel(name, mode)
            if dropped := {("forecast", "use"): sales, ("generate", "train"): poem}.get(
                (name, mode)
            ):
                user.drop(dropped)
            user.settle()
            tabs = page.findChild(QTabWidget)
            for index in range(tabs.count() if tabs else 1):
                if tabs and tabs.isTabVisible(index):
                    tabs.setCurrentIndex(index)
                page.take_focus()
                assert QApplication.focusWidget().isVisible()
                wanted, stops = controls(page), tab_stops(user)
                missed += [(name, mode, each.accessibleName()) for each in wanted - set(stops)]
                assert user.window.sidebar.buttons[name] in stops
    assert missed == []


def test_a_plot_is_read_and_zoomed_and_a_table_sorted_without_a_mouse(user, sales):
    page = user.go("forecast")
    page.picker.select("naive")
    page.open_paths([sales])
    plot = user.settle().results.plot
    plot.view.setFocus()
    for key in (Key.Key_Right, Key.Key_Right, Key.Key_Right, Key.Key_Left):
        user.qtbot.keyClick(plot.view, key)
    assert plot.readout.text() == "Jan 2018 · 153"
    whole = plot.item.viewRect().width()
    user.qtbot.keyClicks(plot.view, "++")
    assert plot.item.viewRect().width() < whole / 2
    user.qtbot.keyClicks(plot.view, "0")
    assert plot.item.viewRect().width() == whole

    table = page.results.leaderboard
    show_tab(user, "Diagnostics")
    user.until(lambda: table.model().rowCount() >= 4)
    page.editor.jobs.series_runner.stop()
    for descending in (False, True):
        table.actions()[0].trigger()
        names = [row[0] for row in table.texts()]
        assert names == sorted(names, key=str.casefold, reverse=descending)


def test_enter_presses_a_button_and_escape_stops_the_page(user):
    page = user.go("generate")
    page.form.set_values({"length": 100_000})
    user.qtbot.keyClick(page.sample_button, Key.Key_Return)
    user.until(lambda: page.activity.isVisible() and len(page.text()) > 20)
    user.qtbot.keyClick(page.seed, Key.Key_Escape)
    assert len(user.settle().text()) < 50_000
