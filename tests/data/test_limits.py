"""Stated limits, and estimated memory against what is free."""

import gzip
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import docx
import pytest
from PIL import Image

from seqstudio.core.errors import UserError
from seqstudio.core.memory import free_memory
from seqstudio.data.files import require_memory, require_unpacked_size

CAPPED = """
import resource, sys
from pathlib import Path
import psutil
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
{imports}
path, cap = Path(sys.argv[1]), psutil.Process().memory_info().vms + {spare_mb} * 1_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    print({call})
except UserError as error:
    print(error)
"""


def capped(imports, call, path="", spare_mb=100):
    """What a call gives, or its refusal, in a process with little address space to spare."""
    if sys.platform != "linux":
        pytest.skip("Only Linux enforces a cap on address space.")
    script = CAPPED.format(imports=imports, call=call, spare_mb=spare_mb)
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_more_memory_than_is_free_is_refused():
    require_memory("a.csv", 20_000_000)
    with pytest.raises(UserError, match=r"a\.csv needs about .* of memory and .* is free"):
        require_memory("a.csv", 10**15)


def test_a_cap_on_address_space_counts():
    imports = "from seqstudio.data.files import require_memory"
    assert "needs about 200 MB" in capped(imports, "require_memory('a', 200_000_000)")


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/box/app", "box", ("max", "current", "inactive_file")),
        ("4:memory:/hidden", "memory", ("limit_in_bytes", "usage_in_bytes", "total_inactive_file")),
    ],
)
def test_a_containers_cap_counts_and_its_cached_files_are_free(
    write, tmp_path, membership, folder, names
):
    write("proc/self/cgroup", f"1:cpu:/\n{membership}\n")
    write("sys/fs/cgroup/box/app/memory.max", "max\n")
    write(f"sys/fs/cgroup/{folder}/memory.{names[0]}", "9000\n")
    write(f"sys/fs/cgroup/{folder}/memory.{names[1]}", "8000\n")
    write(f"sys/fs/cgroup/{folder}/memory.stat", f"anon 7500\n{names[2]} 500\n")
    assert free_memory(tmp_path) == 1500


def test_a_container_is_measured_unpacked(write, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as container:
        container.writestr("one", bytes(2_000_000))
        container.writestr("two", bytes(1_000_000))
    assert require_unpacked_size(tmp_path / "a.xlsx", 3) == 3_000_000
    with pytest.raises(UserError, match="unpacks to 3 MB and the limit is 2 MB"):
        require_unpacked_size(tmp_path / "a.xlsx", 2)
    assert require_unpacked_size(write("old.xls", "no zip"), 2) == 6


def sparse(megabytes, opening=b""):
    def write(path):
        with path.open("wb") as file:
            file.write(opening)
            file.truncate(megabytes * 1_000_000)

    return write


def repeated(piece, count, opening=""):
    return lambda path: path.write_text(opening + piece * count)


def gzipped(megabytes, piece=b"word\n"):
    member = gzip.compress(piece * (1_000_000 // len(piece)))
    return lambda path: path.write_bytes(member * megabytes)


def declaring(member, megabytes):
    """A Word document whose directory gives that size for one member."""

    def write(path):
        docx.Document().save(path)
        with zipfile.ZipFile(path, "a") as package:
            package.writestr("m/model.bin", "")
            package.getinfo(member).file_size = megabytes * 1_000_000

    return write


def copy_of(name):
    return lambda path: shutil.copy(Path(__file__).parent / "cases" / "tables" / name, path)


def photo(mode, side):
    return lambda path: Image.new(mode, (side, side)).save(path, compress_level=1)


def document(path):
    paragraphs = b"<p><r><t>A line.</t></r>" + b"<r/>" * 200 + b"</p>"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as package:
        link = '<Relationship Type="officeDocument" Target="a.xml"/>'
        package.writestr("_rels/.rels", f"<Relationships>{link}</Relationships>")
        package.writestr("a.xml", b"<document>" + paragraphs * 5000 + b"</document>")


CORPUS = (
    "from seqstudio.data.corpus import read_corpus; import chardet",
    "read_corpus([path], '', Monitor()).size()",
)
PHOTO = "from seqstudio.data.images import read_photo", "read_photo(path, 224).size"
VECTORS = (
    "from seqstudio.data.vectors import VectorReading, read_vectors",
    "read_vectors(path, VectorReading(), Monitor())",
)
PAIRS = (
    "from seqstudio.data.pairs import PairReading, read_pairs\nimport numpy",
    "read_pairs([path], PairReading(), Monitor())",
)
CAPTIONS = (
    "from seqstudio.data.captions import read_entries",
    "read_entries(path, '', [], Monitor())",
)
# Libraries are loaded before the cap, which is for what a file takes. `places` loads the holidays.
TABLE = (
    "from seqstudio.data.tables.reader import TableReading, read_table; import chardet\n"
    "from seqstudio.data.tables.holidays import places; places()",
    "read_table(path, TableReading(), Monitor()).size()",
)
MODEL = "from seqstudio.models.archive import opened", "opened(path, 'a model').__enter__()"


@pytest.mark.parametrize(
    ("name", "make", "reader", "outcome"),
    [
        ("a.txt", sparse(501), CORPUS, "the limit is 500 MB"),
        ("a.txt", sparse(300), CORPUS, "of memory"),
        ("a.txt.gz", gzipped(501), CORPUS, "the limit of 500 MB"),
        ("a.txt.gz", gzipped(200), CORPUS, "of memory"),
        ("a.txt.gz", gzipped(20), CORPUS, "20,000,000 characters"),
        ("a.docx", declaring("word/document.xml", 540), CORPUS, "the limit is 500 MB"),
        ("a.docx", declaring("word/document.xml", 300), CORPUS, "of memory"),
        ("a.docx", document, CORPUS, "40,000 characters"),
        ("a.png", photo("1", 15_850), PHOTO, "the limit is 250"),
        ("a.png", photo("1", 15_700), PHOTO, "of memory"),
        ("a.png", photo("RGBA", 3400), PHOTO, "of memory"),
        ("a.png", photo("RGBA", 2700), PHOTO, "(2700, 2700)"),
        ("a.bin", sparse(9, b"3000000 300\n"), VECTORS, "of memory"),
        ("a.txt", sparse(900, b"word 0.1 0.2 0.3\n" * 9000), VECTORS, "of memory"),
        ("a.tmx", sparse(501), PAIRS, "the limit is 500 MB"),
        ("a.tmx", repeated("<tu><tuv><seg/></tuv></tu>", 500_000, "<tmx>"), PAIRS, "of memory"),
        ("a.json", sparse(501), CAPTIONS, "the limit is 500 MB"),
        ("a.json", repeated("{},", 3_000_000, "["), CAPTIONS, "of memory"),
        ("a.csv", sparse(1001), TABLE, "the limit is 1,000 MB"),
        ("a.csv", sparse(118), TABLE, "of memory"),
        ("a.csv", repeated("1\n", 1_500_000), TABLE, "of memory"),
        ("a.csv", repeated("1.5,2\n", 50_000, "a,b\n"), TABLE, "100,000 values"),
        ("a.xlsx", declaring("word/document.xml", 1100), TABLE, "the limit is 1,000 MB"),
        ("a.xlsx", copy_of("stray-far-column.xlsx"), TABLE, "48 values"),
        ("a.seqmodel", declaring("m/model.bin", 4100), MODEL, "the limit of 4 GB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_reader_fits_in_100_mb_or_refuses(tmp_path, name, make, reader, outcome):
    make(tmp_path / name)
    assert outcome in capped(*reader, tmp_path / name)
