"""Event times, in epoch nanoseconds. Python's `datetime` would drop the last three digits."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from railwatch.schemas.message_limits import Refusal
from railwatch.schemas.stream import NS_PER_MS, NS_PER_S

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST_NS = 1_262_304_000 * NS_PER_S  # 2010: a clock that lost power restarts in 1970 or 2000
LATEST_NS = 7_258_118_400 * NS_PER_S  # 2200
MAX_AHEAD_NS = 3600 * NS_PER_S

_LAST_DIGIT_NS = [10 ** (9 - digits) for digits in range(10)]
_RFC_3339 = re.compile(
    r"(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d)(?:\.(\d{1,9})\d*+)?([Zz]|[+-]\d\d(?::?[0-5]\d)?)",
    re.ASCII,
)


def datetime_ns(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000


@lru_cache(maxsize=4096)
def _second_ns(second: str, zone: str) -> int:
    if second.endswith(":60"):  # a leap second
        return _second_ns(second[:-2] + "59", zone) + NS_PER_S
    return datetime_ns(datetime.fromisoformat(second + zone.upper()))


def parse_time(time: str | float) -> int:
    """A message's `time`: RFC 3339, or epoch nanoseconds already."""
    try:
        if not isinstance(time, str):
            return round(time)
        if match := _RFC_3339.fullmatch(time):
            second, fraction, zone = match.groups()
            if fraction is None:
                return _second_ns(second, zone)
            return _second_ns(second, zone) + int(fraction) * _LAST_DIGIT_NS[len(fraction)]
    except (ValueError, OverflowError):
        pass
    raise Refusal(
        "bad_time", f"{str(time)[:60]!r} is neither RFC 3339 with a zone nor epoch nanoseconds"
    )


def format_time(time_ns: int) -> str:
    """RFC 3339 in UTC, with as many digits as the time has."""
    seconds, fraction = divmod(time_ns, NS_PER_S)
    whole = f"{EPOCH + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}"
    return f"{whole}.{fraction:09}".rstrip("0").removesuffix(".") + "Z"


def check_time(time_ns: int, stamp_ms: int | None) -> None:
    """Refuses an impossible time. The record's Kafka stamp is the judge, where it has one."""
    if time_ns < EARLIEST_NS:
        hint = " (numbers count nanoseconds)" if 10**9 < time_ns < 10**16 else ""
        raise Refusal("impossible_time", f"the time lies before {format_time(EARLIEST_NS)}{hint}")
    if time_ns > LATEST_NS:
        raise Refusal("impossible_time", f"the time lies after {format_time(LATEST_NS)}")
    if stamp_ms and time_ns > stamp_ms * NS_PER_MS + MAX_AHEAD_NS and stamp_ms > 0:
        raise Refusal(
            "impossible_time",
            f"{format_time(time_ns)} is more than an hour ahead of the record's Kafka timestamp, "
            + format_time(stamp_ms * NS_PER_MS),
        )
