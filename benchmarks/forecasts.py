"""Each forecasting method's walk-forward error beside seasonal naive's on the same windows.

python benchmarks/forecasts.py --data FOLDER
"""

from dataclasses import replace

from harness import data_folder, print_header, print_row, scratch_library

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.registry import get_task

MOST_WINDOWS = 6
METHODS = ("auto", "ets", "theta", "lstm")
TABLES = {
    "airline-passengers": "",
    "monthly-car-sales": "",
    "daily-min-temperatures": "",
    "household-power-days": "Global_active_power",
    "prophet-peyton-manning": "",
}


def main() -> None:
    data, task, monitor = data_folder(__doc__), get_task("forecast"), Monitor()
    print_header("Table", "Windows", "seasonal-naive", *METHODS)
    for name, column in TABLES.items():
        path = data / "forecasting" / f"{name}.csv"
        table = task.read([path], task.reading_type(column=column), monitor)
        # The LSTM's own test part, so that every method is scored on the same windows.
        test = task.split(table, task.settings_type(), monitor).test
        reach = MOST_WINDOWS * table.calendar.usual_horizon
        latest = [
            replace(s, scored_from=max(s.scored_from, len(s.values) - reach)) for s in test.series
        ]
        test = test.only(latest)
        scores = [task.method(method).evaluate(test, monitor) for method in METHODS]
        assert len({each["seasonal_naive_mase"] for each in scores}) == 1
        cells = (f"{each['mase']:.2f} ({each['coverage80']:.0%})" for each in scores)
        windows = f"{scores[0]['windows']} × {scores[0]['horizon']}"
        print_row([name, windows, f"{scores[0]['seasonal_naive_mase']:.2f}", *cells])


if __name__ == "__main__":
    with scratch_library():
        main()
