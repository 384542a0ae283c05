"""What every task promises, checked the same way on each."""

import math

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Point, Sample, Scored
from seqstudio.models import naming, store
from seqstudio.models.registry import get_task, task_names
from seqstudio.tasks import models
from seqstudio.training import evaluation, loop
from seqstudio.training.recipes import Recipe
from seqstudio.training.sharing import export_model, import_model
from seqstudio.training.task import NetworkTask
from seqstudio.training.trainer import train

NETWORK_TASKS = [task for task in map(get_task, task_names()) if isinstance(task, NetworkTask)]


@pytest.fixture(params=task_names())
def task(request):
    return get_task(request.param)


@pytest.fixture
def sample(task, tmp_path, request):
    paths = task.write_sample(tmp_path)
    if task.name == "caption":
        request.getfixturevalue("vgg_weights")
        paths[1].write_text("".join(paths[1].read_text().splitlines(keepends=True)[::6]))
    return paths


@pytest.mark.parametrize("task", NETWORK_TASKS, ids=lambda task: task.name)
def test_train_save_reload_and_import_give_the_same_output(
    task, sample, tiny, tmp_path, monitor, monkeypatch
):
    monkeypatch.setattr(loop, "FIRST_SCORE_SECONDS", 0)
    trained = train(task, sample, "mine", Recipe(task.name, tiny(task.name)), monitor)
    losses = [point.loss for point in monitor.of(Point) if point.curve == "validation"]
    assert min(losses) < losses[0]
    assert task.describe_scores(monitor.of(Scored)[0].scores)
    assert all(math.isfinite(trained.card.scores[metric.key]) for metric in task.metrics)
    assert {file.suffix for file in store.find("mine").folder.iterdir()} == {
        ".json",
        ".safetensors",
    }

    again = evaluation.evaluate("mine", sample, {}, Monitor(), held_out=True).scores
    assert {metric.key for metric in task.metrics} <= again.keys()
    assert again == pytest.approx({key: trained.card.scores[key] for key in again})
    with pytest.raises(UserError, match="random_seed=0"):
        evaluation.evaluate("mine", sample, {"random_seed": "1"}, Monitor(), held_out=True)

    export_model("mine", tmp_path / "mine.seqmodel", Monitor())
    store.remove("mine")
    assert import_model(tmp_path / "mine.seqmodel", str, Monitor()) == "mine"
    model = models.load(store.find("mine"), Monitor())
    split = task.split(task.read(sample, model.settings, Monitor()), model.settings, Monitor())
    assert model.data_loaders(split, Monitor()).sample(Monitor()) == monitor.of(Sample)[-1].text


def test_presets_are_valid_and_every_setting_has_help(task):
    minutes = [task.settings_type.parse(each.values).minutes for each in task.presets.values()]
    assert minutes == sorted(minutes)
    assert all(f.title and f.description for f in task.settings_type.model_fields.values())


@pytest.mark.parametrize("content", [None, b"", b"\x89PNG\r\n\x1a\n" + bytes(50), b"Hi\tHallo\n"])
def test_missing_empty_wrong_and_scant_data_are_refused(task, write, tmp_path, monitor, content):
    file = tmp_path / "data.txt" if content is None else write("data.txt", content)
    with pytest.raises(UserError):
        train(task, [file], "mine", Recipe(task.name), monitor)
    naming.check_name("mine")
