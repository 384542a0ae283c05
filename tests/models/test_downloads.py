import hashlib
import os
import random
import shutil

import numpy as np
import pytest

from seqstudio.__main__ import main
from seqstudio.core import cache
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Notice, Phase, Progress
from seqstudio.models.downloads import HubFile, describe, fetch, never_replaced
from seqstudio.models.loader import load
from seqstudio.models.pinned import CHRONOS, VGG16
from seqstudio.models.registry import get_task
from seqstudio.models.spec import ModelSpec
from seqstudio.models.transfer import CHUNK_BYTES
from seqstudio.training.disk import spaces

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
    with pytest.raises(UserError, match=r"connection was lost.*resumes"):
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


def zero_part(file):
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 2)
        opened.write(bytes(file.stat().st_size // 8))


def put(download, content):
    download.path.parent.mkdir(parents=True, exist_ok=True)
    download.path.write_bytes(content)
    return download.path


def link_as_the_hub_client_does(download, content):
    blob = download.path.parents[2] / "blobs" / download.sha256
    for folder in (blob.parent, download.path.parent):
        folder.mkdir(parents=True)
    blob.write_bytes(content)
    download.path.symlink_to(blob)
    return blob


@pytest.mark.parametrize("damage", ["zeroed", "zeroed, with its time set back", "cut"])
def test_a_file_damaged_on_disk_is_downloaded_again(hub, monitor, damage):
    hub.body = BODY
    file = fetch(FILE, monitor)
    before = file.stat()
    os.truncate(file, 10) if damage == "cut" else zero_part(file)
    if "time" in damage:
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fetch(FILE, monitor).read_bytes() == BODY
    assert "was damaged" in monitor.of(Notice)[0].text


def test_a_file_from_elsewhere_is_read_once_and_not_at_each_launch(hub, monitor, monkeypatch):
    put(FILE, BODY)
    for _launch in range(2):
        monkeypatch.setattr(cache, "_known", {})
        fetch(FILE, monitor)
    assert (monitor.of(Phase), hub.starts) == ([Phase("Checking test file")], [])


def test_damaged_chronos_gives_no_forecast_and_is_offered_again(
    chronos_weights, no_chronos, sales, home, capsys
):
    CHRONOS.path.parent.mkdir(parents=True)
    zero_part(shutil.copy(chronos_weights, CHRONOS.path))
    (home / "preferences.json").write_text('{"offline": true}')
    status = main(["forecast", str(sales), "--model", "chronos-2"])
    offered = not CHRONOS.on_disk
    CHRONOS.path.unlink()
    printed = capsys.readouterr()
    assert (status, printed.out, offered) == (1, "", True)
    assert "Chronos-2 is damaged on this computer" in printed.err


def test_a_loaded_network_is_built_again_when_its_file_changes(hub, monitor):
    hub.body = BODY
    spec = ModelSpec(name="test", files=[FILE], load=lambda _: np.memmap(FILE.path, mode="c"))
    assert load(spec, monitor) is load(spec, monitor)
    zero_part(FILE.path)
    assert load(spec, monitor).tobytes() == BODY


def test_what_was_made_from_a_damaged_file_is_trusted_neither_before_nor_after_its_repair(
    hub, monitor
):
    hub.body = BODY
    put(FILE, BODY)
    assert never_replaced([FILE], monitor)
    zero_part(FILE.path)
    assert not never_replaced([FILE], monitor)
    fetch(FILE, monitor)
    assert not never_replaced([FILE], monitor)


def test_a_repair_does_not_write_to_another_programs_file(hub, monitor):
    hub.body = BODY
    blob = link_as_the_hub_client_does(FILE, BODY[::-1])
    assert (fetch(FILE, monitor).read_bytes(), blob.read_bytes()) == (BODY, BODY[::-1])


@pytest.mark.parametrize("linked", [True, False])
def test_freeing_space_leaves_what_another_program_downloaded(hub, linked):
    link_as_the_hub_client_does(VGG16, BODY) if linked else put(VGG16, BODY)
    VGG16.partial.write_bytes(b"ours")
    [space] = spaces()
    space.free()
    assert (space.size, VGG16.path.read_bytes(), spaces()) == (4, BODY, [])


@pytest.mark.parametrize("version", ["this", "0.1"])
def test_freeing_space_deletes_what_seqstudio_downloaded(hub, monitor, monkeypatch, version):
    spec = ModelSpec(name="test", files=[FILE], load=None)
    monkeypatch.setattr("seqstudio.training.disk.pretrained_networks", lambda: [spec])
    hub.body = BODY
    if version == "this":
        fetch(FILE, monitor)
    else:
        put(FILE, BODY).with_name(".w.bin.lock").touch()
    [space] = spaces()
    space.free()
    assert (space.size, FILE.path.exists()) == (len(BODY), False)
    put(FILE, BODY)
    assert spaces() == []


def test_freeing_examples_leaves_the_users_own_files_in_that_folder(hub):
    example = put(get_task("forecast").example_data[0][0], b"1,2")
    example.with_name("mine.csv").write_text("3,4")
    [space] = spaces()
    space.free()
    assert [file.name for file in example.parent.iterdir()] == ["mine.csv"]
