import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Partial, Phase
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.forecast.results import ForecastRequest
from seqstudio.training import resume, runs, search
from seqstudio.training.recipes import Recipe
from seqstudio.training.studies import RepeatPlan, SearchPlan, Study, Trial, parse_ranges

EMBED, FORECAST = get_task("embed"), get_task("forecast")
QUICK = Recipe("embed", {"minutes": 0, "epochs": 3, "dimensions": 8, "learning_rate": 0.002})
RATES = {"learning_rate": "0.002,0.05,0.0001,0.01"}


@pytest.fixture
def text(tmp_path):
    return EMBED.write_sample(tmp_path)


@pytest.fixture
def inline(monkeypatch):
    """As in the worker that runs a whole search, the trials start no workers of their own."""
    monkeypatch.setattr("seqstudio.core.executor.in_worker", lambda: True)


def outcomes(name):
    return [(t.values, t.state, t.loss) for t in Study.of(runs.find_run(name)).trials]


def test_a_search_beats_a_poor_recipe_tests_once_and_resumes(inline, text, monitor, recorder):
    plan = SearchPlan(trials=8, minutes=0, pruning=False)
    vary = {"learning_rate": "0.001:0.1", "dimensions": ""}
    tuned = search.tune(EMBED, text, "whole", QUICK, plan, vary, monitor)
    study = Study.of(runs.find_run("whole"))
    assert study.trials[0].values == {"learning_rate": 0.002, "dimensions": 8}
    ended = [event.value for event in monitor.of(Partial)]
    assert ended == [search.EndedTrial(n, trial) for n, trial in enumerate(study.trials, start=1)]
    assert study.best.loss < 0.9 * study.trials[0].loss
    assert not any(trial.scores for trial in study.trials)
    assert tuned.card.training.validation_loss == pytest.approx(study.best.loss)
    assert tuned.card.scores["context_accuracy"] > 0.5
    assert sum(map(len, study.losses_by("learning_rate").values())) == 8

    def stop_in_the_fourth(job, event):
        if event == Phase("Trial 4 of 8: training"):
            job.stop()

    with pytest.raises(Cancelled):
        search.tune(EMBED, text, "parted", QUICK, plan, vary, recorder(stop_in_the_fourth))
    assert [state for _, state, _ in outcomes("parted")] == ["done"] * 3 + ["running"]
    assert resume.resume(runs.find_run("parted"), Monitor()).name == "parted"
    assert outcomes("parted") == outcomes("whole")


def test_hopeless_trials_are_pruned_and_the_budget_ends_a_search(inline, sales, monitor):
    recipe = Recipe("forecast", {"network": "linear", "minutes": 0, "steps": 60})
    rates = {"learning_rate": "0.004,0.006,0.007,1e-7,1e-8"}
    search.tune(
        FORECAST, [sales], "m", recipe, SearchPlan(method="grid", minutes=0), rates, monitor
    )
    trials = Study.of(runs.find_run("m")).trials
    hopeless = [trial for trial in trials[4:] if trial.values["learning_rate"] < 1e-6]
    assert len(trials) == 6
    assert hopeless
    assert all(trial.state == "pruned" and len(trial.stages) < 5 for trial in hopeless)
    search.tune(FORECAST, [sales], "brief", recipe, SearchPlan(minutes=1e-6), {}, monitor)
    assert len(outcomes("brief")) == 1


@pytest.mark.parametrize(
    ("done", "stages", "pruned"),
    [
        (4, [9, 9, 2.6], True),
        (4, [9, 9, 2.4], False),
        (3, [9, 9, 9], False),
        (4, [9, 9], False),
        (4, [9] * 8, True),
        (4, [9] * 9, False),
    ],
)
def test_a_trial_is_pruned_above_the_median_in_the_middle_of_its_schedule(done, stages, pruned):
    trials = [Trial(values={}, state="done", loss=n, stages=[n] * 10) for n in range(1, done + 1)]
    trials.append(Trial(values={}, state="pruned", loss=50, stages=[50] * 3))
    assert Study(plan=SearchPlan(), settings={}, trials=trials).pruner()(stages) == pruned
    assert not Study(plan=SearchPlan(pruning=False), settings={}, trials=trials).pruner()(stages)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"test_share": ""}, "cannot vary “test_share”"),
        ({"learning_rate": "0.1:0.01"}, "LOW:HIGH"),
        ({"dimensions": "8,big"}, "cannot be 'big'"),
    ],
)
def test_bad_ranges_are_refused_before_any_run(text, monitor, vary, message):
    with pytest.raises(UserError, match=message):
        search.tune(EMBED, text, "m", QUICK, SearchPlan(), vary, monitor)
    assert not runs.all_runs()


