"""What the readers load in a new process, and that their results can be sent to another."""

import os
import pickle
import subprocess
import sys

import pytest

from seqstudio.core.jobs import Monitor
from seqstudio.data.labelled.examples import LabelledReading
from seqstudio.data.labelled.reader import read_examples
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.reader import read_table
from seqstudio.data.tables.series import UnreadTableError

MONTHS = "Monat;Umsatz\nJänner 2024;EUR 5\nFebruar 2024;EUR 6\nMärz 2024;EUR 8\n"
READ_MONTHS = """
from pathlib import Path
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.reader import TableReading, read_table
table = read_table(Path("months.csv"), TableReading(), Monitor())
assert table.calendar.step == "1 month" and table.series[0].values.tolist() == [5, 6, 8]
"""


def modules_after(program, folder, **environment):
    line = [sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules)"]
    output = subprocess.check_output(line, cwd=folder, env=os.environ | environment, text=True)
    return set(output.split())


def test_what_task_declarations_import_loads_no_heavy_library(tmp_path):
    light = ("tables.options", "labelled.examples", "files", "text", "word_tests", "export")
    loaded = modules_after("\n".join(f"import seqstudio.data.{name}" for name in light), tmp_path)
    heavy = {"numpy", "pandas", "pyarrow", "chardet", "babel", "openpyxl", "xlsxwriter"}
    assert not loaded & heavy


def test_babels_locales_are_loaded_for_the_first_table_only(tmp_path):
    (tmp_path / "months.csv").write_text(MONTHS, "utf-8")
    assert "babel.dates" in modules_after(READ_MONTHS, tmp_path)
    assert not modules_after(READ_MONTHS, tmp_path) & {"babel.dates", "babel.numbers", "openpyxl"}


def test_a_table_is_read_when_the_library_cannot_be_written(tmp_path):
    (tmp_path / "months.csv").write_text(MONTHS, "utf-8")
    in_a_file = str(tmp_path / "months.csv" / "library")
    assert "babel.dates" in modules_after(READ_MONTHS, tmp_path, SEQSTUDIO_HOME=in_a_file)


def test_datasets_survive_pickling(tmp_path):
    (months := tmp_path / "months.csv").write_text(MONTHS, "utf-8")
    (texts := tmp_path / "texts.csv").write_text("text,label\nIt is good,up\nIt is bad,down\n")
    for dataset in (
        read_table(months, TableReading(holidays="DE"), Monitor()),
        read_examples([texts], LabelledReading(), Monitor()),
    ):
        copy = pickle.loads(pickle.dumps(dataset))
        assert (copy.fingerprint(), copy.preview()) == (dataset.fingerprint(), dataset.preview())


def test_a_question_about_a_table_survives_pickling(tmp_path):
    (path := tmp_path / "t.csv").write_text("date,sales\n01/02/2024,1\n03/04/2024,2\n")
    with pytest.raises(UnreadTableError) as caught:
        read_table(path, TableReading(), Monitor())
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.question.setting) == (str(caught.value), "date_order")
    assert copy.columns == ["date", "sales"]
    assert copy.excerpt[1] == ("01/02/2024", "1")
