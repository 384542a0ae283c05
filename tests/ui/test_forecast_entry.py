import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QLocale

from seqstudio.core.errors import UserError
from seqstudio.ui.panels.forecast.entry import (
    Entry,
    PasteTarget,
    decimals_for,
    pasted_entries,
    to_clipboard_text,
    typed_number,
    written,
)

LOCALES = ("en_US", "de_DE", "fr_FR", "de_CH", "sv_SE", "hi_IN", "ar_EG", "C")
HEADINGS = ("Period", "Plan", "Model", "Likely range", "Last year", "Note")
ROWS = {"Total": 0, "Jan 2027": 1, "Feb 2027": 2, "Mar 2027": 3, "2027-03-01": 3}
TARGET = PasteTarget(HEADINGS, 1, 5, ROWS, 4)


@pytest.fixture(autouse=True)
def english():
    before = QLocale()
    QLocale.setDefault(QLocale("en_US"))
    yield
    QLocale.setDefault(before)


@pytest.mark.parametrize(
    ("locale", "text", "value"),
    [
        ("en_US", "1,300", 1300),
        ("en_US", "1.30", 1.3),
        ("en_US", " $1,200.50 ", 1200.5),
        ("en_US", "1.2k", 1200),
        ("en_US", "+10%", 1100),
        ("en_US", "- 12.5 %", 875),
        ("en_US", "−200", 800),
        ("en_US", "+200", 1200),
        ("en_US", "=-200", -200),
        ("en_US", "(200)", -200),
        ("en_US", "-100%", 0),
        ("de_DE", "1.300", 1300),
        ("de_DE", "1,30", 1.3),
        ("de_DE", "12.5", 12.5),
        ("de_DE", "+2,5%", 1025),
        ("fr_FR", "1 300,5 €", 1300.5),
        ("de_CH", "1'300.5", 1300.5),
    ],
)
def test_a_number_or_a_change_is_read_as_people_type_it(locale, text, value):
    QLocale.setDefault(QLocale(locale))
    assert typed_number(text, 1000) == pytest.approx(value)


@pytest.mark.parametrize(
    ("locale", "text", "message"),
    [
        ("en_US", "lots", "“lots” is not a number"),
        ("en_US", "nan", "not a number"),
        ("en_US", "12 e", "not a number"),
        ("en_US", "--5", "not a number"),
        ("en_US", "+", "not a number"),
        ("en_US", "1e99", "too large"),
        ("en_US", "10%", r"Type \+10% or -10%"),
        ("en_US", "-1200", "below zero. If you mean that, type =-200"),
        ("fr_FR", "20.300", "could be 20300 or 20,3"),
    ],
)
def test_what_is_no_number_or_could_be_two_is_refused_with_the_way_out(locale, text, message):
    QLocale.setDefault(QLocale(locale))
    with pytest.raises(UserError, match=message):
        typed_number(text, 1000)


@pytest.mark.parametrize(
    ("locale", "text", "current", "value"),
    [
        ("en_US", "1.200", 1011, 1200),
        ("en_US", "+1.200", 5000, 6200),
        ("en_US", "+1.500%", 1000, 1015),
        ("en_US", "1.200", 1.1, 1.2),
        ("en_US", "1.200", 0.01, 1.2),
        ("en_US", "1,200", 0, 1200),
        ("de_DE", "1,200", 1011, 1200),
        ("de_DE", "1,200", 2, 1.2),
        ("fr_FR", "1.200", 1011, 1200),
    ],
)
def test_the_size_of_the_figure_decides_between_thousands_and_decimals(
    locale, text, current, value
):
    QLocale.setDefault(QLocale(locale))
    assert typed_number(text, current) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "current", "whole", "decimal"),
    [
        ("1.200", 40, "1200", "1.2"),
        ("1.200", 0, "1200", "1.2"),
        ("1.234", 90_000, "1234", "1.2340"),
        ("2,495", 2.4, "2495", "2.4950"),
    ],
)
def test_two_readings_are_offered_where_the_size_does_not_decide(text, current, whole, decimal):
    with pytest.raises(UserError, match=f"could be {whole} or {decimal}. "):
        typed_number(text, current)
    for answer in (whole, decimal):
        assert typed_number(answer, current) == float(answer)


