import json
import math
import os
import threading
from functools import partial

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Phase, Point
from seqstudio.models import naming, store
from seqstudio.models.registry import get_task
from seqstudio.training import trainer
from seqstudio.training.loop import LossEvaluator
from seqstudio.training.recipes import Recipe, read_recipe
from seqstudio.training.runs import find_run


def checks(monitor):
    return [point for point in monitor.of(Point) if point.curve == "validation"]


def stored_validation_loss(data, monitor):
    stored, task = store.find("m"), get_task("generate")
    settings = task.settings_of(stored)
    model = task.build_model(settings, stored.assets())
    model.network.load_state_dict(stored.weights())
    split = task.split(task.read([data], settings, monitor), settings, monitor)
    loss, items = LossEvaluator(model.network).total(
        model.data_loaders(split, monitor).validation(), monitor
    )
    return loss / items


def test_a_run_is_recorded_and_its_recipe_repeats_it(train, poem, home, monitor, recorder):
    train(monitor, steps=60)
    assert sum(point.epoch <= 1 for point in checks(monitor)) >= 3
    assert checks(monitor)[-1].loss < 0.8 * checks(monitor)[0].loss
    [run] = (home / "runs").iterdir()
    assert json.loads((run / "run.json").read_text())["status"] == "finished"
    assert len((run / "metrics.jsonl").read_text().splitlines()) == len(monitor.of(Point))

    recipe = read_recipe(run / "recipe.toml", "generate")
    trainer.train(get_task("generate"), [poem], "again", recipe, recorder())
    first, second = (store.find(name).weights() for name in ("m", "again"))
    assert all(first[key] == pytest.approx(second[key], abs=1e-5) for key in first)


def test_overfitting_ends_early_with_the_best_weights(train, write, monitor):
    # The held-out end runs backwards, so learning the start can only hurt it.
    data = write("turn.txt", "abcdefg " * 85 + "gfedcba " * 15)
    trained = train(monitor, data=data, steps=5000, learning_rate=0.02)
    lowest = min(point.loss for point in checks(monitor))
    assert trained.card.training.ending == "converged"
    assert checks(monitor)[-1].loss > lowest + 0.1
    assert stored_validation_loss(data, monitor) == pytest.approx(lowest, rel=1e-4)


def test_stop_keeps_the_best_weights(train, poem, recorder):
    def stop_later(job, event):
        if isinstance(event, Point) and event.step >= 20:
            job.stop()

    monitor = recorder(stop_later)
    trained = train(monitor, steps=10**6)
    assert (trained.card.training.ending, trained.card.scores) == ("stopped", {})
    lowest = min(point.loss for point in checks(monitor))
    assert stored_validation_loss(poem, recorder()) == pytest.approx(lowest, rel=1e-4)


@pytest.mark.parametrize(
    "phase",
    [
        "Reading the text",
        "Building the vocabulary",
        "Turning text into tokens",
        "Compiling the network",
    ],
)
def test_stop_answers_before_training_and_frees_the_name(train, recorder, phase):
    monitor = recorder(lambda job, event: event == Phase(phase) and job.stop())
    with pytest.raises(Cancelled):
        train(monitor)
    assert monitor.of(Phase)[-1] == Phase(phase)
    naming.check_name("m")


def test_a_loss_that_blows_up_ends_the_run_with_the_reason(train, monitor):
    wild = {"optimizer": "sgd", "learning_rate": 100, "clip_norm": 0, "warmup_steps": 0, "l2": 1}
    with pytest.raises(UserError, match=r"NaN.*Lower the learning rate"):
        train(monitor, architecture="rnn", **wild)
    assert all(math.isfinite(point.loss) for point in monitor.of(Point))


@pytest.mark.parametrize(
    "settings",
    [
        {
            "optimizer": "adam",
            "schedule": "cosine",
            "tokens": "word",
            "architecture": "gru",
            "layers": 2,
        },
        {"optimizer": "rmsprop", "schedule": "constant", "l1": 1e-5, "average_weights": False},
    ],
)
def test_the_other_options_learn_too(train, monitor, settings):
    train(monitor, steps=0, epochs=5, **settings)
    assert checks(monitor)[-1].epoch == 5
    assert checks(monitor)[-1].loss < 0.9 * checks(monitor)[0].loss


def test_refusals_come_before_any_work(train, monitor):
    with pytest.raises(UserError, match="already exists"):
        train(monitor, name="shakespeare")
    with pytest.raises(UserError, match="GB of memory"):
        train(monitor, width=4096, layers=8, batch_size=4096, context=2048)
    assert monitor.events == []


def test_a_bug_while_scoring_does_not_cost_the_model(train, monitor, monkeypatch):
    monkeypatch.setattr("seqstudio.tasks.generate.inference.text_scores", lambda *_: 1 / 0)
    monkeypatch.setattr("seqstudio.training.loop.FIRST_SCORE_SECONDS", math.inf)
    assert "could not be scored. SeqStudio hit a bug" in train(monitor, steps=3).summary
    assert store.find("m").card().training.steps == 3


@pytest.fixture
def work(poem, tiny):
    recipe = Recipe("generate", tiny("generate", steps=10**6, early_stopping=False))
    return partial(trainer.train, get_task("generate"), [poem], "m", recipe)


def stopping_in(phase, recorder):
    return recorder(lambda job, event: event == Phase(phase) and job.stop())


@pytest.mark.workers
def test_a_stop_during_compilation_is_recorded_as_a_stop(work, recorder):
    def never_compiles(monitor):
        from seqstudio.training.loop import TrainStep

        TrainStep.train = lambda *_: (monitor.report(Phase("Stuck")), threading.Event().wait())
        return work(monitor)

    with pytest.raises(Cancelled):
        trainer.run_training(never_compiles, stopping_in("Stuck", recorder))
    assert find_run("m").record.status == "stopped"
    naming.check_name("m")


@pytest.mark.workers
def test_a_worker_that_is_killed_for_a_stop_leaves_a_stopped_run(work, recorder):
    def never_starts(monitor):
        from seqstudio.training import learning

        learning.start_tensorflow = lambda _: (monitor.phase("Stuck"), threading.Event().wait())
        return work(monitor)

    with pytest.raises(Cancelled):
        trainer.run_training(never_starts, stopping_in("Stuck", recorder))
    assert (find_run("m").record.status, find_run("m").resumable) == ("stopped", True)


@pytest.mark.workers
def test_a_stop_while_validation_compiles_keeps_what_was_learned(work, recorder, monkeypatch):
    def never_validates(monitor):
        from seqstudio.training.loop import LossEvaluator

        LossEvaluator.total = lambda *_: (monitor.report(Phase("Stuck")), threading.Event().wait())
        return work(monitor)

    monkeypatch.setattr("seqstudio.core.executor._KILL_SECONDS", 600)
    result = trainer.run_training(never_validates, stopping_in("Stuck", recorder))
    assert (result.ending, find_run("m").resumable) == ("stopped", True)
    assert result.card.training.steps > 0 and store.find("m").weights()


@pytest.mark.workers
def test_a_model_is_kept_if_its_worker_dies_while_preparing_it_for_use(poem, tiny, monitor):
    def dies_afterwards(monitor):
        trainer.load = lambda *_: os._exit(1)
        recipe = Recipe("generate", tiny("generate", steps=2))
        return trainer.train(get_task("generate"), [poem], "m", recipe, monitor)

    assert trainer.run_training(dies_afterwards, monitor).ending == "finished"
    assert monitor.of(Phase)[-1] == Phase("Preparing the model for use")
    assert store.find("m").card().scores
