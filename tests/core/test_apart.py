import sys
from functools import partial

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.executor import run_in_worker
from seqstudio.core.jobs import Point
from seqstudio.models.registry import get_task
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train


def test_a_job_apart_reports_stops_and_fails_as_it_would_here(tmp_path, recorder):
    task = get_task("embed")
    work = partial(train, task, task.write_sample(tmp_path), "m", Recipe("embed", {"epochs": 9999}))
    monitor = recorder(lambda job, event: isinstance(event, Point) and event.step and job.stop())
    assert run_in_worker(work, monitor).ending == "stopped"
    with pytest.raises(UserError, match="already exists"):
        run_in_worker(work, recorder())


def test_a_process_that_dies_is_explained(monitor):
    with pytest.raises(UserError, match="process was ended"):
        run_in_worker(sys.exit, monitor)
