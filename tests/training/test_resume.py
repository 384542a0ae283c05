import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from seqstudio.__main__ import main
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Point
from seqstudio.models import archive, naming, store
from seqstudio.models.registry import get_task
from seqstudio.training import checkpoints, resume, runs, trainer
from seqstudio.training.recipes import Recipe
from seqstudio.training.sharing import import_model

# Dropout, a carried state and a pointer's memory all have to come back.
EXACTING = {"steps": 90, "dropout": 0.2, "memory": 8, "early_stopping": False}

# It waits to be killed at a step that is neither a check nor the start of an epoch.
DOOMED = """
import sys, time
from seqstudio.__main__ import main
from seqstudio.core.worker import become_worker
from seqstudio.training import checkpoints
become_worker()  # So that it trains here, where the store is patched.
checkpoints.CHECKPOINT_SECONDS, save = 0, checkpoints.RunCheckpointStore.save
def save_and_wait(self, name, checkpoint):
    save(self, name, checkpoint)
    if checkpoint.metadata.get("step") == 41:
        print("saved", flush=True)
        time.sleep(600)
checkpoints.RunCheckpointStore.save = save_and_wait
main(sys.argv[1:])
"""


def assert_same_weights(one, other):
    first, second = (store.find(name).weights() for name in (one, other))
    for key in first:
        np.testing.assert_allclose(first[key], second[key], atol=1e-5)


def stopping_at(recorder, step, curve="validation"):
    def stop(job, event):
        if isinstance(event, Point) and event.step >= step and event.curve == curve:
            job.stop()

    return recorder(stop)


