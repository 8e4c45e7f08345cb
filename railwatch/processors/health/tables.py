"""The records that the compiled fold works on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from railwatch.schemas.profile import DEFAULT_AGE_S, Profile
from railwatch.schemas.stream import NS_PER_S

Table = NDArray[np.void]

NONE = -1  # the end of a chain
NEVER = -(2**62)  # before any time, yet safe to subtract from one
EARLIEST_NS, LATEST_NS = -(2**61), 2**62 - 2**58  # 1896 and 2106
LIVE, LATE = 0, 1  # a drive's two lanes of memory


def _record(**fields: type) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# How one profile treats one column of readings.
RULE = _record(
    fail_low=np.float64,
    ideal_low=np.float64,
    ideal_high=np.float64,
    fail_high=np.float64,
    at_least=np.float64,
    at_most=np.float64,
    max_age_ns=np.int64,
    hold_ns=np.int64,
    condition=np.int32,  # the column that must lie from at_least to at_most, or NONE
    is_index=np.bool_,
    sustained=np.bool_,
)

DRIVE = _record(
    clock_ns=np.int64,  # the latest confirmed time
    closed_ns=np.int64,  # windows that start before this are closed
    lone_ns=np.int64,  # a window beyond closed_ns that expired with its time unconfirmed
    previous_ns=np.int64,  # of the last reading that was not late
    jump_ns=np.int64,  # of the last reading that was far ahead of the clock
    jump_support=np.int64,
    late_ns=np.int64,  # the last window that went through the late lane
    late_opened=np.int64,
    runs=np.int64,  # ever remembered
    seen_sweep=np.int64,  # the first sweep after its last reading
    seen_clock_s=np.float64,
    keep_s=np.float64,  # how long after that it is worth remembering
    first_window=np.int32,  # the chain of open windows, earliest first
    profile=np.int32,
    quiet=np.int8,  # calls of idle() since its last live reading
)

WINDOW = _record(
    start_ns=np.int64,
    newest_ns=np.int64,
    fed_clock_ns=np.int64,  # the drive's clock at its last reading
    fed_turn=np.int64,  # and the drive's late_opened
    stamp_ns=np.int64,  # the time of its result, once closed
    drive=np.int32,
    next=np.int32,
    newest_row=np.int32,  # the chain of rows, newest first
    oldest_row=np.int32,
    rows=np.int32,
    late=np.bool_,
    detached=np.bool_,  # late, and not just the rest of the drive's last window
)

# `subset` stands for the set of indexes that a reading supplies.
ROW = _record(time_ns=np.int64, subset=np.int64, next=np.int32)

# Evenly spaced readings of one subset.
RUN = _record(first_ns=np.int64, last_ns=np.int64, step_ns=np.int64, subset=np.int64)

# The heads of the chains of free records, and how many records are in use.
POOL = _record(free_row=np.int64, free_window=np.int64, rows=np.int64, windows=np.int64)

# What one column carries from window to window. Values are raw, so they outlast a profile.
MEMORY = _record(
    last=np.float64,  # the last two samples that counted
    before=np.float64,
    held=np.float64,  # stands in while there are no samples
    sampled_ns=np.int64,
    unsampled_ns=np.int64,  # time since then with its condition met
    reading=np.float64,  # the last reading, counted or not, for conditions on this column
    reading_ns=np.int64,
)
BLANK_MEMORY = np.array((np.nan, np.nan, np.nan, NEVER, 0, np.nan, NEVER), MEMORY)

# One column over one window.
SUMMARY = _record(
    value=np.float64,  # NaN where missing, as is r
    r=np.float64,
    total=np.float64,  # of the samples that counted, for trends
    samples=np.int32,
    excursions=np.int32,
    waiting=np.bool_,  # readings came, but their condition was unmet
    active=np.bool_,  # it has a condition, which was met at some time or is not supplied
)

# One index's day in progress, and the forecast from the days before.
TREND = _record(
    total=np.float64,
    total_days=np.float64,  # of the samples' times
    samples=np.int64,
    slope_per_day=np.float64,  # 0 without a forecast
    limit_day=np.float64,
    early_day=np.float64,
    late_day=np.float64,
    day=np.int32,
    points=np.int32,  # ever added to the history
)

POINT = _record(day=np.float32, mean=np.float32)


def profile_rules(profile: Profile, codes: Sequence[str]) -> Table:
    """A RULE for each of `codes`, which include the profile's own."""
    column = {code: position for position, code in enumerate(codes)}
    rules = np.zeros(len(codes), RULE)
    rules["max_age_ns"] = DEFAULT_AGE_S * NS_PER_S
    for index in profile.indexes:
        rules[column[index.code]] = (
            *index.limits,
            *(index.when.bounds if index.when else (-np.inf, np.inf)),
            round(index.max_age_s * NS_PER_S),
            round(index.hold_s * NS_PER_S),
            column[index.when.reading] if index.when else NONE,
            True,
            index.aggregate == "sustained",
        )
    return rules
