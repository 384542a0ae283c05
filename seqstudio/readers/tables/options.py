"""What a user can tell the table reader. Everything left empty is worked out from the file."""

from typing import Annotated, Literal

from seqstudio.core.settings import Reading, setting

MAX_HORIZON = 5000
HOLIDAYS = "Public holidays"


class TableReading(Reading):
    column: Annotated[
        str,
        setting(
            "Value column", "The column to forecast. Empty for every column of numbers.", "All"
        ),
    ] = ""
    time: Annotated[
        str, setting("Time column", "The column of dates, or “none” to count rows.", "Automatic")
    ] = ""
    id: Annotated[
        str,
        setting(
            "Series column",
            "The columns that tell series apart, or “none”.",
            "Automatic",
            several=True,
        ),
    ] = ""
    covariates: Annotated[
        str,
        setting(
            "Covariates",
            "Columns that help to forecast the values, with commas between; or “all” or “none”. "
            "One that is filled in for rows with no value yet counts as known ahead.",
            "Automatic",
            several=True,
        ),
    ] = ""
    holidays: Annotated[
        str, setting("Holidays", "A country whose public holidays move the values.", "None")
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
        Literal["ask", "sum", "mean"],
        setting("Rows in one period", "What to do with several rows for the same time."),
    ] = "ask"
    gaps: Annotated[
        Literal["fill", "zero"],
        setting("Missing values", "Estimate them from their neighbours, or count them as zero."),
    ] = "fill"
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
