"""Numbers and lists in words, the same in the window and the terminal."""

from collections.abc import Iterable
from unicodedata import combining, normalize


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun: "1 photo", "1,200 photos"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def searchable(text: str) -> str:
    """A text without case or accents, so that “zurich” finds “Zürich”."""
    return "".join(each for each in normalize("NFKD", text.casefold()) if not combining(each))


def duration(seconds: float) -> str:
    """A length of time, rounded."""
    if seconds < 59.5:
        return f"{max(seconds, 1):.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def figure(value: float, digits: int = 4) -> str:
    """A number with about so many significant digits, and no exponent at everyday sizes."""
    is_whole = 10 ** (digits - 1) <= abs(value) < 1e15
    return f"{value:,.0f}" if is_whole else f"{value:.{digits}g}"


def file_size(size: int) -> str:
    """A size in kB or MB."""
    if size < 1e6:
        return f"{max(size / 1e3, 1):,.0f} kB"
    return f"{size / 1e6:,.{1 if size < 1e8 else 0}f} MB"