def test_a_run_killed_in_another_process_resumes_to_the_same_weights(train, poem, tiny, monitor):
    options = [f"--set={key}={value}" for key, value in tiny("generate", **EXACTING).items()]
    command = [sys.executable, "-c", DOOMED, "train", "generate", poem, "--name=killed", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
        try:
            train(monitor, "whole", **EXACTING)
            assert other.stdout.readline().strip() == b"saved"
            assert runs.find_run("killed").record.status == "running"
            with pytest.raises(UserError, match="is running"):
                resume.resume(runs.find_run("killed"), Monitor())
            with pytest.raises(UserError, match="is being trained"):
                train(Monitor(), "Killed")
            with pytest.raises(UserError, match="is running"):
                runs.remove_run(runs.find_run("killed"))
        finally:
            other.kill()
    assert runs.find_run("killed").record.status == "interrupted"
    resumed = resume.resume(runs.find_run("killed"), Monitor())
    assert_same_weights("whole", "killed")
    assert resumed.card.scores == pytest.approx(store.find("whole").card().scores)
    curves = [
        [
            (p.step, round(p.loss, 4))
            for p in runs.find_run(name).points()
            if p.curve == "validation"
        ]
        for name in ("whole", "killed")
    ]
    assert curves[0] == curves[1]
    assert not runs.find_run("killed").checkpoints.exists()

    # Stopped just before a check, and then renamed.
    train(stopping_at(recorder=type(monitor), step=30, curve="training"), "stopped", **EXACTING)
    naming.rename("stopped", "renamed")
    archive.export_model("renamed", poem.with_name("m.seqmodel"))
    import_model(poem.with_name("m.seqmodel"), lambda _name: "a backup", Monitor())
    assert resume.resume(runs.find_run("stopped"), Monitor()).name == "renamed"
    assert_same_weights("whole", "renamed")
    with pytest.raises(UserError, match="nothing to resume"):
        resume.resume(runs.find_run("stopped"), Monitor())


def test_a_full_disk_loses_no_checkpoint(train, poem, monitor, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    syncs, sync = iter(range(20)), os.fsync

    def filling(descriptor):
        if next(syncs, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        with pytest.raises(UserError, match=r"disk is full.*resume “m”"):
            train(monitor)
    run = runs.find_run("m")
    assert run.record.status == "interrupted"
    assert not list(run.folder.rglob(".*"))
    with (run.folder / runs.METRICS_FILE).open("a") as file:
        file.write('{"curve": "trai')

    text = poem.read_text()
    poem.write_text(text + "more")
    with pytest.raises(UserError, match="data of “m” has changed"):
        resume.resume(run, Monitor())
    assert 10 < store.find(trainer.salvage(run)).card().training.steps < 30
    poem.write_text(text)
    assert resume.resume(run, Monitor()).card.training.steps == 30
    assert [model.name for model in store.all_models() if not model.shipped] == ["m"]
    assert run.points()[-1].step == 30


@pytest.mark.parametrize(
    ("task", "settings", "step"),
    [
        ("embed", {"epochs": 6, "dimensions": 8}, 1),
        ("classify", {"model": "bag-mlp", "steps": 40, "width": 8}, 10),
    ],
)
def test_tasks_with_their_own_training_resume_too(
    task, settings, step, tmp_path, recorder, monkeypatch
):
    monkeypatch.setattr("seqstudio.tasks.embed.word2vec._CHECK_SECONDS", 0)
    task, recipe = get_task(task), Recipe(task, settings | {"minutes": 0})
    paths = task.write_sample(tmp_path)
    trainer.train(task, paths, "whole", recipe, Monitor())
    stopped = trainer.train(task, paths, "stopped", recipe, stopping_at(recorder, step))
    resumed = resume.resume(runs.find_run("stopped"), Monitor())
    assert stopped.card.training.steps < resumed.card.training.steps
    assert_same_weights("whole", "stopped")


def begun(name, status, checkpoint=False):
    with runs.Run.begin(Recipe("generate"), [Path("a")], {}, name=name, data_fingerprint="") as run:
        run.update(status=status)
    if checkpoint:
        run.checkpoints.mkdir()
    return run


def test_damaged_and_newer_runs_are_reported_and_hide_no_others():
    begun("good", "finished")
    (begun("torn", "finished").folder / "run.json").write_text('{"format_version": 1, "na')
    begun("newer", "finished").update(format_version=99)
    good, *others = runs.all_runs()
    assert good.record.name == "good"
    assert sorted("newer SeqStudio" in each.message for each in others) == [False, True]
    for each in others:
        runs.remove_run(each)
    assert len(runs.all_runs()) == 1


def test_stopped_runs_keep_their_checkpoints_until_the_user_frees_them(train, recorder, capsys):
    train(stopping_at(recorder, 1), "oldest")
    for number in range(11):
        newer = begun(f"newer {number}", "stopped", checkpoint=True)
        newer.folder.rename(newer.folder.with_name(f"9999-{number}"))
    train(Monitor(), "latest", steps=2)
    assert runs.find_run("oldest").resumable
    assert main(["runs", "list"]) == 0
    [line] = [each for each in capsys.readouterr().out.splitlines() if "oldest" in each]
    assert line.rstrip().endswith(" kB")

    with runs.find_run("oldest").locked():
        assert main(["runs", "free", "oldest"]) == 1
    assert main(["runs", "free", "oldest"]) == 0
    assert not runs.find_run("oldest").resumable
    assert store.find("oldest").weights()
    assert main(["runs", "free", "oldest"]) == 1


@pytest.fixture
def refuse(monkeypatch):
    """As Windows does, refuse to replace a file of a kind, so many times in a row."""

    def refuse(suffix, times):
        replace, refused = Path.replace, []

        def refusing(source, target):
            if target.name.endswith(suffix) and target.exists() and len(refused) < times:
                refused.append(target)
                raise PermissionError(errno.EACCES, "Access is denied", str(target))
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", refusing)
        monkeypatch.setattr("seqstudio.core.paths._RETRY_SECONDS", (0, 0))
        return refused

    return refuse


@pytest.mark.parametrize(("suffix", "times"), [("run.json", 1), (".safetensors", 1000)])
def test_a_file_in_use_does_not_fail_a_finished_run(suffix, times, refuse, train, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    refused = refuse(suffix, times)
    assert train(Monitor(), steps=3).ending == "finished"
    assert refused
    assert runs.find_run("m").record.status == "finished"


def test_a_record_that_stays_in_use_loses_nothing(refuse, train):
    refuse("run.json", 3)
    trained = train(Monitor(), steps=3)
    assert trained.card.scores
    assert "Resume it" in trained.summary
    assert resume.resume(runs.find_run("m"), Monitor()).card.training.steps == 3
    assert runs.find_run("m").record.status == "finished"


def test_a_resume_that_is_refused_keeps_the_checkpoint(train, recorder, monkeypatch):
    train(stopping_at(recorder, 1))
    (runs.find_run("m").folder / runs.METRICS_FILE).unlink()  # As in a search, which has no curve.
    monkeypatch.setattr("seqstudio.training.learning.free_memory", lambda: 0)
    with pytest.raises(UserError, match="of memory"):
        resume.resume(runs.find_run("m"), Monitor())
    assert runs.find_run("m").resumable
