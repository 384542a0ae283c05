"""The trained forecasters on the tables that tutorials use, each scored on its test part.

python benchmarks/forecast_networks.py --data FOLDER
"""

from dataclasses import replace
from pathlib import Path

from harness import data_folder, print_header, print_row, scratch_library

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import Table
from seqstudio.models.registry import get_task
from seqstudio.tasks.forecast.methods import TrainedOnTheSpot, ready_method
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

TASK = get_task("forecast")
NAMES = [spec.name for spec in TASK.models]
NETWORKS = [name for name in NAMES if isinstance(ready_method(name), TrainedOnTheSpot)]
TABLES = {
    "airline-passengers": "",
    "daily-min-temperatures": "",
    "household-power-days": "Global_active_power",
}


def test_part(path: Path, **options: object) -> Table:
    table = TASK.read([path], TASK.read_options_type(**options), Monitor())
    return TASK.split(table, TASK.settings_type(), Monitor()).test


def trained(path: Path, name: str, **settings: object) -> dict[str, float]:
    """As the Train page does it, with the default preset."""
    recipe = Recipe("forecast", {**TASK.presets["balanced"].values, **settings})
    return train(TASK, [path], name, recipe, Monitor()).card.scores


def three_tables(folder: Path) -> None:
    paths = {folder / f"{name}.csv": column for name, column in TABLES.items()}
    tests = [test_part(path, column=column) for path, column in paths.items()]
    print_header("MASE", *TABLES)
    saved = (trained(path, path.stem, column=column) for path, column in paths.items())
    print_row(["The Train page's LSTM", *(f"{scores['mase']:.2f}" for scores in saved)])
    for name in ("seasonal-naive", "naive", "auto", *NETWORKS):
        scores = (ready_method(name).evaluate(test, Monitor()).scores for test in tests)
        print_row([f"`{name}`", *(f"{each['mase']:.2f}" for each in scores)])


def car_sales(folder: Path) -> None:
    table = test_part(folder / "monthly-car-sales.csv", horizon=1)
    last_year = table.only([replace(s, scored_from=len(s.values) - 12) for s in table.series])
    print_header("Car sales, one step at a time", "RMSE")
    for name in ("seasonal-naive", "sarima", "cnn", "lstm", "chronos-2", "auto"):
        print_row(
            [
                f"`{name}`",
                f"{ready_method(name).evaluate(last_year, Monitor()).scores['rmse']:,.0f}",
            ]
        )


def jena(folder: Path) -> None:
    print_header("Jena, MAE in °C", "Persistence", "LSTM, temperature alone", "LSTM, all variables")
    file, options = folder / "jena-10min-jan2009.csv", {"column": "T (degC)", "horizon": 6}
    alone, every = (trained(file, name, covariates=name, **options) for name in ("none", "all"))
    errors = (alone["naive_mae"], alone["mae"], every["mae"])
    print_row(["The next hour", *(f"{error:.2f}" for error in errors)])


if __name__ == "__main__":
    with scratch_library():
        tables = data_folder(__doc__) / "forecasting"
        for part in (three_tables, car_sales, jena):
            part(tables)
