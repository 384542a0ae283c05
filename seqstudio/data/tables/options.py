"""What a user can tell the table reader. Everything left empty is worked out from the file."""

from typing import Annotated, Literal

from seqstudio.core.settings import ReadOptions, setting

MAX_HORIZON = 5000
HOLIDAYS = "Public holidays"
NATIONWIDE_UK = "United Kingdom: all four nations"


class TableReading(ReadOptions):
    """The settings of the table reader, which override the schema that it proposes."""

    column: Annotated[
        str,
        setting(
            "Value columns",
            "The columns to forecast. Empty for every column of measurements.",
            "All",
            several=True,
        ),
    ] = ""
    time: Annotated[
        str,
        setting(
            "Time columns",
            "The column of dates, or those of its parts, such as Year, Month; or “none” to count "
            "rows.",
            "Automatic",
            several=True,
        ),
    ] = ""
    id: Annotated[
        str,
        setting(
            "Series columns",
            "The columns that tell series apart, or “none”.",
            "Automatic",
            several=True,
        ),
    ] = ""
    covariates: Annotated[
        str,
        setting(
            "Drivers",
            "Columns that move the values, such as a price, with commas between; or “all” or "
            "“none”. "
            "One that is filled in for rows with no value yet counts as known ahead.",
            "Automatic",
            several=True,
        ),
    ] = ""
    holidays: Annotated[
        str,
        setting(
            "Holidays",
            "A country or region whose public holidays move the values, such as England or US-CA; "
            "or “none”. Left empty, those that clearly fit daily or hourly values are used.",
            "Automatic",
        ),
    ] = ""
    prices: Annotated[
        Literal["auto", "values"],
        setting(
            "Prices and deals",
            "Columns of prices and promotions are drivers if there is anything else to forecast. "
            "With “values”, they are forecast too, unless they are filled in for coming rows.",
            titles={"values": "Forecast them"},
        ),
    ] = "auto"
    kind: Annotated[
        str,
        setting(
            "Values are",
            "What the values measure: amount (sales), stock (inventory), running total, reading "
            "(a temperature) or share. For one column, write “Inventory: stock”.",
            "Automatic",
        ),
    ] = ""
    exclude: Annotated[
        str,
        setting(
            "Not typical",
            "History to set aside in all series, with commas between: 2026-02..2026-05, a month "
            "or a date.",
            "Nothing",
        ),
    ] = ""
    keep: Annotated[
        str,
        setting(
            "Typical",
            "History to learn from however unusual it looks, written in the same way.",
            "Nothing",
        ),
    ] = ""
    start: Annotated[
        str, setting("History from", "Leave out what is before this date.", "The start")
    ] = ""
    sheet: Annotated[
        str, setting("Sheet", "The workbook sheet. Empty for the largest.", "Largest")
    ] = ""
    date_order: Annotated[
        Literal["auto", "day-first", "month-first"],
        setting("Date order", "How to read a date such as 01/02/2024."),
    ] = "auto"
    decimal: Annotated[
        Literal["auto", "point", "comma"], setting("Decimal mark", "How to read 1,234 or 1.234.")
    ] = "auto"
    step: Annotated[
        Literal["auto", "hour", "day", "week", "month", "quarter", "year"],
        setting("Step", "Gather the rows into periods of this length."),
    ] = "auto"
    combine: Annotated[
        Literal["ask", "sum", "mean", "count"],
        setting(
            "Several rows",
            "What to do with several rows for the same time. With “ask”, transactions are added "
            "up, and other rows get a question.",
            titles={"ask": "Auto", "sum": "Add up", "mean": "Average"},
        ),
    ] = "ask"
    cancelled: Annotated[
        Literal["drop", "keep"],
        setting(
            "Cancelled rows",
            "Whether transactions marked as cancelled or refunded, and balances, are added up.",
            titles={"drop": "Leave out"},
        ),
    ] = "drop"
    opening_hours: Annotated[
        Literal["auto", "none"],
        setting(
            "Opening hours",
            "A first or last period of transactions is whole if it covers the hours that the "
            "others do. With “none”, the hours that never have a row count against it too.",
        ),
    ] = "auto"
    parts: Annotated[
        Literal["auto", "alike", "yes", "no"],
        setting(
            "Columns add up",
            "Whether the columns of values are parts of one whole, such as regions, and so have a "
            "total. Left to itself, they are if a Total column shows it. With “alike”, also if "
            "the table has no keys and their headings do not name different measures.",
            titles={"alike": "If alike"},
        ),
    ] = "auto"
    absent: Annotated[
        Literal["auto", "missing", "zero"],
        setting(
            "Absent rows",
            "What it means when a time has no row: not known, or nothing.",
            titles={"missing": "Estimate", "zero": "Set to 0"},
        ),
    ] = "auto"
    gaps: Annotated[
        Literal["auto", "fill", "zero"],
        setting(
            "Empty cells",
            "Estimate missing values from their neighbours, or count them as zero.",
            titles={"fill": "Estimate", "zero": "Set to 0"},
        ),
    ] = "auto"
    missing: Annotated[
        str,
        setting(
            "Missing codes",
            "Numbers that stand for no value, such as -99.9, with commas between; or “none”.",
            "Automatic",
        ),
    ] = ""
    season: Annotated[
        int,
        setting(
            "Season",
            "Steps in one cycle, such as 12. 0 to work it out.",
            "Automatic",
            ge=0,
            le=10_000,
        ),
    ] = 0
