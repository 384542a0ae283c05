"""Commands in real processes, whose standard streams fail."""

import os
import signal
import subprocess
import sys

import pytest

from seqstudio.models import store
from seqstudio.tasks.caption.sample import sample_photo

resource = pytest.importorskip("resource")
SEQSTUDIO = [sys.executable, "-m", "seqstudio"]


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def training(poem, tiny):
    def command(**more):
        settings = (f"--set={key}={value}" for key, value in tiny("generate", **more).items())
        return [*SEQSTUDIO, "train", "generate", poem, "--name", "kept", *settings]

    return command


@pytest.fixture
def forecasting(sales):
    return [*SEQSTUDIO, "forecast", sales, "--model", "naive"]


def test_training_finishes_though_nobody_reads_standard_error(training, closed_pipe):
    status = subprocess.run(training(), stderr=closed_pipe, check=False).returncode
    assert (status, store.find("kept").card().training.steps) == (0, 30)


def test_closing_the_terminal_keeps_the_best_weights(training, home):
    with subprocess.Popen(
        training(steps=10**7, early_stopping=False),
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        while not any("validation" in file.read_text() for file in home.glob("runs/*/*.jsonl")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        process.send_signal(signal.SIGHUP)
    assert store.find("kept").card().training.ending == "stopped"


def test_a_forecast_is_printed_though_nobody_reads_standard_error(forecasting, closed_pipe):
    done = subprocess.run(forecasting, stdout=subprocess.PIPE, stderr=closed_pipe, check=True)
    assert done.stdout.count(b"\n") > 10


def test_a_reader_that_has_had_enough_is_no_failure(closed_pipe):
    command = [*SEQSTUDIO, "models", "list"]
    done = subprocess.run(command, stdout=closed_pipe, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_only_partly_fits_on_the_disk_exits_1(forecasting, tmp_path, unbuffered):
    with (tmp_path / "out.csv").open("wb") as file:
        done = subprocess.run(
            forecasting,
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
            check=False,
        )
    assert done.returncode == 1
    assert b"The output is incomplete" in done.stderr.splitlines()[-1]


def test_captions_are_written_beside_all_photos_though_the_reader_has_left(
    vgg_weights, write, closed_pipe
):
    photos = [write(f"{name}.jpg", sample_photo().read_bytes()) for name in "ab"]
    command = [*SEQSTUDIO, "caption", *photos, "--model", "vgg16-flickr8k", "--txt"]
    subprocess.run(command, stdout=closed_pipe, check=True)
    assert all(photo.with_suffix(".txt").read_text().strip() for photo in photos)
