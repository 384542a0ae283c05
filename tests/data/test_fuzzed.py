"""Files that benchmarks/fuzz.py once turned into bugs."""

import pytest

from seqstudio.core.errors import UserError
from seqstudio.models import archive
from seqstudio.models.registry import get_task
from seqstudio.training.sharing import import_model


def test_a_table_whose_only_number_overflows_is_refused(write, monitor):
    task = get_task("forecast")
    with pytest.raises(UserError):
        task.read([write("t.csv", "date,value\n20201e999")], task.read_options_type(), monitor)


def test_an_archive_that_lost_bytes_in_the_middle_is_refused(shelve, tmp_path, monitor):
    shelve("m")
    archive.export_model("m", file := tmp_path / "m.seqmodel")
    file.write_bytes(file.read_bytes()[:60] + file.read_bytes()[70:])
    with pytest.raises(UserError, match="damaged"):
        import_model(file, lambda _name: "copy", monitor)
