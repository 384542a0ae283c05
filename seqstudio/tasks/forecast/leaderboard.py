"""Methods side by side, on the same past windows."""

from collections.abc import Iterator

from seqstudio.data.tables.series import Series
from seqstudio.models.pinned import CHRONOS
from seqstudio.tasks.forecast.forecaster import Bench, Forecaster
from seqstudio.tasks.forecast.methods import untrained_method
from seqstudio.tasks.forecast.results import Standing

# The quickest first, since rows are shown as they come.
_QUICK = (
    *("naive", "seasonal-naive", "drift", "moving-average"),
    *("ets", "theta", "ces", "mstl", "classical", "chronos-2", "auto"),
)
_SLOW = ("sarima",)
_NEED_CHRONOS = ("chronos-2", "auto")


def leaderboard(
    bench: Bench, series: Series, name: str, method: Forecaster, slow: bool
) -> Iterator[Standing]:
    """`method` and its quick rivals, or else its slow ones.

    It sets the windows, so that a trained model meets no value that it has seen.
    """
    if not (cases := method.past_cases(bench.table, series)):
        return
    if method == untrained_method("classical"):
        name = "classical"
    names = [
        rival
        for rival in (_SLOW if slow else _QUICK)
        if rival != name and (CHRONOS.on_disk or rival not in _NEED_CHRONOS)
    ]
    for each in bench.monitor.track(names if slow else [name, *names], "Comparing methods"):
        entrant = method if each == name else untrained_method(each)
        assert entrant
        entrant = entrant.ready(bench.monitor)
        [test] = bench.backtests(entrant, [cases])
        assert test
        seconds = sum(bench.seconds(entrant, case) for case in cases) / len(cases)
        yield Standing(each, test, seconds)
