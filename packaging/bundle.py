"""Build the desktop bundle in dist/SeqStudio. Needs the `bundle` dependency group.

python packaging/bundle.py
"""

import shutil
import subprocess
import sys
from pathlib import Path

from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

ROOT = Path(__file__).resolve().parent.parent
ICON = ROOT / "resources" / "icons" / "seqstudio.svg"


def draw_icon(file: Path) -> None:
    image = QImage(512, 512, QImage.Format.Format_ARGB32)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(str(ICON)).render(painter)
    file.parent.mkdir(exist_ok=True)
    image.save(str(file))


def main() -> None:
    draw_icon(ROOT / "build" / "seqstudio.png")
    command = [sys.executable, "-m", "PyInstaller", "--noconfirm", "packaging/seqstudio.spec"]
    subprocess.run(command, cwd=ROOT, check=True)
    if sys.platform == "linux":
        for file in (ICON, ROOT / "packaging" / "seqstudio.desktop"):
            shutil.copy(file, ROOT / "dist" / "SeqStudio")


if __name__ == "__main__":
    main()
