"""Cells as instants, however their dates are spelled."""

import re
from contextlib import suppress
from datetime import date, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from railwatch.connectors.tables.numbers import shown
from railwatch.connectors.tables.options import TextOptions
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.stream import NS_PER_S

_EPOCH = date(1970, 1, 1)
_YEARS = range(1900, 2200)  # well inside what 64 bits of nanoseconds hold
_PARTS = (
    r"(?i)^(?P<date>.*?)(?:(?:^|[T\s,_]+)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9]|60)(?:[.,](?P<fraction>[0-9]+))?)?\s*(?:(?P<half>[ap])\.?m\.?)?\s*"
    r"(?P<zone>(?:Z|UTC|GMT)?\s*"
    r"(?:(?P<sign>[-+])(?P<zone_hour>[01]?[0-9])(?::?(?P<zone_minute>[0-5][0-9]))?)?))?$"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(\d\d)($|[Z.+-])"
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")


class _CellError(Exception):
    """Carries a cell and what is wrong with it, until its line is known."""


def read_times(cells: pl.Series, lines: pl.Series, options: TextOptions) -> pl.Series:
    """Epoch nanoseconds. All the cells together must leave one order of day and month."""
    if cells.null_count():
        raise RailwatchError(f"line {lines.filter(cells.is_null())[0]} has no time")
    distinct = cells.unique(maintain_order=True)
    try:
        return cells.replace_strict(distinct, _instants(distinct, options))
    except _CellError as error:
        cell, fault = error.args
        line = lines.filter(cells == cell)[0]
        raise RailwatchError(f"line {line}: {shown(cell)} {fault}") from None


def _refuse(cells: pl.Series, wrong: pl.Series, fault: str) -> None:
    if wrong.any():
        raise _CellError(cells.filter(wrong)[0], fault)


def _instants(cells: pl.Series, options: TextOptions) -> pl.Series:
    if cells.str.contains(r"^20\d\d-\d\d-\d\dT[\d:.]+Z$").all():  # the usual form, read fastest
        instants = cells.str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="ns", strict=False)
        if not instants.null_count():
            return instants.cast(pl.Int64)
    spelled = cells.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}${7}")
    is_epoch = spelled.str.contains(r"^([0-9]{9,}([.,][0-9]+)?|0)$")
    instants = pl.zeros(len(cells), pl.Int64, eager=True)
    if is_epoch.any():
        instants.scatter(is_epoch.arg_true(), _from_epoch(cells.filter(is_epoch)))
    if not is_epoch.all():
        dated = _from_calendar(cells.filter(~is_epoch), spelled.filter(~is_epoch), options)
        instants.scatter((~is_epoch).arg_true(), dated)
    return instants


def _from_epoch(cells: pl.Series) -> pl.Series:
    """Seconds, or milli-, micro- or nanoseconds: only one of them gives a date of our age."""
    parts = cells.str.extract_groups(r"(?P<whole>\d+)[.,]?(?P<fraction>\d*)").struct.unnest()
    length = pl.col("whole").str.len_bytes().cast(pl.Int64)
    decimals = 9 - 3 * ((length - 8) // 3).clip(0, 3)
    digits = pl.col("whole") + pl.col("fraction").str.pad_end(9, "0").str.head(decimals)
    instants = parts.select(digits.cast(pl.Int64, strict=False)).to_series()
    _refuse(cells, instants.is_null(), "is not a time")
    return instants


def _from_calendar(cells: pl.Series, spelled: pl.Series, options: TextOptions) -> pl.Series:
    parts = spelled.str.extract_groups(_PARTS).struct.unnest()

    def number(name: str) -> pl.Series:
        return parts[name].cast(pl.Int64).fill_null(0)

    hour, half = number("hour"), parts["half"].str.to_lowercase()
    _refuse(cells, (hour > 24) | (half.is_not_null() & (hour > 12)), "is not a time")
    hour = hour.zip_with(half.is_null(), hour % 12 + 12 * (half == "p").cast(pl.Int64))
    minutes = (_days(cells, parts["date"].fill_null(""), options) * 24 + hour) * 60
    fraction_ns = parts["fraction"].str.pad_end(9, "0").str.head(9).cast(pl.Int64).fill_null(0)
    local = ((minutes + number("minute")) * 60 + number("second")) * NS_PER_S + fraction_ns
    sign = 1 - 2 * parts["sign"].eq_missing("-").cast(pl.Int64)
    instants = local - sign * (number("zone_hour") * 60 + number("zone_minute")) * 60 * NS_PER_S
    zoneless = parts["zone"].fill_null("") == ""
    if options.timezone is None:
        if (instants != local).any():
            _refuse(cells, zoneless, "has no time zone, as other rows have; give --timezone")
        return instants
    placed = _in_zone(local, options.timezone)
    _refuse(
        cells,
        zoneless & placed.is_null(),
        f"falls in a clock change in {options.timezone}; write it with its offset",
    )
    return placed.zip_with(zoneless, instants)


def _in_zone(local_ns: pl.Series, zone: str) -> pl.Series:
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise RailwatchError(f"--timezone: {zone!r} is not a zone such as Europe/Berlin") from None
    times = local_ns.cast(pl.Datetime("ns"))
    return times.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").cast(pl.Int64)


def _days(cells: pl.Series, dates: pl.Series, options: TextOptions) -> pl.Series:
    """Days since 1970, under the one order of day, month and year that fits every date."""
    orders: dict[str, dict[str, int]] = {
        order: {} for order in _ORDERS if options.date_order in (None, order)
    }
    for text in dates.unique(maintain_order=True):
        days = {order: _day(text, order, chosen=bool(options.date_order)) for order in orders}
        orders = {order: known for order, known in orders.items() if days[order] is not None}
        if not orders:
            _refuse(cells, dates == text, _why_no_date(text, options))
        for order, known in orders.items():
            known[text] = days[order] or 0
    first, *others = orders.values()
    for text, day in first.items():
        if any(other[text] != day for other in others):
            choices = " or ".join(f"--date-order {order}" for order in orders)
            _refuse(cells, dates == text, f"can be read as more than one date; give {choices}")
    return dates.replace_strict(first, return_dtype=pl.Int64)


def _day(text: str, order: str, chosen: bool) -> int | None:
    # No country writes month.day.year with points, or a short year first with anything but dashes.
    if not chosen and re.fullmatch(r"\d\d?\. ?\d\d?\. ?\d+", text) and order != "dmy":
        return None
    if not chosen and re.fullmatch(r"\d\d?/\d\d?/\d\d", text) and order == "ymd":
        return None
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", _WEEKDAY.sub("", text.lower()))
    words = " ".join(w[:3] if w.isalpha() else w for w in re.findall(r"\d+|[a-z]+", text))
    for pattern in (*_UNAMBIGUOUS, *_ORDERS[order]):
        with suppress(ValueError):
            if (day := datetime.strptime(words, pattern).date()).year in _YEARS:
                return (day - _EPOCH).days
    return None


def _why_no_date(text: str, options: TextOptions) -> str:
    if re.fullmatch(r"[\d.,]+(e\+?\d+)?", text, re.IGNORECASE) and text.count(".") < 2:
        return "is a bare number, not a time; format the column as date and time, and save it again"
    if any(_day(text, order, chosen=True) is not None for order in _ORDERS):
        source = "--date-order" if options.date_order else "the rows above"
        return f"has its day and month in another order than {source}"
    return "is not a date and time such as 2026-03-01T08:00:00Z"
