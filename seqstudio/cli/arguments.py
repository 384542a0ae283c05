"""The command line's grammar. It imports nothing heavy, so `--help` is instant."""

import argparse
from pathlib import Path

from seqstudio import __version__
from seqstudio.cli.run_arguments import add_cluster, add_run_actions

COMMANDS = (
    "generate",
    "caption",
    "translate",
    "forecast",
    "classify",
    "embed",
    "train",
    "tune",
    "evaluate",
    "runs",
    "models",
    "settings",
)
_TASKS = COMMANDS[:6]


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="seqstudio",
        usage="seqstudio [FILE]\n       seqstudio COMMAND ...",
        description="With no command, opens the window, with FILE in the panel that suits it.",
    )
    parser.add_argument("--version", action="version", version=f"SeqStudio {__version__}")
    commands = parser.add_subparsers(
        dest="command", metavar="COMMAND", required=True, prog="seqstudio"
    )

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    generate = command("generate", "continue a seed text")
    generate.add_argument("seed", metavar="SEED", help='the opening words; may be ""')
    _model(generate, "shakespeare")
    generate.add_argument("--length", type=int, metavar="N", help="tokens to add (default: 500)")
    generate.add_argument(
        "--examples", type=int, metavar="N", help="for a model of lines or poems (default: 1)"
    )
    generate.add_argument("--temperature", type=float, metavar="T", help="0 to 3 (default: 0.7)")
    generate.add_argument("--top-k", type=int, metavar="N", help="0 for all (default: 50)")
    generate.add_argument("--top-p", type=float, metavar="P", help="up to 1 (default: 0.98)")
    generate.add_argument(
        "--repetition", type=float, metavar="R", help="0 allows loops (default: 1)"
    )
    generate.add_argument("--stop", metavar="TEXT", help="end before this text")
    generate.add_argument("--random-seed", type=int, metavar="N", help="makes the text repeatable")
    generate.add_argument("--output", type=Path, metavar="FILE", help="a new file to write")

    caption = command("caption", "describe photos")
    caption.add_argument("photos", metavar="PHOTO_OR_FOLDER", nargs="+", type=Path)
    caption.add_argument(
        "--model", metavar="M", help="default: smolvlm once downloaded, or else vgg16-flickr8k"
    )
    caption.add_argument("--style", choices=("short", "detailed", "alt-text"), help="for smolvlm")
    caption.add_argument("--beam", type=int, metavar="N", help="for VGG models (default: 3)")
    caption.add_argument("--txt", action="store_true", help="also write a .txt beside each photo")
    caption.add_argument("--force", action="store_true", help="replace .txt files that exist")

    translate = command("translate", "translate text, a file or standard input")
    source = translate.add_mutually_exclusive_group()
    source.add_argument("text", metavar="TEXT", nargs="?")
    source.add_argument("--file", type=Path, metavar="F")
    _languages(translate)
    translate.add_argument("--model", metavar="M", help="default: one for the languages given")
    translate.add_argument("--beam", type=int, metavar="N", help="candidates kept (default: 4)")
    translate.add_argument("--output", type=Path, metavar="FILE", help="a new file to write")
    _encoding(translate)

    forecast = command("forecast", "forecast the series in a table")
    forecast.add_argument(
        "table", metavar="TABLE", type=Path, help="a file, or - for standard input"
    )
    _model(forecast, "auto")
    instead = forecast.add_mutually_exclusive_group()
    instead.add_argument(
        "--leaderboard", action="store_true", help="print each method's walk-forward error instead"
    )
    instead.add_argument(
        "--repaired", action="store_true", help="print the series as they were read instead"
    )
    forecast.add_argument("--output", type=Path, metavar="FILE", help="a new .csv or .xlsx file")
    add_cluster(forecast)
    _data_options(forecast)

    classify = command("classify", "label a text, or each row of a file")
    source = classify.add_mutually_exclusive_group()
    source.add_argument("text", metavar="TEXT", nargs="?")
    source.add_argument("--file", type=Path, metavar="F")
    _model(classify, "sentiment")
    classify.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="a new .csv or .xlsx, with the file's own columns",
    )
    _settings(classify, "how to read the file, such as text_column=NAME")

    _embed_options(command("embed", "find the words nearest to a word or an analogy"))

    _training_options(command("train", "train a model and add it to the library"), "it may train")
    tune = command("tune", "search for better settings, and train the best")
    _training_options(tune, "the whole search may take (default: 15)")
    tune.add_argument("--trials", type=int, metavar="N", help="default: 20")
    tune.add_argument("--method", choices=("bayesian", "random", "grid"), help="default: bayesian")
    tune.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY[=LOW:HIGH|=A,B]",
        help="a setting to search over (default: the four most telling)",
    )
    tune.add_argument(
        "--no-pruning", dest="pruning", action="store_false", help="finish every trial"
    )
    add_cluster(tune)

    evaluate = command("evaluate", "score a model on data")
    evaluate.add_argument("model", metavar="MODEL")
    evaluate.add_argument("data", metavar="DATA", nargs="+", type=Path)
    evaluate.add_argument(
        "--held-out", action="store_true", help="score only the test part of its training data"
    )
    evaluate.add_argument(
        "--gallery", type=Path, metavar="FILE", help="write the best and worst captions as HTML"
    )
    evaluate.add_argument(
        "--table", type=Path, metavar="FILE", help="write each translation to a .csv or .xlsx file"
    )
    _languages(evaluate)
    _data_options(evaluate)

    add_run_actions(command("runs", "list, resume, compare and export runs"), _set)
    _model_actions(command("models", "manage the model library"))
    settings = command("settings", "list what --set accepts for a task")
    settings.add_argument("task", metavar="TASK", choices=_TASKS, help=", ".join(_TASKS))
    return parser


