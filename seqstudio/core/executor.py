"""Running a job in a process of its own, so that all of its memory is freed when it ends."""

import multiprocessing
import signal
import threading
from contextlib import suppress
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Done, Failed, Monitor, Stopped, Work, run_job
from seqstudio.core.logs import log_file, start_logging

_POLL_SECONDS = 0.02


def run_in_worker(work: Work, monitor: Monitor) -> Any:
    """It reports, pauses and stops as if it ran here. `work` and its result are pickled."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(work, theirs))
    process.start()
    theirs.close()
    told, message = (False, False), None
    try:
        while not isinstance(message, Done | Stopped | Failed):
            if (wish := (monitor.stopping, monitor.paused)) != told:
                with suppress(OSError):  # It may just have ended.
                    ours.send(told := wish)
            if ours.poll(_POLL_SECONDS):
                message = ours.recv()
                if not isinstance(message, Done | Stopped | Failed):
                    monitor.report(message)
    except (EOFError, OSError) as error:
        raise UserError(
            "Its process was ended, perhaps for lack of memory. Runs can resume it."
        ) from error
    finally:
        ours.close()
        process.join()
    if isinstance(message, Failed):
        details = f" The details are in {log_file()}." * bool(message.report)
        raise UserError(message.message + details, message.question)
    if isinstance(message, Stopped):
        raise Cancelled
    return message.value


def _serve(work: Work, pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to answer.
    start_logging()

    def send(message: object) -> None:
        with suppress(OSError):
            pipe.send(message)

    def obey() -> None:
        """If the parent has gone, that is a stop too."""
        with suppress(EOFError, OSError):
            while not (wish := pipe.recv())[0]:
                (monitor.pause if wish[1] else monitor.resume)()
        monitor.stop()

    monitor = Monitor(send)
    threading.Thread(target=obey, daemon=True).start()
    send(run_job(work, monitor))
