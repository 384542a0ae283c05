"""Finding the calendar that a table’s times follow."""

import numpy as np

from seqstudio.data.tables.calendars import (
    DAY,
    HOUR,
    MINUTE,
    MONDAY,
    SECOND,
    WEEK,
    Calendar,
    Fixed,
    HalfMonths,
    Months,
    OpeningHours,
    Steps,
    Weekdays,
    day_of_month,
    period_calendar,
)

_LAST_DAY = 31
_BUSY, _LEAST_PERIODS = 0.7, 8


def find_calendar(times: np.ndarray, offset_minutes: int | None) -> Calendar | None:
    """The calendar that these times follow, gaps allowed. None if they follow none."""
    if times.dtype.kind != "M":
        distinct = sorted_distinct(times)
        return Steps(
            float(distinct[0]), float(np.median(np.diff(distinct))) if len(distinct) > 1 else 1
        )
    distinct = sorted_distinct(times)
    if len(distinct) < 2:
        return Fixed(DAY)
    gaps = np.diff(distinct).view(np.int64)
    usual = _commonest(gaps)
    if gaps.min() >= 25 * DAY and not (
        usual % WEEK == 0 and (gaps % usual == 0).all() and len(gaps) > 1
    ):
        return _months(distinct)
    if gaps.min() >= 12 * DAY and (halves := _half_months(distinct)):
        return halves
    clocks = sorted_distinct(distinct.view(np.int64) % DAY)
    if usual == DAY and len(clocks) == 1:
        seen = np.bincount((distinct.astype(np.int64) - MONDAY) // DAY % 7, minlength=7)
        mask = "".join("1" if days else "0" for days in seen)
        # One absence is a gap. A weekday is left out if it is absent twice, or is the weekend.
        least_days = 7 if mask == "1111100" else 14
        if "0" in mask and distinct[-1] - distinct[0] >= np.timedelta64(least_days, "D"):
            return Weekdays(mask, Fixed(DAY, int(clocks[0]), offset_minutes))
    if usual < DAY and (hours := _opening_hours(distinct, clocks, usual, offset_minutes)):
        return hours
    return _fixed(distinct.view(np.int64), gaps, usual, offset_minutes)


def is_uneven(distinct: np.ndarray) -> bool:
    """Whether sorted times follow no calendar, or miss most of its steps."""
    if not (calendar := find_calendar(distinct, None)):
        return True
    return len(distinct) > 1 and bool(np.mean(np.diff(calendar.positions(distinct)) == 1) < 0.5)


def is_periodic(times: np.ndarray) -> bool:
    """Whether the times already name weeks, months or years."""
    distinct = sorted_distinct(times)
    return not (np.diff(distinct).astype(np.int64) < WEEK).any() and not is_uneven(distinct)


def busy_period(times: np.ndarray) -> str:
    """The shortest period in which something usually happens, if that leaves enough of them."""
    span = np.ptp(times).astype(np.int64)
    if span < WEEK and (times.astype(np.int64) % DAY).any():
        return "hour"
    for name, longer in (
        ("day", WEEK),
        ("week", 30 * DAY),
        ("month", 91 * DAY),
        ("quarter", 365 * DAY),
    ):
        positions = period_calendar(name, None).positions(times)
        busy = len(sorted_distinct(positions)) >= _BUSY * (np.ptp(positions) + 1)
        if busy or span < _LEAST_PERIODS * longer:
            return name
    return "year"


def _months(times: np.ndarray) -> Calendar | None:
    months = times.astype("datetime64[M]")
    steps = np.diff(months).astype(np.int64)
    if not steps.all():
        return None
    size = int(np.gcd.reduce(steps))
    days = day_of_month(times)
    at_end = (times + np.timedelta64(4, "D")).astype("datetime64[M]") > months
    day = _LAST_DAY if at_end.all() and len(set(days)) > 1 else _commonest(days)
    phase = int(months[0].astype(np.int64)) % size
    return Months(size, phase, _LAST_DAY if _on_last_day(times).all() else day)


def _opening_hours(
    times: np.ndarray, clocks: np.ndarray, usual: int, offset: int | None
) -> Calendar | None:
    if DAY % usual or (np.diff(clocks) % usual).any() or len(clocks) > 0.9 * DAY / usual:
        return None
    dates = sorted_distinct(times.astype("datetime64[D]")).astype("datetime64[ms]")
    if len(dates) < 3 or len(times) < 0.7 * len(dates) * len(clocks):
        return None
    days = find_calendar(dates, None)
    if days != Fixed(DAY, slack=DAY // 2) and not isinstance(days, Weekdays):
        return None
    within = Fixed(usual, int(clocks[0]) % usual, offset)
    open_days = days if isinstance(days, Weekdays) else Fixed(DAY)
    return OpeningHours(open_days, tuple(clocks.tolist()), within)


def _half_months(times: np.ndarray) -> Calendar | None:
    days = np.unique(np.where(_on_last_day(times), _LAST_DAY, day_of_month(times))).tolist()
    return HalfMonths((days[0], days[1])) if len(days) == 2 and len(times) > 4 else None


def _on_last_day(times: np.ndarray) -> np.ndarray:
    return day_of_month(times + np.timedelta64(1, "D")) == 1


def _fixed(times: np.ndarray, gaps: np.ndarray, usual: int, offset: int | None) -> Calendar | None:
    if np.mean(gaps % usual == 0) < 0.9:
        # A logger's clock jitters: look for a round step near the typical gap.
        typical = float(np.median(gaps))
        unit = next((u for u in (WEEK, DAY, HOUR, MINUTE, SECOND) if typical >= 0.9 * u), 1)
        usual = round(typical / unit) * unit
    phase = _commonest(times % usual)
    calendar = Fixed(usual, phase, offset, slack=usual // 2)
    positions = calendar.positions(times)
    on_time = np.mean((times - phase + usual // 5) % usual <= 2 * (usual // 5))
    steps = np.diff(positions)
    filled = (1 + np.count_nonzero(steps)) / (positions[-1] - positions[0] + 1)
    return calendar if on_time >= 0.9 and (filled >= 0.2 or np.mean(steps == 1) >= 0.8) else None


def _commonest(values: np.ndarray) -> int:
    if 2 * np.count_nonzero(values == (middle := values[len(values) // 2])) > len(values):
        return int(middle)  # With no sorted copy of a million values.
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def sorted_distinct(values: np.ndarray) -> np.ndarray:
    """Like `np.unique`, which hashes, and takes twenty times as long on a million times."""
    if (values[1:] > values[:-1]).all():
        return values
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]
