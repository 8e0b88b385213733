"""A column of dates or numbers, as values that sort in time."""

import re
import warnings
from typing import Any

import numpy as np

from textclf.base.arrays import Array
from textclf.base.errors import DataError
from textclf.data.corpus import name_rows
from textclf.data.tables.table import ReadOptions

_SAMPLED = 20
_WITH_ZONE = r"^(.*:\d\d(?: ?[AP]M)?) ([A-Z]{2,3}T)$"


def parse_times(
    cells: list[str], numbers: Array, source: str, pattern: str | None, options: ReadOptions
) -> Array:
    """Each row's rank in time."""
    readings = _readings(cells, numbers, source, pattern, options)
    ranks = {
        name: times.rank(method="dense").to_numpy(np.int64) for name, times in readings.items()
    }
    return _agreed(ranks, cells, source, options)


def from_time_on(
    start: str,
    cells: list[str],
    numbers: Array,
    source: str,
    pattern: str | None,
    options: ReadOptions,
) -> Array:
    """Flags for the rows at or after `start`, which is spelt as they are or as 2024-01-31."""
    import pandas as pd

    readings, by_spelling = _readings(cells, numbers, source, pattern, options), {}
    for spelling, times in readings.items():
        if spelling == "numbers":
            moments = [pd.to_numeric(start, errors="coerce")]
        else:
            moments = [
                pd.to_datetime(start, format=form, errors="coerce", utc=True)
                for form in (spelling, "ISO8601")
            ]
        if usable := [moment for moment in moments if not pd.isna(moment)]:
            by_spelling[spelling] = (times >= usable[0]).to_numpy()
    if not by_spelling:
        raise DataError(
            f"dataset.test_from={start} cannot be read as a time. Spell it as {source} does, such "
            f"as {cells[0]!r}."
        )
    return _agreed(by_spelling, cells, source, options)


def days_of(
    cells: list[str], numbers: Array, source: str, usual: str, options: ReadOptions
) -> tuple[Array, str]:
    """Dates as days since 1970, and their spelling: the `usual` one, if it fits them."""
    import pandas as pd

    as_usual = pd.to_datetime(
        pd.Series(cells), format=usual or "ISO8601", errors="coerce", utc=True
    )
    readings = {usual or "ISO8601": as_usual}
    if as_usual.isna().any():
        readings = _readings(cells, numbers, source, None, options)
    if "numbers" in readings:
        raise DataError(f"{source} has numbers such as {cells[0]!r}, where dates are expected.")
    days = {
        spelling: ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
        for spelling, times in readings.items()
    }
    return _agreed(days, cells, source, options), next(iter(days))


def _readings(
    cells: list[str], numbers: Array, source: str, pattern: str | None, options: ReadOptions
) -> dict[str, Any]:
    """The times under each spelling that fits every row, the likeliest first."""
    import pandas as pd  # half a second that a run without dates does not spend

    values = pd.Series(cells, dtype=object).str.strip()
    empty = (values == "").to_numpy()
    if empty.any():
        raise DataError(
            f"{source} has no time in {name_rows(numbers[empty])}. Fill in or remove each."
        )
    values, pattern = _with_offsets(values, pattern)
    readings = {}
    if pattern is None:
        readings["numbers"] = pd.to_numeric(values, errors="coerce")
    for candidate in [pattern] if pattern else ["ISO8601", *_patterns(values.unique().tolist())]:
        readings[candidate] = pd.to_datetime(values, format=candidate, errors="coerce", utc=True)
    complete = {name: times for name, times in readings.items() if times.notna().all()}
    if "numbers" in complete and "ISO8601" not in complete:
        complete = _dates_in_digits(values) or complete
    if not complete and pattern is None and values.str.contains("[A-Za-z]{3}").all():
        # With the month in letters, each can be read alone.
        readings["mixed"] = times = pd.to_datetime(
            values, format="mixed", errors="coerce", utc=True
        )
        complete = {"mixed": times} if times.notna().all() and times.dt.year.min() > 1 else {}
    if not complete:
        unread = min(
            (times.isna() for times in readings.values()), key=lambda is_missing: is_missing.sum()
        )
        place = int(unread.argmax())
        how = "" if unread.all() else " in the spelling of the others"
        raise DataError(
            f"{source}, row {numbers[place]}: {cells[place]!r} cannot be read as a time{how}. "
            "Mend it, or give the spelling, such as "
            f"{options.spell('time_format', '%d.%m.%Y')}."
        )
    return complete


def _agreed(
    by_spelling: dict[str, Array], cells: list[str], source: str, options: ReadOptions
) -> Array:
    """What the spellings give, if they all give the same."""
    (first, order), *others = by_spelling.items()
    for other, other_order in others:
        if first not in ("numbers", "ISO8601") and (order != other_order).any():
            raise DataError(
                f"{source}: dates such as {cells[0]!r} can be read in more than one order. Say "
                f"which: {options.spell('time_format', first)} or "
                f"{options.spell('time_format', other)}."
            )
    return np.asarray(order)


def _with_offsets(values: Any, pattern: str | None) -> tuple[Any, str | None]:
    """With an offset in place of a zone's name, where all are one zone's, such as CET and CEST.

    Which zone it is does not change the order, so its winter time stands for UTC.
    """
    found = values.str.extract(_WITH_ZONE)
    if found[1].isna().any():
        return values, pattern
    zones = set(found[1])
    winters = {zone: _winter_time(zone, zones) for zone in zones}
    if len(set(winters.values())) > 1:
        return values, pattern
    offsets = {zone: " +0000" if winter == zone else " +0100" for zone, winter in winters.items()}
    return found[0] + found[1].map(offsets), pattern and pattern.removesuffix("%Z").strip() + " %z"


def _winter_time(zone: str, zones: set[str]) -> str:
    """The one of `zones` that this is the summer time of; otherwise itself."""
    winter = "GMT" if zone == "BST" else re.sub("DT$", "ST", re.sub("(?<=..)ST$", "T", zone))
    return winter if winter in zones else zone


def _dates_in_digits(values: Any) -> dict[str, Any]:
    """Readings of dates such as 31012020 and 11.2019, which do not sort as numbers."""
    import pandas as pd

    if values.str.fullmatch(r"\d\d?\.(19|20)\d\d").all():
        patterns = ["%m.%Y"]
    elif values.str.fullmatch(r"\d{3,4}(19|20)\d\d").all():
        # A spreadsheet drops a leading zero.
        values, patterns = values.str.zfill(8), ["%d%m%Y", "%m%d%Y"]
    elif values.str.fullmatch(r"\d{5,6}").all():
        values, patterns = values.str.zfill(6), ["%y%m%d", "%d%m%y", "%m%d%y"]
    else:
        return {}
    readings = {name: pd.to_datetime(values, format=name, errors="coerce") for name in patterns}
    return {pattern: times for pattern, times in readings.items() if times.notna().all()}


def _patterns(distinct: list[str]) -> list[str]:
    from pandas.tseries.api import guess_datetime_format

    sample = distinct[:: max(len(distinct) // _SAMPLED, 1)]
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(cell, first) for cell in sample for first in (True, False)]
    # pandas guesses no spelling with a two-digit year.
    short = [f"%{a}{mark}%{b}{mark}%y" for a, b in ("dm", "md") for mark in "/.-"]
    clocks = "", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"
    short = [day + clock for day in short for clock in clocks] + ["%d-%b-%y"]
    usable = [guess for guess in guesses if guess and not guess.startswith(("%Y/%d", "%Y.%d"))]
    return list(dict.fromkeys(usable or short))
