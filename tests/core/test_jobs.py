import threading

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Done, Monitor, Stopped, run_job


def raising(error):
    def work(_monitor):
        raise error

    return work


def test_each_ending_has_its_outcome():
    assert run_job(lambda _: 7, Monitor()) == Done(7)
    assert run_job(raising(Cancelled()), Monitor()) == Stopped()
    refusal = run_job(raising(UserError("Too short.")), Monitor())
    assert (refusal.message, refusal.report) == ("Too short.", "")
    assert "ZeroDivisionError" in run_job(lambda _: 1 / 0, Monitor()).report


def test_a_full_disk_is_not_called_a_bug():
    failure = run_job(raising(OSError(28, "No space left on device", "a.txt")), Monitor())
    assert (failure.message, failure.report) == ("a.txt: No space left on device.", "")


@pytest.mark.parametrize(("release", "ending"), [("resume", Done(None)), ("stop", Stopped())])
def test_a_pause_holds_the_job_until_it_is_resumed_or_stopped(release, ending):
    monitor, outcomes = Monitor(), []
    monitor.pause()
    worker = threading.Thread(target=lambda: outcomes.append(run_job(lambda _: None, monitor)))
    worker.start()
    worker.join(0.1)
    assert outcomes == []
    getattr(monitor, release)()
    worker.join()
    assert outcomes == [ending]


def test_a_blocked_call_does_not_block_stop():
    monitor, never = Monitor(), threading.Event()
    with pytest.raises(Cancelled):
        monitor.wait_for(lambda: (monitor.stop(), never.wait()))
    never.set()


def test_a_quiet_monitor_says_nothing_and_still_stops(monitor):
    inner = monitor.quiet()
    inner.phase("Hidden")
    monitor.stop()
    with pytest.raises(Cancelled):
        inner.check()
    assert monitor.events == []
