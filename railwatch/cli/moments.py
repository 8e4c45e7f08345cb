"""Times as people type them on the command line."""

import re
import time
from datetime import UTC, datetime, timedelta

from railwatch.schemas.errors import RailwatchError

_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_period(start: str, stop: str) -> tuple[int, int]:
    """`--from` and `--to`, in epoch nanoseconds."""
    now_ns = time.time_ns()
    from_ns, to_ns = parse_moment(start, now_ns), parse_moment(stop, now_ns)
    if from_ns >= to_ns:
        raise RailwatchError(f"--from {start} is not before --to {stop}")
    return from_ns, to_ns


def parse_moment(text: str, now_ns: int) -> int:
    """Epoch nanoseconds of `now`, `-7d`, a date or a date and time. With no offset, it is UTC."""
    if relative := re.fullmatch(r"(?:now)?(?:([+-]\d+(?:\.\d+)?)([smhdw]))?", text.lower() or "?"):
        amount, unit = relative.groups()
        return now_ns + (round(float(amount) * _UNIT_S[unit] * 1e9) if amount else 0)
    if re.fullmatch(r"\d{19}", text):
        return int(text)
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise RailwatchError(
            f"{text!r} is not a time: write 2027-01-02T08:00:00Z, 2027-01-02, -7d or now"
        ) from None
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(microseconds=1) * 1000
