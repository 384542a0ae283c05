"""What every task promises, checked the same way on each."""

import importlib
import math
import subprocess
import sys
from pkgutil import resolve_name

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Notice, Point, Scored
from seqstudio.models import naming, store
from seqstudio.models.registry import all_tasks, declared_models, find_model
from seqstudio.training import loop
from seqstudio.training.evaluation import evaluate
from seqstudio.training.recipes import Recipe
from seqstudio.training.sharing import export_model, import_model
from seqstudio.training.task import NetworkTask, trainable_tasks
from seqstudio.training.trainer import train
from seqstudio.ui.page import UsePage

NETWORK_TASKS = [task for task in all_tasks() if isinstance(task, NetworkTask)]


def name_of(task):
    return task.name


@pytest.fixture(params=trainable_tasks(), ids=name_of)
def task(request):
    return request.param


@pytest.fixture
def sample(task, tmp_path, request):
    paths = task.write_sample(tmp_path)
    if task.name == "caption":
        request.getfixturevalue("vgg_weights")
        paths[1].write_text("".join(paths[1].read_text().splitlines(keepends=True)[::6]))
    return paths


@pytest.mark.parametrize("task", all_tasks(), ids=name_of)
def test_what_a_task_declares_is_there(task):
    command = importlib.import_module(task.command)
    assert callable(command.add_arguments)
    assert callable(command.run)
    assert issubclass(resolve_name(task.page), UsePage)
    assert find_model(task.starter).name == task.starter
    assert {spec.task for spec in task.models} <= {task.name, ""}
    fields = task.read_options_type.model_fields
    assert all(option.setting in fields for option in task.shorthands)


def test_ready_models_have_names_of_their_own():
    names = [each.name for each in (*declared_models(), *store.all_models())]
    assert len(names) == len(set(names))


def test_declaring_every_task_imports_nothing_heavy():
    heavy = {"numpy", "pandas", "pyarrow", "PIL", "onnxruntime", "ctranslate2", "tensorflow"}
    code = "import sys, seqstudio.models.registry as r; r.all_tasks(); print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


@pytest.mark.parametrize("task", NETWORK_TASKS, ids=name_of)
def test_a_model_scores_the_same_in_keras_when_served_and_after_an_export(
    task, sample, tiny, tmp_path, monitor, monkeypatch
):
    monkeypatch.setattr(loop, "FIRST_SCORE_SECONDS", 0)
    trained = train(task, sample, "mine", Recipe(task.name, tiny(task.name)), monitor)
    losses = [point.loss for point in monitor.of(Point) if point.curve == "validation"]
    assert min(losses) < losses[0]
    assert task.describe_scores(monitor.of(Scored)[0].scores)
    assert all(math.isfinite(trained.card.scores[metric.key]) for metric in task.metrics)
    suffixes = {file.suffix for file in store.find("mine").folder.iterdir()}
    assert suffixes == {".json", ".safetensors"}

    again = evaluate("mine", sample, {}, Monitor(), held_out=True).scores
    assert {metric.key for metric in task.metrics} <= again.keys()
    numbers = {key: value for key, value in again.items() if not isinstance(value, str)}
    assert numbers == pytest.approx({key: trained.card.scores[key] for key in numbers}, rel=1e-3)
    with pytest.raises(UserError, match="random_seed=0"):
        evaluate("mine", sample, {"random_seed": "1"}, Monitor(), held_out=True)

    evaluate("mine", sample, {}, monitor)
    assert any("“mine” has seen" in notice.text for notice in monitor.of(Notice))

    settings = task.settings_of(store.find("mine"))
    test = task.split(task.read(sample, settings, Monitor()), settings, Monitor()).test
    before = find_model("mine").load(Monitor()).evaluate(test, Monitor()).scores
    export_model("mine", tmp_path / "mine.seqmodel", Monitor())
    store.remove("mine")
    assert import_model(tmp_path / "mine.seqmodel", str, Monitor()) == "mine"
    assert not (store.find("mine").folder / store.IDS_FILE).exists()
    assert find_model("mine").load(Monitor()).evaluate(test, Monitor()).scores == before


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
