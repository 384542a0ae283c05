import hashlib
import random

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Progress
from seqstudio.library.downloads import CHUNK_BYTES, HubFile, describe, fetch
from seqstudio.library.networks import VGG16
from seqstudio.tasks.disk import spaces

BODY = random.Random(0).randbytes(3 * CHUNK_BYTES + 5)
FILE = HubFile(
    title="test file",
    repository="a/b",
    revision="0" * 40,
    file="w.bin",
    size=len(BODY),
    sha256=hashlib.sha256(BODY).hexdigest(),
    terms="MIT",
)


def test_a_cancelled_download_resumes_and_is_then_never_fetched_again(hub, monitor, recorder):
    hub.body = BODY
    with pytest.raises(Cancelled):
        fetch(FILE, recorder(lambda job, event: isinstance(event, Progress) and job.stop()))
    assert not FILE.on_disk
    assert fetch(FILE, monitor).read_bytes() == BODY
    fetch(FILE, monitor)
    assert hub.starts == [0, CHUNK_BYTES]


def test_a_dropped_connection_is_named_and_loses_nothing(hub, monitor):
    hub.body, hub.cut_at = BODY, 2 * CHUNK_BYTES
    with pytest.raises(UserError, match="connection was lost"):
        fetch(FILE, monitor)
    assert fetch(FILE, monitor).read_bytes() == BODY
    assert hub.starts == [0, 2 * CHUNK_BYTES]


def test_a_refusal_is_named(hub, monitor):
    hub.status = 404
    with pytest.raises(UserError, match="404"):
        fetch(FILE, monitor)


def test_a_damaged_download_is_thrown_away(hub, monitor):
    hub.body = BODY[::-1]
    with pytest.raises(UserError, match="damaged"):
        fetch(FILE, monitor)
    hub.body = BODY
    assert fetch(FILE, monitor).read_bytes() == BODY


def test_what_has_arrived_is_told_and_can_be_freed(hub):
    VGG16.partial.parent.mkdir(parents=True)
    VGG16.partial.write_bytes(BODY)
    assert describe(VGG16).startswith("550 MB to go of 553 MB")
    [space] = spaces()
    space.free()
    assert (space.size, describe(VGG16)[:7]) == (len(BODY), "553 MB,")
