"""Work in real worker processes, and on a cluster on loopback."""

import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from seqstudio.core import executor, paths
from seqstudio.core.errors import Question, UserError
from seqstudio.core.executor import (
    keep_spare,
    map_in_workers,
    open_executor,
    run_abandonable,
    run_in_spare,
    run_in_worker,
    stop_workers,
    warm_workers,
)
from seqstudio.core.jobs import Cancelled, Notice, Phase, run_job
from seqstudio.core.preferences import Preferences, cores, preferences, save_preferences

pytestmark = pytest.mark.workers


@pytest.fixture(autouse=True)
def no_workers():
    stop_workers()
    yield
    stop_workers()


@pytest.fixture
def stopper(recorder):
    """A monitor that stops the job at its first phase."""
    return recorder(lambda job, event: isinstance(event, Phase) and job.stop())


def pid(monitor):
    return run_in_spare(lambda _: os.getpid(), monitor)


def test_a_job_reports_and_returns_and_its_own_jobs_run_inline(monitor):
    def work(monitor):
        monitor.notice("Here")
        inner = run_in_worker(lambda _: os.getpid(), monitor)
        return {os.getpid(), inner, *map_in_workers(lambda _: os.getpid(), [1, 2], monitor)}

    [worker] = run_in_worker(work, monitor)
    assert monitor.events == [Notice("Here")]
    assert worker != os.getpid() and not psutil.pid_exists(worker)


def test_an_error_keeps_its_question_and_a_bug_its_traceback(monitor):
    def ask(_monitor):
        raise UserError("Which?", Question("sheet", {"a": "A"}))

    def divide(_monitor):
        return 1 / 0

    with pytest.raises(UserError, match="Which") as raised:
        run_in_worker(ask, monitor)
    assert raised.value.question == Question("sheet", {"a": "A"})
    bug = run_job(lambda monitor: run_in_worker(divide, monitor), monitor)
    assert "ZeroDivisionError" in bug.message and "in divide" in bug.report


def test_pause_and_resume_reach_the_worker(recorder):
    def work(monitor):
        monitor.notice("pause")
        while not monitor.paused:
            threading.Event().wait(0.01)
        monitor.notice("resume")
        monitor.check()
        return monitor.paused

    assert run_in_worker(work, recorder(lambda job, event: getattr(job, event.text)())) is False


def test_a_worker_that_does_not_answer_a_stop_is_killed(stopper):
    def work(monitor):
        monitor.phase(str(os.getpid()))
        threading.Event().wait()

    with pytest.raises(Cancelled):
        run_in_worker(work, stopper)
    assert not psutil.pid_exists(int(stopper.events[0].name))


def test_a_worker_that_is_saving_is_not_killed(stopper, monkeypatch):
    def work(monitor):
        monitor.wind_up()
        monitor.phase("Saving")
        threading.Event().wait(0.5)
        return "saved"

    monkeypatch.setattr(executor, "_KILL_SECONDS", 0)
    assert run_in_worker(work, stopper) == "saved"


def test_a_job_can_leave_a_stuck_step_behind(stopper, monkeypatch):
    def stuck(monitor):
        monitor.phase("Compiling")
        threading.Event().wait()

    def work(monitor):
        try:
            return run_abandonable(stuck, monitor)
        except Cancelled:
            return "saved"

    monkeypatch.setattr(executor, "_KILL_SECONDS", 600)
    assert run_in_worker(work, stopper) == "saved"


def test_the_spare_outlives_a_stop_and_is_replaced_once_used_or_lost(monitor, stopper):
    def slow(monitor):
        monitor.phase("Reading")
        threading.Event().wait(0.3)

    keep_spare(lambda _: __import__("wave"))
    first = pid(monitor)
    with pytest.raises(Cancelled):
        run_in_spare(slow, stopper)
    assert run_in_worker(lambda _: os.getpid(), monitor) == first
    assert run_in_spare(lambda _: "wave" in sys.modules, monitor)
    second = pid(monitor)
    with pytest.raises(UserError, match="lack of memory"):
        run_in_spare(lambda _: os._exit(1), monitor)
    assert len({first, second, pid(monitor)}) == 3


def test_each_job_gets_the_context_of_its_time(monitor, tmp_path, monkeypatch, hub):
    def context(_monitor):
        from huggingface_hub.constants import HF_HUB_CACHE

        return paths.home(), Path.cwd(), cores(), preferences().offline, HF_HUB_CACHE

    pid(monitor)
    monkeypatch.setenv("SEQSTUDIO_HOME", str(tmp_path / "other"))
    monkeypatch.setattr("seqstudio.core.preferences._threads", 7)
    monkeypatch.chdir(tmp_path)
    paths.use_library(tmp_path)
    save_preferences(Preferences(offline=True))
    expected = (tmp_path, tmp_path, 7, True, str(tmp_path / "hub"))
    assert run_in_worker(context, monitor) == expected


def test_a_file_that_a_worker_read_is_protected_here(monitor, poem):
    run_in_worker(lambda _: paths.note_source(poem), monitor)
    with pytest.raises(UserError, match="Nothing was saved"):
        paths.require_not_source(poem)


# The regular expression backtracks for ever, and on Linux a worker dies even while it does.
@pytest.mark.parametrize(
    "stuck",
    [
        "time.sleep(600)",
        pytest.param(
            "re.match('(a+)+b', 'a' * 99)",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="it holds the interpreter"),
        ),
    ],
)
def test_a_worker_dies_with_its_parent(stuck):
    code = f"""
import os, re, time
from seqstudio.core.executor import run_in_worker
from seqstudio.core.jobs import Monitor
run_in_worker(
    lambda monitor: (monitor.phase(str(os.getpid())), {stuck}),
    Monitor(lambda event: print(event.name, flush=True)),
)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        try:
            # The worker has the same standard output, which ends when both are dead.
            assert parent.communicate(timeout=60)[0] == b""
        except subprocess.TimeoutExpired:
            worker.kill()
            raise


def test_small_workers_outlive_a_jobs_thread_and_come_back_after_a_loss(monitor):
    def workers():
        with ThreadPoolExecutor(1) as thread:
            found = thread.submit(map_in_workers, lambda _: os.getpid(), range(9), monitor)
            return set(found.result())

    warm_workers(os.getpid)
    first = workers() | workers() | workers()
    assert len(first) <= min(cores(), 4)
    with pytest.raises(UserError, match="was ended"):
        map_in_workers(os._exit, [1], monitor)
    assert map_in_workers(abs, range(0, -50, -1), monitor) == list(range(50))
    stop_workers()
    assert not first & workers()


@pytest.fixture(params=["here", "on a cluster"])
def cluster(request):
    if request.param == "here":
        yield ""
        return
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, **options) as local:
        yield local.scheduler_address


def test_the_same_calls_work_here_and_on_a_cluster(cluster, monitor):
    def find(text, pattern, _monitor):
        if not (found := re.search(pattern, text)):
            raise UserError("No match.")
        return found[0]

    with open_executor(monitor, cluster) as jobs:
        text = jobs.share("abc 123")
        assert jobs.has_room
        jobs.submit("digits", find, text, r"\d+")
        assert not jobs.has_room
        assert jobs.next_done() == ("digits", "123")
        jobs.submit("none", find, text, "x")
        with pytest.raises(UserError, match="No match"):
            jobs.next_done()
    assert map_in_workers(abs, [-2, -1], monitor, cluster) == [2, 1]
