"""Check that an installed or bundled SeqStudio does its jobs, with no standard output attached.

python packaging/smoke.py dist/SeqStudio/seqstudio
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

SERIES = 30  # Enough for the classical methods to run in worker processes.


def check(program: str, folder: Path) -> None:
    environment = os.environ | {"SEQSTUDIO_HOME": str(folder), "QT_QPA_PLATFORM": "offscreen"}
    environment.pop("PYTHONPATH", None)
    # A windowed program on Windows has no streams by itself.
    detached: dict[str, Any] = (
        {} if os.name == "nt" else {"preexec_fn": partial(os.closerange, 0, 3)}
    )

    def run(*words: str) -> None:
        began = time.perf_counter()
        status = subprocess.call([program, *words], cwd=folder, env=environment, **detached)
        log = folder / "seqstudio.log"
        assert status == 0, f"{words} failed. {log.read_text('utf-8') if log.exists() else ''}"
        print(f"{time.perf_counter() - began:5.1f} s  {' '.join(words)}", flush=True)

    def read(name: str) -> str:
        return (folder / name).read_text("utf-8-sig")

    run("generate", "ROMEO:", "--length=20", "--output=verse.txt")
    assert read("verse.txt").startswith("ROMEO:") and len(read("verse.txt")) > 30
    run("translate", "Wo ist der Bahnhof?", "--model=tatoeba-de-en", "--output=english.txt")
    assert "station" in read("english.txt")
    Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 50).save(folder / "photo.png")
    run("caption", "photo.png", "--model=vgg16-flickr8k", "--txt")
    assert len(read("photo.txt").split()) > 2
    rows = (
        f"s{n},{1990 + t},{100 + 2 * t + (n + t) % 3}" for n in range(SERIES) for t in range(30)
    )
    (folder / "sales.csv").write_text("\n".join(["shop,year,sales", *rows]))
    run("forecast", "sales.csv", "--horizon=1", "--output=ahead.csv")
    ahead = [float(row["forecast"]) for row in csv.DictReader(read("ahead.csv").splitlines())]
    assert len(ahead) == SERIES and all(155 < each < 167 for each in ahead)
    months = (f"2024-{month:02}-01,{100 + month}" for month in range(1, 13))
    (folder / "months.csv").write_text("\n".join(["month,sales", *months]))
    run("forecast", "months.csv", "--holimonths=England", "--report=plan.html", "--output=plan.csv")
    assert "<svg" in read("plan.html")
    run("classify", "A warm and funny film.", "--output=label.xlsx")
    run("runs", "example", "overfit")
    assert json.loads(read("models/overfit/model.json"))["scores"]["loss_per_character"] < 3
    run(
        "tune",
        "embed",
        "samples/python-reference.txt",
        "--name=words",
        "--trials=2",
        "--set=epochs=1",
    )
    assert "statement" in read("models/words/words.json")

    with subprocess.Popen(
        [program, "sales.csv"], cwd=folder, env=environment, **detached
    ) as window:
        time.sleep(25)
        assert window.poll() is None, "the window closed by itself"
        window.terminate()
    assert not (folder / "seqstudio.log").exists(), read("seqstudio.log")
    print("The window opened a table, and closed.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(str(Path(sys.argv[1]).absolute()), Path(scratch))
