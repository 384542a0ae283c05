"""The shipped translator beside the tutorial recipe that it replaces.

python benchmarks/speed.py --data FOLDER
"""

from typing import Any

from harness import data_folder, print_header, print_row, scratch_library, warm_seconds

from seqstudio.core.jobs import Monitor
from seqstudio.models.registry import get_task, open_model

SENTENCE = "Ich weiß nicht, warum mein Bruder gestern so spät nach Hause kam."


def beside_peers(sentences: str) -> None:
    import textbook

    from seqstudio.tasks.translate.settings import TranslateRequest

    def ours(task: str, request: object) -> Any:
        return open_model(get_task(task).starter, get_task(task), Monitor()).predict(
            request, Monitor()
        )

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


def main() -> None:
    data = data_folder(__doc__)
    with scratch_library():
        lines = (data / "translation/multi30k/val.de").read_text("utf-8").splitlines()
        beside_peers("\n".join(lines[:100]))


if __name__ == "__main__":
    main()
