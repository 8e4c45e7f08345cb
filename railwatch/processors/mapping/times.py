"""Reads the time of a foreign payload, however it is spelled."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from railwatch.processors.mapping.fields import shown, unusable
from railwatch.processors.mapping.paths import MAX_TEXT_LENGTH, Item, as_text, finder
from railwatch.schemas.message_limits import Refusal
from railwatch.schemas.sources import (
    EPOCH_UNITS_NS,
    Source,
)
from railwatch.schemas.stream import NS_PER_MS, NS_PER_S
from railwatch.schemas.times import EARLIEST_NS, LATEST_NS, datetime_ns, parse_time

_EPOCH_NUMBER = re.compile(r"\d{1,20}(\.\d{1,20})?", re.ASCII)
_ZONELESS = re.compile(r"(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d)(\.\d+)?", re.ASCII)
_strptime = lru_cache(maxsize=256)(datetime.strptime)  # slow, and many items share a time


def time_reader(source: Source, path: str, required: bool) -> Callable[[Item], int]:
    """Where the time is not `required`, the record's Kafka timestamp stands in for it."""
    find = finder(path)

    def read(item: Item) -> int:
        found = find(item)
        stamp_ns = (item.record.timestamp or 0) * NS_PER_MS
        if found is None and not required:
            return stamp_ns
        if isinstance(found, datetime):
            return _placed_ns(found, source, stamp_ns)
        text = repr(found) if isinstance(found, float) else as_text(found)
        if text is None or len(text) > MAX_TEXT_LENGTH:
            raise unusable("time", path, found)
        try:
            if "%" in source.time_format:
                return _placed_ns(_strptime(text, source.time_format), source, stamp_ns)
            if type(found) is int:
                return _epoch_ns(found, source.time_format)
            if isinstance(found, float) or _EPOCH_NUMBER.fullmatch(text):
                # Through its digits, since 0.1 s as a binary fraction is 100 ns off.
                return _epoch_ns(Decimal(text), source.time_format)
            if match := _ZONELESS.fullmatch(text):
                fraction_ns = int(Decimal(match[2] or 0) * NS_PER_S)
                return _placed_ns(datetime.fromisoformat(match[1]), source, stamp_ns) + fraction_ns
        except (ValueError, ArithmeticError) as error:
            raise Refusal("bad_time", f"{shown(text)} at {path}: {error}") from None
        return parse_time(text)

    return read


def _epoch_ns(count: int | Decimal, unit: str) -> int:
    if unit in EPOCH_UNITS_NS:
        return round(count * EPOCH_UNITS_NS[unit])
    # Possible times span less than a factor of 1,000, so at most one unit fits.
    for unit_ns in EPOCH_UNITS_NS.values():
        if EARLIEST_NS <= count * unit_ns <= LATEST_NS:
            return round(count * unit_ns)
    raise Refusal("impossible_time", f"{count} is no possible time in s, ms, us or ns")


def _placed_ns(moment: datetime, source: Source, stamp_ns: int) -> int:
    if moment.tzinfo is not None:
        return datetime_ns(moment)
    if source.time_zone is None:
        raise Refusal("bad_time", f"{moment} names no zone: set the source's time_zone")
    # When clocks go back an hour comes twice. The Kafka timestamp tells which one this is.
    both = [datetime_ns(moment.replace(tzinfo=source.time_zone, fold=fold)) for fold in (0, 1)]
    return min(both, key=lambda time_ns: abs(time_ns - stamp_ns))
