"""Spreading work over a Dask cluster that the user runs."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from seqstudio import __version__
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor

_CONNECT_SECONDS, _POLL_SECONDS = 10, 0.02


@contextmanager
def connected(address: str, monitor: Monitor) -> Iterator[Any]:
    """A `distributed.Client` whose workers all have this version of SeqStudio."""
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError(
            "A cluster needs Dask. Install SeqStudio with its “cluster” extra."
        ) from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    monitor.phase("Connecting to the cluster")
    try:
        client = monitor.wait_for(
            lambda: Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        )
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}. Check the address.") from error

    def installed() -> str:  # Nested, so that it is sent whole to a worker without SeqStudio.
        try:
            return __import__("seqstudio").__version__
        except ImportError:
            return ""

    with client:
        versions = set(client.run(installed).values())
        if not versions:
            raise UserError(f"The cluster at {address} has no workers. Start some.")
        if versions != {__version__}:
            raise UserError(f"Install SeqStudio {__version__} on every worker of the cluster.")
        yield client


def worker_count(client: Any) -> int:
    return max(1, len(client.nthreads()))


def first_done(futures: Collection[Any], monitor: Monitor) -> Any:
    """The work of a worker that is lost goes to another."""
    while not (done := next((future for future in futures if future.done()), None)):
        monitor.check()
        time.sleep(_POLL_SECONDS)
    if done.cancelled():
        raise UserError("The connection to the cluster was lost. Check it, and try again.")
    return done
