"""The command `seqstudio tune`: search for better settings, and train the best."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial

from seqstudio.cli.commands.train import add_training_options, print_result, recipe_of
from seqstudio.cli.options import add_cluster, cluster_of, given
from seqstudio.cli.terminal import Terminal
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import figure
from seqstudio.training import search
from seqstudio.training.studies import SearchPlan, Trial
from seqstudio.training.task import get_trainable
from seqstudio.training.trainer import RunResult, run_training


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_training_options(parser, "the whole search may take (default: 15)")
    parser.add_argument("--trials", type=int, metavar="N", help="default: 20")
    parser.add_argument(
        "--method", choices=("bayesian", "random", "grid"), help="default: bayesian"
    )
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY[=LOW:HIGH|=A,B]",
        help="a setting to search over (default: the four most telling)",
    )
    parser.add_argument(
        "--no-pruning", dest="pruning", action="store_false", help="finish every trial"
    )
    add_cluster(parser)


def run(options: Namespace, terminal: Terminal) -> int:
    """Run the search."""
    plan = SearchPlan.parse(given(options, *SearchPlan.model_fields))
    vary = {
        key.replace("-", "_"): text for key, _, text in (v.partition("=") for v in options.vary)
    }
    arguments = get_trainable(options.task), options.data, options.name, recipe_of(options)
    work = partial(search.tune, *arguments, plan, vary, cluster=cluster_of(options))
    return run_with_trials(work, terminal)


def run_with_trials(work: Callable[[Monitor], RunResult], terminal: Terminal) -> int:
    """Do a run's work in a worker. Print each trial as it ends, and then the result."""

    def show(ended: object) -> None:
        if isinstance(ended, search.EndedTrial):
            terminal.say(f"Trial {ended.number}: {_describe(ended.trial)}")

    terminal.on_partial = show
    return print_result(run_training(work, terminal.monitor), terminal)


def _describe(trial: Trial) -> str:
    values = ", ".join(f"{key}={value}" for key, value in trial.values.items())
    result = trial.message if trial.loss is None else f"validation loss {figure(trial.loss)}"
    return f"{values}: {trial.state}, {result}"