def _training_options(train: argparse.ArgumentParser, bounded: str) -> None:
    train.add_argument("task", metavar="TASK", choices=_TASKS, help=", ".join(_TASKS))
    _new_model(train, bounded)
    train.add_argument("--preset", choices=("quick", "balanced", "thorough"), default="balanced")
    train.add_argument("--recipe", type=Path, metavar="FILE", help="settings as TOML")
    _languages(train)
    _data_options(train)


def _new_model(parser: argparse.ArgumentParser, bounded: str) -> None:
    parser.add_argument("data", metavar="DATA", nargs="+", type=Path)
    parser.add_argument("--name", required=True, help="the new model's name")
    parser.add_argument("--minutes", type=float, metavar="M", help=f"the longest {bounded}")


def _embed_options(embed: argparse.ArgumentParser) -> None:
    embed.add_argument("words", metavar="WORD", nargs="*")
    embed.add_argument("--minus", metavar="WORD", action="append", default=[], help="subtract it")
    embed.add_argument("--top", type=int, metavar="N", default=10, help="default: %(default)s")
    embed.add_argument(
        "--model",
        metavar="M",
        default="vgg16-flickr8k",
        help="a model, or a GloVe or word2vec file",
    )
    instead = embed.add_mutually_exclusive_group()
    instead.add_argument("--compare", metavar="TEXT", help="print its similarity to the words")
    for option, what, summary in (
        ("--score", "FILE", "score on analogies, or on rated word pairs"),
        ("--export", "FILE", "write the vectors as word2vec text"),
        ("--projector", "FOLDER", "write them for TensorBoard's projector"),
    ):
        instead.add_argument(option, type=Path, metavar=what, help=summary)
    _settings(embed, "member=NAME picks a file in a zip")


def _model(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--model", metavar="M", default=default, help="default: %(default)s")


def _languages(parser: argparse.ArgumentParser) -> None:
    for option, side, example in (("--from", "source", "de"), ("--to", "target", "en")):
        parser.add_argument(
            option, dest=f"{side}_language", metavar="LANGUAGE", help=f"a code such as {example}"
        )


def _encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", help="the text encoding (default: detected)")


def _set(parser: argparse.ArgumentParser, summary: str) -> None:
    parser.add_argument(
        "--set", action="append", default=[], type=_assignment, metavar="KEY=VALUE", help=summary
    )


def _settings(parser: argparse.ArgumentParser, summary: str) -> None:
    _set(parser, summary)
    _encoding(parser)


def _data_options(parser: argparse.ArgumentParser) -> None:
    _settings(parser, "any setting that `seqstudio settings TASK` lists")
    tables = parser.add_argument_group("tables")
    tables.add_argument("--horizon", type=int, metavar="H", help="steps ahead (default: by step)")
    tables.add_argument("--column", metavar="C", help="the values (default: every number column)")
    tables.add_argument("--time", metavar="C", help="the column of times (default: detected)")
    tables.add_argument("--id", metavar="C", help="the column that tells series apart")
    tables.add_argument(
        "--covariates",
        metavar="C,...",
        help="columns that help, 'all' or 'none' (default: those filled in for future rows)",
    )
    tables.add_argument("--holidays", metavar="COUNTRY", help="a name, or a code such as DE")
    tables.add_argument("--start", metavar="DATE", help="leave out earlier history")


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key.strip().replace("-", "_"), value.strip()


def _model_actions(models: argparse.ArgumentParser) -> None:
    actions = models.add_subparsers(dest="action", metavar="ACTION", required=True)
    actions.add_parser("list", help="list all models and methods")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        parser = actions.add_parser(name, help=summary)
        parser.add_argument("model", metavar="M")
        return parser

    action("show", "print a model's card as JSON")
    action("download", "fetch what a model needs, for use with no network")
    action("remove", "delete a model")
    update = action("update", "go on from a model with new data, as a new model")
    _new_model(update, "it may train")
    update.add_argument(
        "--dry-run", action="store_true", help="show the data as it was read, and do not train"
    )
    _settings(update, "any setting that `seqstudio settings TASK` lists")
    actions.add_parser("disk", help="list what else takes up disk space")
    action("rename", "rename a model").add_argument("name", metavar="NEW_NAME")
    export = action("export", "write a model to one .seqmodel file")
    export.add_argument("file", metavar="FILE", type=Path)
    export.add_argument("--force", action="store_true", help="replace FILE if it exists")
    export.add_argument(
        "--include-data",
        action="store_true",
        help="agree to export the words, names or features of your data that the model needs",
    )
    importing = actions.add_parser(
        "import", help="add a .seqmodel or .argosmodel file, or a CTranslate2 folder"
    )
    importing.add_argument("file", metavar="FILE", type=Path)
    importing.add_argument("--name", help="default: the name it was exported with")
    _languages(importing)
