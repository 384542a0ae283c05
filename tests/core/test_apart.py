import sys
from functools import partial

import pytest

from seqstudio.core.apart import run_apart
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Point
from seqstudio.tasks.registry import get_task
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train


def test_a_job_apart_reports_stops_and_fails_as_it_would_here(tmp_path, recorder):
    task = get_task("embed")
    work = partial(train, task, task.write_sample(tmp_path), "m", Recipe("embed", {"epochs": 9999}))
    monitor = recorder(lambda job, event: isinstance(event, Point) and event.step and job.stop())
    assert run_apart(work, monitor).ending == "stopped"
    with pytest.raises(UserError, match="already exists"):
        run_apart(work, recorder())


def test_a_process_that_dies_is_explained(monitor):
    with pytest.raises(UserError, match="process was ended"):
        run_apart(sys.exit, monitor)