def test_a_pasted_negative_is_a_number_and_a_share_may_be_typed_with_its_sign():
    assert typed_number("-200", 1000, pasted=True) == -200
    assert typed_number("-20%", 1000, pasted=True) == 800
    assert typed_number("85%", 70, is_share=True) == 85
    assert typed_number("+10%", -100) == -90


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.floats(-1e11, 1e11), st.integers(0, 4), st.sampled_from(LOCALES), st.booleans())
def test_any_number_on_show_reads_back_as_itself(value, decimals, locale, grouped):
    QLocale.setDefault(QLocale(locale))
    text = written(value, decimals, grouped)
    assert typed_number(text, 7, pasted=True) == pytest.approx(round(value, decimals), rel=1e-12)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("0123456789+-=%.,e k'\t(", max_size=8), st.sampled_from(LOCALES))
def test_any_keys_give_a_finite_number_or_a_message(text, locale):
    QLocale.setDefault(QLocale(locale))
    try:
        value = typed_number(text, 50)
    except UserError as error:
        assert "“" in str(error)
    else:
        assert np.isfinite(value)


def test_a_column_gets_the_decimals_of_a_typical_value():
    columns = ([1200, 3], [12.3, 45], [0.012, 0, np.nan], [0, 0], [])
    assert [decimals_for(np.array(each, float)) for each in columns] == [0, 1, 4, 0, 0]
    assert (written(-0.04, 1), written(np.nan, 1)) == ("0.0", "–")


@pytest.mark.parametrize(
    ("text", "rows", "column", "entries"),
    [
        ("5\r\n6\r\n", [2], 1, [(2, "5", None), (3, "6", None)]),
        ("5\n\n7", [1], 1, [(1, "5", None), (2, None, None), (3, "7", None)]),
        ("5\t6\t7\n", [1], 1, [(1, "5", None), (2, "6", None), (3, "7", None)]),
        ("5\n6\n7", [0], 1, [(1, "5", None), (2, "6", None), (3, "7", None)]),
        ("+5%", [1, 3], 1, [(1, "+5%", None), (3, "+5%", None)]),
        ("+5%", [0, 1, 2], 1, [(1, "+5%", None), (2, "+5%", None)]),
        ('5\t"Fair\nweek"\n6\t', [1], 1, [(1, "5", "Fair\nweek"), (2, "6", "")]),
        ("2027-03-01\t9\nJan 2027\t4", [2], 1, [(3, "9", None), (1, "4", None)]),
        ("Feb-27\t9\nMar-27\t4", [2], 0, [(2, "9", None), (3, "4", None)]),
        ("Feb 2027\t9\t8\t7–9\t6\t'=Fair", [1], 0, [(2, "9", "=Fair")]),
        ("Model\tPlan\n1\t2\n3\t4", [1], 1, [(1, "2", None), (2, "4", None)]),
        ("Fair\n12", [1], 5, [(1, None, "Fair"), (2, None, "12")]),
    ],
)
def test_cells_from_a_spreadsheet_go_where_they_are_meant(text, rows, column, entries):
    assert pasted_entries(text, TARGET, rows, column) == [Entry(*each) for each in entries]


@pytest.mark.parametrize(
    ("text", "message"), [("1\n2\n3", "3 rows, for only 2 periods"), (" \n\t", "no cells")]
)
def test_cells_that_do_not_fit_are_refused(text, message):
    with pytest.raises(UserError, match=message):
        pasted_entries(text, TARGET, [2], 1)


def test_a_copied_note_is_no_formula():
    assert to_clipboard_text([["-5", "=A1"], ["6", "a\tb"]]) == '-5\t\'=A1\n6\t"a\tb"'