@given(
    st.sampled_from(["translate", "forecast", "classify", "caption", "embed"]),
    st.sampled_from(["random", "grid"]),
    st.integers(0, 99),
)
def test_whatever_a_search_draws_is_a_valid_setting(name, method, seed):
    task = get_task(name)
    extra = {"dropout": 0.1} if name == "translate" else {}
    settings = task.settings_type(random_seed=seed, **extra).model_dump()
    spans = parse_ranges(task, settings, dict.fromkeys(task.tunable(settings)[:6], ""))
    study = Study(plan=SearchPlan(method=method), settings=settings, ranges=spans)
    for _ in range(3):
        study.trials.append(Trial(values=study.next_values()))
        assert task.settings_type.parse(settings | study.trials[-1].values)
    assert Study.model_validate_json(study.model_dump_json()) == study


def test_repeats_vary_with_the_seed_and_save_no_model(inline, text, monitor):
    done = search.repeat(EMBED, text, "r", QUICK, RepeatPlan(trials=3), monitor)
    study = Study.of(runs.find_run("r"))
    assert done.card is None
    assert len({trial.loss for trial in study.done}) == 3
    middle = sorted(trial.scores["context_accuracy"] for trial in study.done)[1]
    assert runs.find_run("r").record.scores == {"context_accuracy": middle}


def test_commands_leave_tensorflow_and_optuna_to_their_workers(sales, tmp_path):
    recipe = ["--set=network=linear", "--set=minutes=0", "--set=steps=4"]
    commands = [
        ["tune", "forecast", str(sales), "--name=m", "--trials=2", *recipe],
        ["runs", "repeat", "m", "--seeds=2"],
        ["runs", "again", "m"],
        ["runs", "export", "m", str(tmp_path / "board"), "--tensorboard"],
    ]
    script = f"""
import sys
from seqstudio.__main__ import main
assert not any(map(main, {commands!r}))
print(sorted(sys.modules.keys() & {{"tensorflow", "keras", "optuna"}}))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert done.stdout.splitlines()[-1:] == ["[]"], done.stderr
    assert "Trial 2: random_seed=1: done, validation loss" in done.stderr


def contents(part):
    if hasattr(part, "series"):
        [series] = part.series
        return set(range(series.scored_from or 0, len(series.values)))
    if hasattr(part, "examples") and not hasattr(part, "text"):
        return {example.identity for example in part.examples}
    return set(part.pairs if hasattr(part, "pairs") else part.text.split())


@pytest.mark.parametrize("name", ["generate", "translate", "forecast", "classify"])
def test_folds_share_a_test_part_and_never_validate_on_what_they_train_on(name, tmp_path, write):
    task, monitor = get_task(name), Monitor()
    numbers = write("n.txt", " ".join(f"{n:04}" for n in range(1000)) + " ")
    paths = [numbers] if name == "generate" else task.write_sample(tmp_path)
    data, splits = task.read(paths, task.settings_type(), monitor), []
    data = data.only(data.series[:1]) if name == "forecast" else data
    for fold in range(3):
        settings = task.resolve_settings(data, task.settings_type(folds=3, fold=fold), monitor)
        split = task.split(data, settings, monitor)
        splits.append([contents(part) for part in (split.train, split.validation, split.test)])
    for train, validation, test in splits:
        assert validation
        assert not train & validation
        assert not (train | validation) & test
        assert test == splits[0][2]
    assert len(set.union(*(each[1] for each in splits))) == sum(len(each[1]) for each in splits)


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler on loopback, and two worker processes that each have a library of their own."""
    from distributed import Client, LocalCluster

    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, host="127.0.0.1", **quiet) as local, Client(local) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        workers = []
        for _ in range(2):
            own = tmp_path_factory.mktemp("worker")
            workers.append(
                subprocess.Popen(command, cwd=own, env=os.environ | {"SEQSTUDIO_HOME": str(own)})
            )
        try:
            client.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers, client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_gives_the_local_results_and_survives_losing_a_worker(
    cluster, text, write, recorder, monitor
):
    address, workers, client = cluster
    rows = [f"s{n},{2000 + t},{50 + n + t * t % 7}" for n in range(150) for t in range(20)]
    table = FORECAST.read(
        [write("many.csv", "\n".join(["id,year,y", *rows]))], FORECAST.read_options_type(), monitor
    )
    method = open_model("drift", get_task("forecast"), monitor)
    here, there = (
        method.predict(ForecastRequest(table, cluster=a), monitor) for a in ("", address)
    )
    assert Phase("Forecasting on the cluster") in monitor.events
    assert [each.series for each in there] == list(table.series)
    assert [each.backtest.errors for each in there] == [each.backtest.errors for each in here]
    np.testing.assert_array_equal([each.bands for each in there], [each.bands for each in here])

    plan = SearchPlan(method="grid", minutes=0, pruning=False)
    search.tune(EMBED, text, "here", QUICK, plan, RATES, Monitor())

    def lose_a_busy_worker(_job, event):
        if event == Phase("Trial 1 of 20: running"):
            text[0].unlink()  # The workers must have been sent it.
            while not all(client.processing().values()):
                pass
            workers[0].kill()

    search.tune(EMBED, text, "there", QUICK, plan, RATES, recorder(lose_a_busy_worker), address)
    assert len(client.nthreads()) == 1
    assert outcomes("there") == outcomes("here")
