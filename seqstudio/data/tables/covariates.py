"""Covariates: choosing the columns that help a forecast, and encoding them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.wording import listed
from seqstudio.data.tables import heuristics, keywords
from seqstudio.data.tables.cells import Column, is_missing
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.series import Covariate, Series
from seqstudio.data.tables.sheet import Records, Sheet

MOST_COVARIATES = 32
_MOST_CATEGORIES = 12
_MOST_PRICES_AND_DEALS = 16
# More columns than this that outlast the chosen one are more series, not covariates.
_MOST_UNNAMED = 4
# The weather and budgets are often forecast themselves, so a value or two more is no plan.
_LEAST_OUTLOOK = 3


def prices_and_deals(records: Records, names: Sequence[str], measures: Sequence[str]) -> list[str]:
    """Those of the columns that are set by a seller and move the `measures`, if any others are.

    In a table of prices alone, or of a market's prices and volumes, they are what is forecast.
    """
    columns, numeric = records.sheet.columns, set(records.sheet.numeric())

    def is_set(name: str) -> bool:
        cells, is_named = columns[name], heuristics.is_price_or_deal(name)
        if not (is_named or keywords.PROMOTION.search(name)) or keywords.CODE.fullmatch(name):
            return False
        if _is_flag(cells):
            return bool(cells.sample)
        is_kind_of_deal = keywords.DEAL.search(name) and cells.codes.max() < _MOST_CATEGORIES
        return is_named and (name in numeric or bool(is_kind_of_deal))

    found = list(filter(is_set, names))
    rest = [name for name in measures if name not in found]
    is_demand = any(map(keywords.DEMAND.search, rest))
    prices = [name for name in found if keywords.PRICE.search(name)]
    if not is_demand:  # Among columns named for products, “Display” is one more.
        found = [n for n in found if n in prices or n not in numeric or _is_switched(records, n)]
        rest = [name for name in measures if name not in found]
    if not is_demand and prices == found:
        is_market = sum(bool(keywords.QUOTE.fullmatch(name)) for name in columns) > 1
        if is_market or all(map(keywords.RATE.search, rest)):
            return []
        found = [name for name in found if not heuristics.moves_like_a_quote(records, name)]
    return found if rest and len(found) <= _MOST_PRICES_AND_DEALS else []


def choose_covariates(
    sheet: Sheet,
    names: Sequence[str],
    measures: Mapping[str, np.ndarray],
    usual: Sequence[str],
    order: np.ndarray,
    options: TableReading,
) -> list[str]:
    """The covariates that are asked for, or else the `usual` and those filled in for coming rows.

    `measures` are the columns that could be forecast, and `order` ranks the rows by time.
    """
    setting = options.covariates.casefold()
    if setting == "none":
        return []
    if setting and setting != "all":
        chosen = sheet.find_all(options.covariates)
        if taken := [name for name in chosen if name not in names]:
            raise UserError(f"“{taken[0]}” holds the times or series, so it is no driver.")
        return chosen
    if setting == "all":
        return list(names)
    likely = [
        name
        for name in names
        if name in usual
        or keywords.PROMOTION.search(name)
        or keywords.PRICE.search(name)
        or _is_flag(sheet.columns[name])
    ]
    outlooks = list(filter(keywords.OUTLOOK.search, names))
    targets = [name for name in measures if options.column or name not in likely + outlooks]
    targets = targets or [name for name in measures if name not in likely]
    ends = (order[~np.isnan(measures[name])].max(initial=order.min()) for name in targets)
    end = max(ends, default=order.max())
    future = np.flatnonzero(order > end)
    if not len(future):
        return list(usual)
    others = {name: sheet.columns[name] for name in names if name not in targets}
    ahead = [n for n, own in others.items() if own.take(future).sample or _blank_means_none(n, own)]
    if order.max() - end >= _LEAST_OUTLOOK:
        likely += outlooks
    few = options.column and len(ahead) <= _MOST_UNNAMED
    return [n for n in names if n in usual or (n in ahead and (few or n in likely))]


def with_rows_as_covariates(series: Sequence[Series]) -> list[Series]:
    """Make series of prices and promotions the covariates of those that have the same keys.

    Such series come from a table whose rows are labelled Units, Price and so on.
    """
    columns = dict.fromkeys(each.column for each in series)
    drivers = set(filter(heuristics.is_price_or_deal, columns))
    if not drivers or not any(keywords.DEMAND.search(n) for n in columns if n not in drivers):
        return list(series)
    by_keys = defaultdict[tuple[str, ...], list[Series]](list)
    for each in series:
        if each.column in drivers:
            by_keys[each.keys].append(each)

    def aligned(driver: Series, target: Series) -> Covariate:
        values = np.full(max(0, driver.first - target.first), np.nan)
        values = np.append(values, driver.values[max(0, target.first - driver.first) :])
        return Covariate(driver.column, driver.column, values, max(0, driver.end - target.end))

    def driven(target: Series) -> Series:
        own = [aligned(each, target) for each in by_keys[target.keys] if each.end > target.first]
        return replace(target, covariates=(*target.covariates, *own))

    return [driven(each) for each in series if each.column not in drivers]


def encode_covariate(name: str, cells: Column, numbers: np.ndarray | None) -> dict[str, np.ndarray]:
    """A column as numbers: yes and no as 1 and 0, and a 0-or-1 column for each other word."""
    if numbers is not None:
        return {name: np.nan_to_num(numbers) if _blank_means_none(name, cells) else numbers}
    words, codes = np.unique(
        np.array([w.casefold() for w in cells.distinct()], object), return_inverse=True
    )
    codes = codes[cells.codes]
    absent = np.array([is_missing(word) for word in words])
    # In a column of event names, an empty cell means that there is none.
    unknown = np.where(absent[codes] & (absent[codes].mean() < 0.5), np.nan, 0)
    if set(words[~absent]) <= keywords.YES | keywords.NO:
        ticks = np.isin(words, list(keywords.YES))[codes]
        return {name: ticks + (0.0 if _is_ticked(cells) else unknown)}
    if np.count_nonzero(~absent) > _MOST_CATEGORIES:
        return {name: (~absent[codes]).astype(float)} if absent[codes].mean() >= 0.5 else {}
    return {
        f"{name} = {words[code]}": (codes == code) + unknown
        for code in range(len(words))
        if not absent[code]
    }


def require_few_covariates(columns: Sequence[str]) -> None:
    """Refuse more covariates than the limit."""
    if len(columns) > MOST_COVARIATES:
        raise UserError(
            f"That makes {len(columns):,} drivers ({listed(columns, 3)}) and the limit is "
            f"{MOST_COVARIATES}. Name the ones that matter most."
        )


def _is_switched(records: Records, name: str) -> bool:
    """Whether numbers look like a promotion's: often none, a few set depths, or a share."""
    numbers = np.nan_to_num(records.numbers(name))
    is_share = numbers.max() <= 1 or keywords.PERCENT.search(name + records.sheet.columns[name][0])
    is_set = len(np.unique(numbers)) <= min(_MOST_CATEGORIES, len(numbers) / 3)
    return bool(is_share or is_set or np.mean(numbers == 0) >= 0.2)


def _words(cells: Column) -> set[str]:
    return {cell.casefold() for cell in cells.sample}


def _is_flag(cells: Column) -> bool:
    return _words(cells) <= keywords.YES | keywords.NO


def _blank_means_none(name: str, cells: Column) -> bool:
    return _is_ticked(cells) or bool(keywords.PROMOTION.search(name) and cells.empty.mean() >= 0.5)


def _is_ticked(cells: Column) -> bool:
    """Whether a column has a mark in some rows and nothing in the others."""
    return _words(cells) <= keywords.YES and all(
        not c or c.casefold() in keywords.YES for c in cells.distinct()
    )
