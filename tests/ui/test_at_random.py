"""Clicks, drops, starts and stops at random, across all panels."""

import logging
import random
import threading

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QTableView, QTabWidget

from seqstudio.core.executor import stop_workers
from seqstudio.ui import workers
from seqstudio.ui.panels.panel import panel_specs

ACTIONS = 300


def wander(user, choose, files):
    window = user.window

    def pick(kind):
        usable = [
            each for each in window.findChildren(kind) if each.isVisible() and each.isEnabled()
        ]
        return choose.choice(usable) if usable else None

    roll = choose.random()
    if roll < 0.12:
        window.show_panel(choose.choice(list(panel_specs())))
    elif roll < 0.24:
        window.open_paths([choose.choice(files)])
    elif roll < 0.3 and (box := pick(QComboBox)) and box.count():
        box.setCurrentIndex(choose.randrange(box.count()))
    elif roll < 0.34 and (tabs := pick(QTabWidget)):
        tabs.setCurrentIndex(choose.randrange(tabs.count()))
    elif roll < 0.38 and (table := pick(QTableView)):
        table.selectRow(choose.randrange(3))
    elif roll < 0.46 and hasattr(window.page, "start_button"):
        window.page.start_button.click()
    elif roll < 0.5:
        window.queue.stop()
    elif button := pick(QAbstractButton):
        if not (menu := getattr(button, "menu", lambda: None)()):
            button.click()
        elif actions := [each for each in menu.actions() if each.isEnabled() and each.isVisible()]:
            choose.choice(actions).trigger()


def test_random_use_ends_with_no_bug_hang_or_thread_left(
    hub, home, user, poem, sales, royals, activities, write, seed=0
):
    (home / "preferences.json").write_text('{"offline": true}')
    pairs = write("pairs.tsv", "".join(f"Haus {n}\thouse {n}\n" for n in range(40)))
    files = [
        poem,
        sales,
        royals,
        activities,
        pairs,
        write("junk.bin", bytes(99)),
        write("empty.txt", ""),
    ]
    bugs, handler = [], logging.Handler()
    handler.emit = lambda record: bugs.append(handler.format(record))
    logging.getLogger("seqstudio").addHandler(handler)
    before = set(threading.enumerate())
    dismisser = QTimer(interval=20)
    dismisser.timeout.connect(
        lambda: (dialog := QApplication.activeModalWidget()) and dialog.reject()
    )
    dismisser.start()
    choose = random.Random(seed)
    for _ in range(ACTIONS):
        wander(user, choose, files)
        user.qtbot.wait(choose.choice((1, 1, 10, 150)))
    user.window.shut_down()
    user.until(lambda: not workers._running)
    dismisser.stop()
    stop_workers()
    assert bugs == []
    assert [each for each in set(threading.enumerate()) - before if not each.daemon] == []
