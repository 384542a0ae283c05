"""Seconds from launch to the first paint, and memory then, beside a bare window.

python benchmarks/first_paint.py
"""

import subprocess
import sys
import time
from statistics import median

import psutil
from harness import print_header, print_row, scratch_library

RUNS = 11

# Both programs report once their first frame is whole, then wait to be measured.
REPORT = "import os\ndef report():\n    print(flush=True)\n    input()\n    os._exit(0)\n"
BARE = """
from PySide6 import QtCore, QtWidgets
import pyqtgraph

class Window(QtWidgets.QMainWindow):
    def paintEvent(self, event):
        QtCore.QTimer.singleShot(0, report)

app = QtWidgets.QApplication([])
window = Window()
window.setCentralWidget(pyqtgraph.PlotWidget())
window.setContentsMargins(1, 1, 1, 1)
window.resize(1240, 720)
window.show()
app.exec()
"""
OURS = """
from seqstudio.__main__ import main
from seqstudio.ui import app

def create_window(create=app.create_window, **options):
    window = create(**options)
    window.painted.connect(report)
    return window

app.create_window = create_window
main([])
"""


def launch(program: str) -> tuple[float, float]:
    began = time.perf_counter()
    command = [sys.executable, "-c", REPORT + program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline(), "The window did not open."
        measured = time.perf_counter() - began, psutil.Process(process.pid).memory_info().rss / 1e6
        process.communicate(b"\n")
    return measured


if __name__ == "__main__":
    with scratch_library():
        runs = [(launch(BARE), launch(OURS)) for _ in range(RUNS + 1)][1:]
    print_header("Window", "First paint", "Against bare", "Memory")
    bare = median(run[0][0] for run in runs)
    for index, name in enumerate(("Bare PySide6 and pyqtgraph", "SeqStudio")):
        took, memory = (median(run[index][part] for run in runs) for part in (0, 1))
        print_row([name, f"{took:.2f} s", f"{took / bare:.2f}×", f"{memory:.0f} MB"])
