"""Peak memory of each reader on a large file, or its refusal.

python benchmarks/reader_memory.py FOLDER [SPARE_MB]

The files, about 3.5 GB, are written to FOLDER once. SPARE_MB caps the address space. Linux only.
"""

import gzip
import json
import resource
import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

import docx
import psutil
from PIL import Image

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.captions import read_entries
from seqstudio.data.corpus import read_corpus
from seqstudio.data.images import read_photo
from seqstudio.data.pairs import PairReading, read_pairs
from seqstudio.data.vectors import VectorReading, read_vectors
from seqstudio.models.archive import import_model

LINE = "It’s a line of ordinary text, and it is number {}.\r\n"
UNIT = (
    '<tu><tuv xml:lang="de"><seg>Das ist der Satz Nummer {0}.</seg></tuv>'
    '<tuv xml:lang="en"><seg>This is sentence number {0}.</seg></tuv></tu>\n'
)
CPU_SECONDS = 120


def repeat(file, piece: str, megabytes: int) -> None:
    block = piece.encode() * (1_000_000 // len(piece.encode()))
    file.writelines(block for _ in range(megabytes))


def text(megabytes: int, opener: Callable = open, piece: str = LINE) -> Callable:
    def write(path: Path) -> None:
        with opener(path, "wb") as file:
            repeat(file, piece, megabytes)

    return write


def word(megabytes: int) -> Callable:
    def write(path: Path) -> None:
        docx.Document().save(empty := path.with_suffix(".empty"))
        with zipfile.ZipFile(empty) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                before, mark, after = old.read(name).partition(b"<w:body>")
                with new.open(name, "w") as file:
                    file.write(before + mark)
                    paragraph = f"<w:p><w:r><w:t>{LINE.strip()}</w:t></w:r></w:p>"
                    repeat(file, paragraph, megabytes * bool(mark))
                    file.write(after)

    return write


def photo(mode: str, side: int, **options: object) -> Callable:
    return lambda path: Image.new(mode, (side, side)).save(path, **options)


def vectors(path: Path) -> None:
    with path.open("wb") as file:
        file.write(b"400000 300\n")
        file.writelines(b"w%d " % number + bytes(1200) + b"\n" for number in range(400_000))


def memory(path: Path) -> None:
    path.write_text(f"<tmx><body>{''.join(map(UNIT.format, range(600_000)))}</body></tmx>")


def captions(path: Path) -> None:
    records = [{"file": f"{n}.jpg", "caption": f"A dog, number {n}"} for n in range(1_500_000)]
    path.write_text(json.dumps(records))


def model(path: Path) -> None:
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("m/model.bin", "w", force_zip64=True) as file,
    ):
        repeat(file, "0", 4100)


FILES = {
    "table-990MB.csv": text(990, piece=",".join(f"{100 + n}.125" for n in range(14)) + "\n"),
    "table-1010MB.csv": text(1010),
    "corpus-400MB.txt": text(400),
    "unpacks-to-400MB.txt.gz": text(400, gzip.open),
    "unpacks-to-600MB.txt.gz": text(600, gzip.open),
    "unpacks-to-100MB.docx": word(100),
    "unpacks-to-540MB.docx": word(540),
    "transparent-249MP.png": photo("RGBA", 15_779),
    "16-bit-249MP.png": photo("I;16", 15_779),
    "251MP.png": photo("1", 15_850),
    "progressive-100MP.jpg": photo("RGB", 10_000, progressive=True),
    "100MP.webp": photo("RGB", 10_000, method=0),
    "vectors-480MB.bin": vectors,
    "memory-80MB.tmx": memory,
    "captions-90MB.json": captions,
    "unpacks-to-4100MB.seqmodel": model,
}


def read(path: Path) -> object:
    match path.suffix:
        case ".png" | ".jpg" | ".webp":
            return read_photo(path, 512)
        case ".csv":
            from seqstudio.data.tables.reader import TableReading, read_table

            return read_table(path, TableReading(), Monitor())
        case ".bin":
            return read_vectors(path, VectorReading(), Monitor())
        case ".tmx":
            return read_pairs([path], PairReading(), Monitor())
        case ".json":
            return read_entries(path, "", [], Monitor())
        case ".seqmodel":
            return import_model(path, str, print)
    return read_corpus([path], "", Monitor())


def measure(path: Path, spare_mb: int) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    if spare_mb:
        cap = psutil.Process().memory_info().vms + spare_mb * 1_000_000
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    try:
        outcome = "read" if read(path) else ""
    except (UserError, MemoryError) as error:
        outcome = str(error) or "MemoryError"
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(f"{path.name:28} {int(peak) * 1024 / 1e6:6,.0f} MB  {outcome}")


if __name__ == "__main__":
    place, spare = Path(sys.argv[1]), sys.argv[2:] or ["0"]
    if place.is_file():
        measure(place, int(spare[0]))
    else:
        place.mkdir(exist_ok=True)
        for name, write in FILES.items():
            if not (place / name).exists():
                write(place / name)
            if subprocess.run([sys.executable, __file__, place / name, *spare]).returncode:
                print(f"{name:28} was killed", flush=True)
