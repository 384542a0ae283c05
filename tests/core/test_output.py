import csv
import io
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from seqstudio.core.jobs import Notice
from seqstudio.core.paths import atomic
from seqstudio.data.export import to_csv, write_rows


@given(st.text(alphabet='=+-@\t\r\n",a1 ', min_size=1))
def test_text_never_becomes_a_formula_and_numbers_stay_numbers(text):
    [[cell, number]] = csv.reader(io.StringIO(to_csv([(text, -1.5)]), newline=""))
    assert cell[0] not in "=+-@\t\r"
    assert cell.removeprefix("'") == text.replace("\r", "\n")
    assert number == "-1.5"


def test_a_failed_write_leaves_the_old_file_and_no_litter(write):
    file = write("kept.txt", "old")
    with pytest.raises(RuntimeError), atomic(file) as scratch:
        scratch.write_text("half")
        raise RuntimeError
    assert [(each.name, each.read_text()) for each in file.parent.iterdir()] == [
        ("kept.txt", "old")
    ]


def sheet_of(file):
    return (
        CalamineWorkbook.from_path(file).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )


AWKWARD = ["=1+1", "{=2+2}", "http://example.invalid/x", "-x", "<r><t>a</t></r>", "<r>&</r>"]


@given(st.lists(st.sampled_from([*AWKWARD, "time", "2024-13-45", "ü"]), min_size=1, max_size=3))
def test_a_workbook_holds_headers_and_cells_as_text(tmp_path, monitor, texts):
    rows = [[*texts, "time"], ["".join(texts), *texts]]
    write_rows(file := tmp_path / "out.xlsx", rows, monitor)
    with zipfile.ZipFile(file) as book:
        xml = book.read("xl/worksheets/sheet1.xml").decode()
    assert (re.findall("<f[ >]|<hyperlink", xml), sheet_of(file)) == ([], rows)


def test_cells_too_long_for_a_workbook_are_marked_and_named(tmp_path, monitor):
    texts = ["a" * 32_767, "a" * 32_768, "a" + "😀" * 20_000]
    write_rows(file := tmp_path / "out.xlsx", [("n", "text"), *enumerate(texts)], monitor)
    written = [row[1] for row in sheet_of(file)[1:]]
    assert written == [texts[0], "a" * 32_766 + "…", "a" + "😀" * 16_382 + "…"]
    [notice] = monitor.of(Notice)
    assert notice.text.startswith("2 cells were cut") and "B3, B4" in notice.text


def test_a_workbook_takes_numbers_that_are_not_finite(tmp_path, monitor):
    write_rows(file := tmp_path / "out.xlsx", [("a", "b"), (float("inf"), 1.5)], monitor)
    assert sheet_of(file)[1] == ["inf", 1.5]


def test_a_full_disk_under_a_workbook_is_not_taken_for_a_bug(tmp_path, monitor, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "write", full)
    with pytest.raises(OSError, match="No space"):
        write_rows(tmp_path / "out.xlsx", [("a",)], monitor)
    assert list(tmp_path.iterdir()) == []
