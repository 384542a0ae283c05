"""Text jobs through the window and the command line, and beside what they replace.

python benchmarks/speed.py --data FOLDER
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

from driver import Driver
from harness import data_folder, print_header, print_row, scratch_library, seconds, warm_seconds

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.models import open_model
from seqstudio.tasks.registry import get_task

SENTENCE = "Ich weiß nicht, warum mein Bruder gestern so spät nach Hause kam."


def beside_peers(sentences: str) -> None:
    import textbook

    from seqstudio.tasks.translate.settings import TranslateRequest

    def ours(task: str, request: object) -> Any:
        return open_model(get_task(task).starter, task, Monitor()).apply(request, Monitor())

    def compare(job: str, peer: str, own: Any, other: Any, repeats: int = 3) -> None:
        mine, theirs = warm_seconds(own, repeats), warm_seconds(other, repeats)
        print_row([job, f"{mine:.3f} s", peer, f"{theirs:.3f} s", f"{theirs / mine:.1f}×"])

    print_header("Job", "SeqStudio", "Peer", "Peer's time", "Speed-up")
    translate = textbook.translator()
    for job, source in (("One sentence", SENTENCE), ("100 sentences", sentences)):
        lines, request = len(source.splitlines()), TranslateRequest(text=source)
        compare(
            job,
            "LSTM pair",
            lambda r=request: ours("translate", r),
            lambda n=lines: translate(n),
            1 if lines > 1 else 9,
        )


def through_both_fronts(driver: Driver, data: Path, scratch: Path) -> None:
    window = driver.window

    def generate(length: int) -> None:
        page = window.show_panel("generate", "use")
        page.form.set_values({"length": length})
        page.run()

    def translating(path: Path) -> Any:
        def act() -> None:
            page = window.show_panel("translate", "use")
            page.source.clear()
            page.picker.select("t5-small")  # Makes it forget what it has translated.
            page.picker.select("tatoeba-de-en")
            page.open_paths([path])

        return act, ["translate", "--model", "tatoeba-de-en", "--file", path]

    one, many = scratch / "one.txt", data / "translation/multi30k/val.de"
    one.write_text(SENTENCE, "utf-8")
    jobs = {
        "Generate 500 tokens": (lambda: generate(500), ["generate", ""]),
        "Generate 10,000 tokens": (
            lambda: generate(10_000),
            ["generate", "", "--length", "10000"],
        ),
        "Translate one sentence": translating(one),
        "Translate 1,014 sentences": translating(many),
    }
    print_header("Job", "Window, first time", "Window, again", "Command")
    for job, (act, words) in jobs.items():
        command = [sys.executable, "-m", "seqstudio", *words]
        times = [seconds(lambda act=act: (act(), driver.settle())) for _ in range(2)]
        times.append(seconds(lambda c=command: subprocess.run(c, check=True, capture_output=True)))
        print_row([job, *(f"{took:.2f} s" for took in times)])
    helping = [sys.executable, "-m", "seqstudio", "--help"]
    took = warm_seconds(lambda: subprocess.run(helping, check=True, capture_output=True))
    print_row(["`--help`", "", "", f"{took:.2f} s"])


def main() -> None:
    data = data_folder(__doc__)
    with scratch_library() as scratch:
        driver = Driver()
        through_both_fronts(driver, data, scratch)
        driver.close()
        lines = (data / "translation/multi30k/val.de").read_text("utf-8").splitlines()
        beside_peers("\n".join(lines[:100]))


if __name__ == "__main__":
    main()
