import numpy as np
import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.reader import read_table

PROMOTED = [week % 5 == 1 for week in range(24)]
WEEKS = np.datetime64("2023-08-07") + 7 * np.arange(24)


@pytest.fixture
def read(write):
    def read(marks=("0", "1"), known=20, **options):
        rows = [
            f"{week},{100 + i if i < known else ''},{marks[promoted]},{i / 2 if i < 20 else ''}"
            for i, (week, promoted) in enumerate(zip(WEEKS, PROMOTED, strict=True))
        ]
        file = write("t.csv", "\n".join(['Week,Sales,Deal,"Rain, mm"', *rows]))
        return read_table(file, TableReading(**options), Monitor())

    return read


@pytest.mark.parametrize(
    "marks", [("0", "1"), ("", "1"), ("", "x"), ("No", "Yes"), ("FALSE", "TRUE")]
)
@pytest.mark.parametrize("gaps", ["fill", "zero"])
def test_a_column_filled_in_for_future_rows_is_known_ahead(read, marks, gaps):
    table = read(marks, gaps=gaps)
    assert [(s.name, len(s.values)) for s in table.series] == [("Sales", 20), ("Rain, mm", 20)]
    [deal] = table.series[0].covariates
    assert (deal.name, deal.lead, deal.values.tolist()) == ("Deal", 4, PROMOTED)
    assert table.usual_horizon == 4


def test_a_backtest_sees_a_covariate_no_further_ahead_than_the_forecast_does(read):
    [series] = read(covariates="rain, mm, deal").series
    rain, deal = (each.as_of(10, 0, 20) for each in series.covariates)
    assert (np.count_nonzero(~np.isnan(rain)), np.count_nonzero(~np.isnan(deal))) == (10, 14)


def test_all_and_none(read):
    assert not read(column="Sales", covariates="none").series[0].covariates
    sales, *_ = read(known=24, covariates="all").series
    assert [(each.name, each.lead) for each in sales.covariates] == [("Deal", 0), ("Rain, mm", 0)]


def test_words_become_a_covariate_each(read):
    [series] = read(("Leaflet", "TV"), column="Sales").series
    assert [each.name for each in series.covariates] == ["Deal = leaflet", "Deal = tv"]
    assert series.covariates[1].values.tolist() == PROMOTED


@pytest.mark.parametrize("country", ["DE", "germany"])
def test_holidays_are_counted_in_the_weeks_that_hold_them(read, country):
    holidays = read(holidays=country).series[0].covariates[-1]
    found = {str(week): n for week, n in zip(WEEKS, holidays.values, strict=False) if n}
    assert found == {"2023-10-02": 1, "2023-12-25": 2, "2024-01-01": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holidays": "Germny"}, "Did you mean Germany"),
        ({"holidays": "DE", "time": "none"}, "need dates"),
        ({"covariates": "Snow"}, "no column “Snow”"),
        ({"covariates": "Week"}, "holds the times"),
    ],
)
def test_bad_choices_get_their_cause(read, options, message):
    with pytest.raises(UserError, match=message):
        read(**options)
