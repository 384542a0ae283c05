"""Choosing the columns that help to forecast others, and turning them into numbers."""

from collections.abc import Mapping, Sequence

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.wording import listed
from seqstudio.data.tables import keywords
from seqstudio.data.tables.cells import Column, is_missing
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.sheet import Sheet

MOST_COVARIATES = 32
_MOST_CATEGORIES = 12
# More columns than this that outlast the chosen one are sister series, and not its drivers.
_MOST_UNNAMED_DRIVERS = 4
# The weather and budgets are often forecast themselves, so a value or two more is no plan.
_LEAST_OUTLOOK = 3
_YES = {"1", "1.0", "vrai", "x", "y", "yes", "true", "ja", "oui", "si", "sí", "wahr", "✓"}
_NO = {"0", "0.0", "faux", "n", "no", "false", "nein", "non", "falsch"}


def choose_covariates(
    sheet: Sheet,
    names: Sequence[str],
    measures: Mapping[str, np.ndarray],
    order: np.ndarray,
    options: TableReading,
) -> list[str]:
    """Those asked for, or else those that are filled in for rows still to be forecast.

    `measures` are the columns that could be forecast, and `order` ranks the rows by time.
    """
    wish = options.covariates.casefold()
    if wish == "none":
        return []
    if wish and wish != "all":
        chosen = sheet.find_all(options.covariates)
        if taken := [name for name in chosen if name not in names]:
            raise UserError(f"“{taken[0]}” holds the times or series, so it is no covariate.")
        return chosen
    if wish == "all":
        return list(names)
    drivers = [
        name
        for name in names
        if keywords.EFFORT.search(name)
        or keywords.PRICE.search(name)
        or _is_flag(sheet.columns[name])
    ]
    outlooks = list(filter(keywords.OUTLOOK.search, names))
    targets = [name for name in measures if options.column or name not in drivers + outlooks]
    targets = targets or [name for name in measures if name not in drivers]
    ends = (order[~np.isnan(measures[name])].max(initial=order.min()) for name in targets)
    end = max(ends, default=order.max())
    future = np.flatnonzero(order > end)
    ahead = [
        name
        for name in names
        if name not in targets
        and len(future)
        and (
            sheet.columns[name].take(future).sample or _blank_means_none(name, sheet.columns[name])
        )
    ]
    if order.max() - end >= _LEAST_OUTLOOK:
        drivers += outlooks
    few = options.column and len(ahead) <= _MOST_UNNAMED_DRIVERS
    return [name for name in ahead if few or name in drivers]


def encode(name: str, cells: Column, numbers: np.ndarray | None) -> dict[str, np.ndarray]:
    """Numbers as they are, yes and no as 1 and 0, and a 0-or-1 column for each other word."""
    if numbers is not None:
        return {name: np.nan_to_num(numbers) if _blank_means_none(name, cells) else numbers}
    words, codes = np.unique(
        np.array([w.casefold() for w in cells.distinct()], object), return_inverse=True
    )
    codes = codes[cells.codes]
    absent = np.array([is_missing(word) for word in words])
    # In a column of event names, an empty cell means that there is none.
    unknown = np.where(absent[codes] & (absent[codes].mean() < 0.5), np.nan, 0)
    if set(words[~absent]) <= _YES | _NO:
        ticks = np.isin(words, list(_YES))[codes]
        return {name: ticks + (0.0 if _is_ticked(cells) else unknown)}
    if np.count_nonzero(~absent) > _MOST_CATEGORIES:
        return {name: 1.0 * ~absent[codes]} if absent[codes].mean() >= 0.5 else {}
    return {
        f"{name} = {words[code]}": (codes == code) + unknown
        for code in range(len(words))
        if not absent[code]
    }


def require_few(columns: Sequence[str]) -> None:
    if len(columns) > MOST_COVARIATES:
        raise UserError(
            f"That makes {len(columns):,} covariates ({listed(columns, 3)}) and the limit is "
            f"{MOST_COVARIATES}. Name the ones that matter most."
        )


def _words(cells: Column) -> set[str]:
    return {cell.casefold() for cell in cells.sample}


def _is_flag(cells: Column) -> bool:
    return _words(cells) <= _YES | _NO


def _blank_means_none(name: str, cells: Column) -> bool:
    return _is_ticked(cells) or bool(keywords.EFFORT.search(name) and cells.empty.mean() >= 0.5)


def _is_ticked(cells: Column) -> bool:
    """A mark in some rows and nothing in the others."""
    return _words(cells) <= _YES and all(not c or c.casefold() in _YES for c in cells.distinct())
