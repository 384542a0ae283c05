import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.export import to_csv
from seqstudio.core.paths import atomic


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
