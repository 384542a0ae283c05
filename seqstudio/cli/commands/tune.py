"""`seqstudio tune`"""

from argparse import ArgumentParser, Namespace

from seqstudio.cli.commands.train import add_training_options, print_result, recipe_of
from seqstudio.cli.options import add_cluster, cluster_of, given
from seqstudio.cli.terminal import Terminal
from seqstudio.core.wording import figure
from seqstudio.training import search
from seqstudio.training.studies import SearchPlan, Study, Trial
from seqstudio.training.task import get_trainable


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
    plan = SearchPlan.parse(given(options, *SearchPlan.model_fields))
    vary = {
        key.replace("-", "_"): text for key, _, text in (v.partition("=") for v in options.vary)
    }
    arguments = options.data, options.name, recipe_of(options), plan, vary
    follow_trials(terminal)
    tuned = search.tune(
        get_trainable(options.task), *arguments, terminal.monitor, cluster_of(options)
    )
    return print_result(tuned, terminal)


def follow_trials(terminal: Terminal) -> None:
    told: set[int] = set()

    def tell(study: object) -> None:
        for number, trial in enumerate(study.trials if isinstance(study, Study) else (), start=1):
            if trial.state != "running" and number not in told:
                told.add(number)
                terminal.say(f"Trial {number}: {_in_words(trial)}")

    terminal.on_partial = tell


def _in_words(trial: Trial) -> str:
    values = ", ".join(f"{key}={value}" for key, value in trial.values.items())
    result = trial.message if trial.loss is None else f"validation loss {figure(trial.loss)}"
    return f"{values}: {trial.state}, {result}"
