"""Feeds damaged files to the parsers that are our own. Anything but a clear refusal is a bug.

python benchmarks/fuzz.py MINUTES_EACH [PARSER...]
"""

import io
import json
import random
import sys
import time
import traceback
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

from harness import print_header, print_row, scratch_library
from PIL import Image

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.kinds import MODEL_SUFFIX
from seqstudio.models import store
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.translate.settings import TranslateRequest
from seqstudio.training.sharing import import_model

PIECES = (
    *(b"", b"0", b"-1", b"99", b"9" * 20, b"1e999", b"NaN", b"null", b"true", b"[]", b"{}", b"?"),
    *(bytes([byte]) for byte in b'"\n\t,:;-./@#<>{[ \0\xff'),
    *(b"-->", b"Q5", b"W54", b"+25:00", b"\xef\xbb\xbf", "٣²".encode()),
)
DATES = (
    "2020-{:02}-01",
    "{}/3/2021 1:30 PM",
    "2019-W{:02}",
    "{} Jan 20",
    "20{:02}-Q2",
    "2021-03-{:02}T02:00+01:00",
)
TS = (
    "@problemName x\n@timeStamps false\n@univariate false\n@classLabel true a b\n@data\n"
    + "".join(f"1,2,{n},4:5,6,7,{n}:{'ab'[n % 2]}\n" for n in range(12))
)
COCO = {
    "images": [{"id": n, "file_name": f"{n}.png"} for n in range(2)],
    "annotations": [{"image_id": n, "caption": "A dog runs."} for n in range(2)],
}
CAPTIONS = {
    "c.json": json.dumps(COCO),
    "c.jsonl": '{"file_name": "0.png", "text": "A dog."}\n{"image": "1.png", "text": ["Cat"]}\n',
    "c.txt": "0.png#0\tA dog runs .\n1.png#1\tA cat sits .\n",
    "c.csv": 'image,caption\n0.png,"A dog, running"\n1.png,A cat\n',
}
SUBTITLES = (
    "1\n00:00:01,000 --> 00:00:02,000\n<i>Ja</i>\n- Nein,\n\n"
    "2\n00:00:03,000 --> 00:00:04,000\n{\\an8}gut.\n",
    "WEBVTT\n\nNOTE x\n\nid\n00:01.000 --> 00:02.000 line:0\n<v A>Ja &amp; gut\n",
)

Case = tuple[str, bytes]


def damaged(content: bytes, choose: random.Random) -> bytes:
    for _ in range(choose.choice((1, 1, 2, 5))):
        start = choose.randrange(len(content) + 1)
        end = start + choose.choice((0, 1, 1, 2, 4, 12, 200))
        new = choose.choice((*PIECES, content[start:end] * 2))
        content = content[:start] + new + content[end:]
    return content


def parsers(
    home: Path,
) -> dict[str, tuple[Callable[[random.Random], Case], Callable[[Path], object]]]:
    def reader(name: str, *others: Path) -> Callable[[Path], object]:
        task = get_task(name)
        return lambda file: task.read(
            [*others, file], task.read_options_type(), Monitor()
        ).preview()

    def dates(choose: random.Random) -> Case:
        layout = choose.choice(DATES)
        rows = "".join(f"{layout.format(n)},{n * n}\n" for n in range(1, 9))
        return "t.csv", damaged(f"date,value\n{rows}".encode(), choose)

    def captions(choose: random.Random) -> Case:
        name = choose.choice(list(CAPTIONS))
        return name, damaged(CAPTIONS[name].encode(), choose)

    def model(choose: random.Random) -> Case:
        files = dict(members[choose.choice(list(members))])
        name, packed = choose.choice(list(files)), io.BytesIO()
        files[name] = damaged(files[name][:1500], choose) + files[name][1500:]
        with zipfile.ZipFile(packed, "w") as zipped:
            for name, content in files.items():
                zipped.writestr(f"m/{name}", content)
        whole = packed.getvalue()
        return "m" + MODEL_SUFFIX, damaged(whole, choose) if choose.random() < 0.2 else whole

    def translate(file: Path) -> object:
        text = file.read_bytes().decode(errors="replace")
        return open_model("tatoeba-de-en", get_task("translate"), Monitor()).predict(
            TranslateRequest(text=text, beam=1), Monitor()
        )

    (photos := home / "photos").mkdir()
    for number in range(2):
        Image.new("L", (9, 9), number).save(photos / f"{number}.png")
    released = Path(__file__).parents[1] / "tests/released/format-1/models"
    members = {m.name: {f.name: f.read_bytes() for f in m.iterdir()} for m in released.iterdir()}
    return {
        "dates": (dates, reader("forecast")),
        "archives": (model, lambda file: store.remove(import_model(file, str, Monitor()))),
        "captions": (captions, reader("caption", photos)),
        "subtitles": (
            lambda choose: ("s.srt", damaged(choose.choice(SUBTITLES).encode(), choose)),
            translate,
        ),
        "ts": (lambda choose: ("s.ts", damaged(TS.encode(), choose)), reader("classify")),
    }


def main(minutes: float, only: list[str]) -> None:
    warnings.simplefilter("ignore")
    print_header("Parser", "Files", "Refused", "Distinct bugs", "Slowest")
    with scratch_library() as home:
        for title, (make, parse) in parsers(home).items():
            if only and title not in only:
                continue
            choose, end = random.Random(), time.monotonic() + 60 * minutes
            times, refused, bugs = [], 0, set()
            while (began := time.monotonic()) < end:
                name, content = make(choose)
                (home / name).write_bytes(content)
                try:
                    parse(home / name)
                except UserError:
                    refused += 1
                except Exception as error:
                    frames = traceback.extract_tb(error.__traceback__)
                    ours = [frame for frame in frames if "seqstudio" in Path(frame.filename).parts][
                        -1
                    ]
                    if (place := f"{Path(ours.filename).name}:{ours.lineno}") not in bugs:
                        bugs.add(place)
                        print(place, repr(error)[:200], name, content[:400], file=sys.stderr)
                times.append(time.monotonic() - began)
            print_row(
                [title, f"{len(times):,}", f"{refused:,}", len(bugs), f"{max(times[1:]):.1f} s"]
            )


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2:])
